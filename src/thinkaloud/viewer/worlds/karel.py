"""Karel's streets. The scene's y runs northwards, and a picture's runs down."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from thinkaloud.viewer.shapes import (
    Box,
    Glyph,
    Label,
    Layer,
    Picture,
    Placed,
    Polygon,
    Sprite,
    arrowhead,
    disc,
    grid_lines,
)

HEADINGS = ("east", "south", "west", "north")
ACROSS = Sprite((Box(-0.05, -0.05, 1.1, 0.1, "wall", 0.05),), Glyph("+───+", "muted"))
DOWN = Sprite((Box(-0.05, -0.05, 0.1, 1.1, "wall", 0.05),), Glyph("+\n│\n+", "muted"))
# A side of a cell -> its wall, and how far that is from the cell's top left corner
SIDES = {
    "north": (ACROSS, 0, 0),
    "south": (ACROSS, 0, 1),
    "west": (DOWN, 0, 0),
    "east": (DOWN, 1, 0),
}


def draw(scene: Mapping[str, Any]) -> Picture:
    width, height = scene["width"], scene["height"]
    x, y, heading = scene["karel"]
    markers = tuple((mx, height - 1 - my, count) for mx, my, count in scene["markers"])
    walls = tuple((wx, height - 1 - wy, side) for wx, wy, side in scene["walls"])
    focus = x, height - 1 - y
    layers = (
        _streets(width, height, walls),
        _markers(markers),
        Layer((Placed(_karel(heading), *focus),)),
    )
    beneath = sum(count for *cell, count in markers if tuple(cell) == focus)
    caption = f"facing {heading}" + (f", on {_count(beneath)}" if beneath else "")
    return Picture(width, height, layers, caption, (4, 2), focus, "a number counts the markers")


@lru_cache(maxsize=16)
def _streets(width: int, height: int, walls: tuple[tuple[int, int, str], ...]) -> Layer:
    corners = "\n\n".join(["   ".join("·" * (width + 1))] * (height + 1))
    floor = Box(0, 0, width, height, "floor"), *grid_lines(width, height)
    border = [(ACROSS, x, y) for x in range(width) for y in (0, height)]
    border += [(DOWN, x, y) for x in (0, width) for y in range(height)]
    inner = [(SIDES[side][0], x + SIDES[side][1], y + SIDES[side][2]) for x, y, side in walls]
    placed = (Placed(*wall) for wall in dict.fromkeys(border + inner))
    return Layer((Placed(Sprite(floor, Glyph(corners, "wall"))), *placed))


@lru_cache(maxsize=64)
def _markers(markers: tuple[tuple[int, int, int], ...]) -> Layer:
    return Layer(tuple(Placed(_pile(count), x, y) for x, y, count in markers if count))


@cache
def _pile(count: int) -> Sprite:
    diamond = Polygon(((0.5, 0.12), (0.88, 0.5), (0.5, 0.88), (0.12, 0.5)), "marker")
    shapes = diamond, Label(0.5, 0.5, str(count), 0.27, "ink")
    return Sprite(shapes, Glyph(f"\n {count:>3}", "yellow"), _count(count))


@cache
def _karel(heading: str) -> Sprite:
    turns = HEADINGS.index(heading)
    shapes = disc(0.5, 0.5, 0.31, "accent"), arrowhead(turns, "card", 0.52)
    return Sprite(shapes, Glyph("\n " + "▶▼◀▲"[turns], "accent"), f"Karel, facing {heading}")


def _count(markers: int) -> str:
    return f"{markers} marker{'s' * (markers != 1)}"
