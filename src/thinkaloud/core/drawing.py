"""What every world is drawn with. The page, the GIF and the terminal know nothing else.

Lengths are in cells, from the top left, and colours are names in the palette. Sprites compare by
identity: tasks cache them, and a page stores each one once for all its frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

PALETTE = {  # name: (on a light ground, on a dark one)
    "paper": ("#f6f5f1", "#111318"),
    "card": ("#ffffff", "#1a1d24"),
    "rule": ("#e2e0d9", "#2c313c"),
    "ink": ("#1d2129", "#e9ebf0"),
    "muted": ("#636a76", "#99a1b1"),
    "accent": ("#4549d0", "#9ba3ff"),
    "tint": ("#dfe2ff", "#30365c"),
    "good": ("#17754a", "#5cd398"),
    "bad": ("#bf3226", "#ff8b7e"),
    "warning": ("#8f5a00", "#f2bd5a"),
    "ground": ("#f3f3f5", "#14161c"),
    "grid": ("#d2d4e0", "#222630"),
    "red": ("#d9382e", "#ff6b61"),
    "orange": ("#d96c0b", "#ffa852"),
    "yellow": ("#e6ac00", "#ffd64a"),
    "sand": ("#f7dc8f", "#6b5720"),
    "green": ("#1c9150", "#46cc80"),
    "blue": ("#226be0", "#5c9dff"),
    "purple": ("#9440d6", "#c283ff"),
    "grey": ("#969ca8", "#a9afbb"),
    "slate": ("#454b59", "#596276"),
}


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    radius: float = 0

    @classmethod
    def disc(cls, radius: float, colour: str, x: float = 0.5, y: float = 0.5) -> Box:
        return cls(x - radius, y - radius, 2 * radius, 2 * radius, colour, radius)

    @classmethod
    def grid_lines(cls, width: int, height: int) -> tuple[Box, ...]:
        across = (cls(0, y - 0.02, width, 0.04, "grid") for y in range(1, height))
        down = (cls(x - 0.02, 0, 0.04, height, "grid") for x in range(1, width))
        return (*across, *down)


class Polygon(NamedTuple):
    points: tuple[tuple[float, float], ...]
    colour: str

    @classmethod
    def arrowhead(cls, quarter_turns: int, colour: str, size: float) -> Polygon:
        """In a cell, turned clockwise from east."""
        corners = (0.44, 0.36j - 0.38, -0.2, -0.36j - 0.38)
        turned = (size * corner * 1j**quarter_turns + 0.5 + 0.5j for corner in corners)
        return cls(tuple((point.real, point.imag) for point in turned), colour)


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


class Glyph(NamedTuple):
    """A sprite in the terminal. A space lets the character beneath it show."""

    text: str = ""
    colour: str = "ink"
    background: str | None = None


@dataclass(frozen=True, eq=False)
class Sprite:
    shapes: tuple[Box | Polygon | Label | Photo, ...]
    glyph: Glyph | None = None
    name: str | None = None  # says in words what it is

    @classmethod
    def caption(cls, text: str, width: float, size: float) -> Sprite:
        """A line of text, centred in a row of cells."""
        return cls((Label(width / 2, 0.5, text, size, "muted"),), Glyph(text, "muted"))


type Layer = tuple[tuple[Sprite, float, float], ...]  # each sprite with its x and y
type Row = Mapping[str, Any]  # one step's stored value of each field


class Picture(NamedTuple):
    width: float
    height: float
    layers: tuple[Layer, ...]  # from the back to the front
    caption: str = ""
    characters: tuple[int, int] = (2, 1)  # a cell's columns and rows in the terminal
    focus: tuple[float, float] = (0, 0)  # stays in sight in a small terminal
    legend: str = ""  # of the glyphs
