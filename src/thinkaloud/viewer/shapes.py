"""What every world is drawn with. The page, the GIF and the terminal know nothing else.

Lengths are in cells, from the top left. Colours are names in the palette. Sprites and layers
compare by identity: worlds cache them, and a page stores each one once for all its frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MARGIN = 0.1  # around a picture, for walls that stand on its edge


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    radius: float = 0


class Polygon(NamedTuple):
    points: tuple[tuple[float, float], ...]
    colour: str


class Label(NamedTuple):
    x: float  # of its centre
    y: float
    text: str
    size: float
    colour: str


class Photo(NamedTuple):
    width: float
    height: float
    pixels: np.ndarray  # uint8, grey or RGB


type Shape = Box | Polygon | Label | Photo


class Glyph(NamedTuple):
    """A sprite in the terminal. A space lets the character beneath it show."""

    text: str = ""
    colour: str = "ink"
    background: str | None = None


@dataclass(frozen=True, eq=False)
class Sprite:
    shapes: tuple[Shape, ...]
    glyph: Glyph | None = None
    name: str | None = None  # says in words what it is


class Placed(NamedTuple):
    sprite: Sprite
    x: float = 0
    y: float = 0


@dataclass(frozen=True, eq=False)
class Layer:
    placed: tuple[Placed, ...]


@dataclass(frozen=True)
class Picture:
    width: float
    height: float
    layers: tuple[Layer, ...]  # from the back to the front
    caption: str = ""
    characters: tuple[int, int] = (2, 1)  # a cell's columns and rows in the terminal
    focus: tuple[float, float] = (0, 0)  # stays in sight in a small terminal
    legend: str = ""  # of the glyphs


def disc(x: float, y: float, radius: float, colour: str) -> Box:
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, colour, radius)


def arrowhead(quarter_turns: int, colour: str, size: float = 1) -> Polygon:
    """An arrowhead in a cell, turned clockwise from east."""
    corners = (0.44, 0.36j - 0.38, -0.2, -0.36j - 0.38)
    turned = (size * corner * 1j**quarter_turns + 0.5 + 0.5j for corner in corners)
    return Polygon(tuple((point.real, point.imag) for point in turned), colour)


def grid_lines(width: int, height: int) -> tuple[Box, ...]:
    across = (Box(0, y - 0.02, width, 0.04, "grid") for y in range(1, height))
    down = (Box(x - 0.02, 0, 0.04, height, "grid") for x in range(1, width))
    return (*across, *down)


def caption_sprite(text: str, width: float, size: float, colour: str = "muted") -> Sprite:
    """A line of text, centred in a row of cells."""
    return Sprite((Label(width / 2, 0.5, text, size, colour),), Glyph(text, colour))
