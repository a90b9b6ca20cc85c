"""Pictures of rooms. Objects carry the initial of their colour, and grey ones carry none."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from thinkaloud.core.drawing import Box, Glyph, Label, Layer, Picture, Polygon, Row, Sprite
from thinkaloud.tasks.babyai.symbols import COLOURS, VIEW

type Symbols = tuple[int, ...]  # a cell's type, colour and state

# Minigrid's encoding, repeated here because importing Minigrid starts pygame.
TYPES = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava")
DOOR_STATES = ("open", "closed", "locked")
NORTH = 3

SIGNS = {"ball": "●", "box": "■", "key": "F", "open": "/", "closed": "+", "locked": "#"}
LEGEND = "● ball  ■ box  F key\ndoor: / open  + shut  # locked"
SEEN = Sprite((Box(0, 0, 1, 1, "tint"),), Glyph("  ", background="tint"))


def draw(env: Any, _: Row) -> Picture:
    world = env.unwrapped
    columns, rows = np.nonzero(world.gen_obs_grid()[1])
    ahead, right = np.outer(VIEW - 1 - rows, world.dir_vec), world.right_vec
    seen = (world.agent_pos + ahead + np.outer(columns - VIEW // 2, right)).tolist()
    cells = [thing and thing.encode() for thing in world.grid.grid]
    agent = (*map(int, world.agent_pos), int(world.agent_dir))
    return draw_cells(cells, world.width, seen, agent, world.carrying and world.carrying.encode())


def draw_view(row: Row) -> Picture | None:
    """An observation, if it is Minigrid's: the agent is at the bottom, on what it carries."""
    view, limits = np.asarray(row.get("image")), (len(TYPES), len(COLOURS), len(DOOR_STATES))
    size = len(view) if view.ndim else 0
    if "mission" not in row or view.shape != (size, size, 3):
        return None
    if not ((view >= 0) & (view < limits)).all():
        return None
    cells: list[Any] = list(map(tuple, view.swapaxes(0, 1).reshape(-1, 3).astype(int).tolist()))
    x, y = size // 2, size - 1
    beneath, cells[y * size + x] = cells[y * size + x], None
    carried = beneath if TYPES[beneath[0]] in ("key", "ball", "box") else None
    seen = {(x, y), *map(tuple, np.argwhere(view[..., 0]).tolist())}
    return draw_cells(cells, size, list(seen), (x, y, NORTH), carried)


def draw_cells(
    cells: list[Symbols | None], width: int, seen: list, agent: Symbols, carried: Symbols | None
) -> Picture:
    """`cells` go row by row, `seen` lists places, and `agent` is its place and direction."""
    (x, y, direction), height = agent, len(cells) // width
    floor, lines = _ground(width, height)
    # In one order, so that a page stores the same cells once, whichever way the agent faces.
    in_view = tuple((SEEN, i, j) for j, i in sorted((j, i) for i, j in seen))
    body = ((_agent(direction, carried), x, y),)
    layers = floor, in_view, lines, _objects(tuple(cells), width), body
    caption = f"carrying a {_object(*carried).name}" if carried else ""
    return Picture(width, height, layers, caption, focus=(x, y), legend=LEGEND)


@cache
def _ground(width: int, height: int) -> list[Layer]:
    parts = (Box(0, 0, width, height, "ground"),), Box.grid_lines(width, height)
    return [((Sprite(shapes), 0, 0),) for shapes in parts]


@lru_cache(maxsize=64)
def _objects(cells: tuple[Symbols | None, ...], width: int) -> Layer:
    sprites = ((at, _object(*cell)) for at, cell in enumerate(cells) if cell)
    return tuple((sprite, at % width, at // width) for at, sprite in sprites if sprite.shapes)


@cache
def _agent(direction: int, carried: Symbols | None) -> Sprite:
    """It wears a ring in the colour of what it carries."""
    ring = [Box.disc(0.68, COLOURS[carried[1]])] if carried else []
    body = Box.disc(0.54, "card"), Box.disc(0.48, "ink"), Polygon.arrowhead(direction, "card", 0.75)
    return Sprite((*ring, *body), Glyph("▶▼◀▲"[direction] + " "), "the agent")


@cache
def _object(*symbols: int) -> Sprite:
    kind, colour, state = TYPES[symbols[0]], COLOURS[symbols[1]], DOOR_STATES[symbols[2]]
    initial = "" if colour == "grey" else colour[0]

    def letter(x: float = 0.5, y: float = 0.5, size: float = 0.5, ink: str = "card") -> Label:
        return Label(x, y, initial.upper(), size, ink)

    door = Box(0, 0, 1, 1, colour, 0.08)
    match kind, state:
        case "wall", _:
            return Sprite((Box(0, 0, 1, 1, "slate"),), Glyph("██", "slate"))
        case "goal" | "lava" | "floor", _:
            tile = Box(0, 0, 1, 1, colour), Label(0.5, 0.5, kind, 0.28, "card")
            return Sprite(tile, Glyph(kind[:2], "card", colour), kind)
        case "ball", _:
            shapes: tuple[Box | Label, ...] = (Box.disc(0.38, colour), letter())
        case "box", _:
            lid = Box(0.1, 0.12, 0.8, 0.16, colour, 0.04)
            shapes = (lid, Box(0.16, 0.32, 0.68, 0.56, colour, 0.04), letter(y=0.6, size=0.46))
        case "key", _:
            shaft = Box(0.4, 0.43, 0.56, 0.14, colour, 0.04)
            teeth = (Box(x, 0.5, 0.11, 0.26, colour, 0.03) for x in (0.67, 0.85))
            shapes = (shaft, *teeth, Box.disc(0.28, colour, x=0.31), letter(0.31, size=0.4))
        case "door", "open":
            shapes = (door, Box(0.11, 0.11, 0.78, 0.78, "ground", 0.04), letter(ink=colour))
        case "door", "closed":
            shapes = (door, letter(size=0.6))
        case "door", "locked":
            shackle = Box(0.32, 0.1, 0.36, 0.5, "card", 0.18), Box(0.4, 0.18, 0.2, 0.3, colour, 0.1)
            body = Box(0.22, 0.38, 0.56, 0.5, "card", 0.06), letter(y=0.63, size=0.44, ink=colour)
            shapes = (door, *shackle, *body)
        case _:
            return Sprite(())
    if kind != "door":
        return Sprite(shapes, Glyph(SIGNS[kind] + initial, colour), f"{colour} {kind}")
    inks = (colour, None) if state == "open" else ("card", colour)
    return Sprite(shapes, Glyph(f"{SIGNS[state]}{initial:1}", *inks), f"{state} {colour} door")
