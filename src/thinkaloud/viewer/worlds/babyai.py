"""Minigrid's rooms. Things carry the initial of their colour, and grey ones carry none."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from thinkaloud.viewer.shapes import (
    Box,
    Glyph,
    Label,
    Layer,
    Picture,
    Placed,
    Shape,
    Sprite,
    arrowhead,
    disc,
    grid_lines,
)

# Minigrid's encoding, repeated here because importing Minigrid starts pygame.
KINDS = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava", "agent")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
DOOR_STATES = ("open", "closed", "locked")
PLACE_VALUES = (len(COLOURS) * len(DOOR_STATES), len(DOOR_STATES), 1)
EMPTY = KINDS.index("empty") * PLACE_VALUES[0]
NORTH = 3

SYMBOLS = {"ball": "●", "box": "■", "key": "F", "open": "/", "closed": "+", "locked": "#"}
LEGEND = "● ball  ■ box  F key\ndoor: / open  + shut  # locked"
SEEN = Sprite((Box(0, 0, 1, 1, "seen"),), Glyph("  ", background="seen"))


def draw(scene: Mapping[str, Any]) -> Picture:
    width, height, carrying = scene["width"], scene["height"], scene["carrying"]
    x, y, direction = scene["agent"]
    floor, lines = _ground(width, height)
    layers = (
        floor,
        _in_view(tuple(scene["visible"]), width),
        lines,
        _things(tuple(scene["cells"]), width),
        _agent(x, y, direction, carrying),
    )
    caption = "" if carrying is None else f"carrying a {_thing(carrying).name}"
    return Picture(width, height, layers, caption, focus=(x, y), legend=LEGEND)


def is_view(grid: np.ndarray) -> bool:
    """Whether a grid of symbols could be what a Minigrid agent sees."""
    limits = (len(KINDS), len(COLOURS), len(DOOR_STATES))
    square = grid.ndim == 3 and grid.shape[0] == grid.shape[1] and grid.shape[2] == len(limits)
    return square and bool(((grid >= 0) & (grid < limits)).all())


def draw_view(view: np.ndarray) -> Picture:
    """An observation: the agent stands at the bottom, on what it carries, and faces up."""
    size = len(view)
    cells = (view.astype(int) @ PLACE_VALUES).T.ravel().tolist()
    x, y = size // 2, size - 1
    carrying, cells[y * size + x] = cells[y * size + x], EMPTY
    scene = {
        "width": size,
        "height": size,
        "cells": cells,
        "agent": (x, y, NORTH),
        "carrying": carrying if _decode(carrying)[0] in ("key", "ball", "box") else None,
        "visible": [index for index, code in enumerate(cells) if code >= EMPTY],
    }
    return draw(scene)


@cache
def _ground(width: int, height: int) -> tuple[Layer, Layer]:
    floor, lines = Sprite((Box(0, 0, width, height, "floor"),)), Sprite(grid_lines(width, height))
    return Layer((Placed(floor),)), Layer((Placed(lines),))


@lru_cache(maxsize=1024)
def _in_view(indices: tuple[int, ...], width: int) -> Layer:
    return Layer(tuple(Placed(SEEN, index % width, index // width) for index in indices))


@lru_cache(maxsize=64)
def _things(cells: tuple[int, ...], width: int) -> Layer:
    things = ((index, _thing(code)) for index, code in enumerate(cells))
    return Layer(tuple(Placed(it, at % width, at // width) for at, it in things if it.shapes))


@lru_cache(maxsize=1024)
def _agent(x: int, y: int, direction: int, carrying: int | None) -> Layer:
    return Layer((Placed(_agent_sprite(direction, carrying), x, y),))


@cache
def _agent_sprite(direction: int, carrying: int | None) -> Sprite:
    """It wears a ring in the colour of what it carries."""
    ring = () if carrying is None else (disc(0.5, 0.5, 0.68, _decode(carrying)[1]),)
    body = disc(0.5, 0.5, 0.54, "card"), disc(0.5, 0.5, 0.48, "ink")
    shapes = (*ring, *body, arrowhead(direction, "card", 0.75))
    return Sprite(shapes, Glyph("▶▼◀▲"[direction] + " "), "the agent")


def _decode(code: int) -> tuple[str, str, str]:
    kind, rest = divmod(code, PLACE_VALUES[0])
    colour, state = divmod(rest, PLACE_VALUES[1])
    return KINDS[kind], COLOURS[colour], DOOR_STATES[state]


@cache
def _thing(code: int) -> Sprite:
    kind, colour, state = _decode(code)
    initial = "" if colour == "grey" else colour[0]

    def letter(x: float = 0.5, y: float = 0.5, size: float = 0.5, ink: str = "card") -> Label:
        return Label(x, y, initial.upper(), size, ink)

    match kind, state:
        case "wall", _:
            return Sprite((Box(0, 0, 1, 1, "wall"),), Glyph("██", "wall"))
        case "goal" | "lava" | "floor", _:
            tile = Box(0, 0, 1, 1, colour), Label(0.5, 0.5, kind, 0.28, "card")
            return Sprite(tile, Glyph(kind[:2], "card", colour), kind)
        case "ball", _:
            shapes: tuple[Shape, ...] = (disc(0.5, 0.5, 0.38, colour), letter())
        case "box", _:
            lid = Box(0.1, 0.12, 0.8, 0.16, colour, 0.04)
            shapes = (lid, Box(0.16, 0.32, 0.68, 0.56, colour, 0.04), letter(y=0.6, size=0.46))
        case "key", _:
            shaft = Box(0.4, 0.43, 0.56, 0.14, colour, 0.04)
            teeth = (Box(x, 0.5, 0.11, 0.26, colour, 0.03) for x in (0.67, 0.85))
            shapes = (shaft, *teeth, disc(0.31, 0.5, 0.28, colour), letter(0.31, size=0.4))
        case "door", "open":
            doorway = Box(0, 0, 1, 1, colour, 0.08), Box(0.11, 0.11, 0.78, 0.78, "floor", 0.04)
            shapes = (*doorway, letter(ink=colour))
        case "door", "closed":
            shapes = (Box(0, 0, 1, 1, colour, 0.08), letter(size=0.6))
        case "door", "locked":
            shackle = Box(0.32, 0.1, 0.36, 0.5, "card", 0.18), Box(0.4, 0.18, 0.2, 0.3, colour, 0.1)
            body = Box(0.22, 0.38, 0.56, 0.5, "card", 0.06), letter(y=0.63, size=0.44, ink=colour)
            shapes = (Box(0, 0, 1, 1, colour, 0.08), *shackle, *body)
        case _:
            return Sprite(())
    if kind != "door":
        return Sprite(shapes, Glyph(SYMBOLS[kind] + initial, colour), f"{colour} {kind}")
    inks = (colour, None) if state == "open" else ("card", colour)
    return Sprite(shapes, Glyph(f"{SYMBOLS[state]}{initial:1}", *inks), f"{state} {colour} door")
