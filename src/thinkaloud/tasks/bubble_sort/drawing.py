"""Pictures of a list as bars, with its two pointers beneath."""

from functools import cache
from typing import Any

from thinkaloud.core.drawing import Box, Glyph, Label, Picture, Polygon, Row, Sprite

ROWS_PER_CELL = 2
TALLEST = 5  # the bar of a 9, which has a row for each digit
NARROWEST = 8
POINTER_COLOURS = ("accent", "orange")


def draw(env: Any, _: Row) -> Picture:
    values, pointers = env.unwrapped.values, env.unwrapped.pointers
    width = max(len(values), NARROWEST)
    left = (width - len(values)) / 2
    colours = dict(zip(pointers, POINTER_COLOURS, strict=True))
    bars = ((_bar(v, colours.get(at, "grey")), left + at, 0) for at, v in enumerate(values))
    arrows = ((_pointer(n), left + at, TALLEST + 1) for n, at in enumerate(pointers))
    caption = "sorted" if values == sorted(values) else ""
    layers = ((*bars, *arrows),)
    return Picture(width, TALLEST + 2, layers, caption, (4, ROWS_PER_CELL), (left + pointers[0], 0))


@cache
def _bar(digit: int, colour: str) -> Sprite:
    height = (digit + 1) / ROWS_PER_CELL
    bar = Box(0.1, TALLEST - height, 0.8, height, colour, 0.1)
    rows = ["███"] * (digit + 1)
    text = "\n" * (TALLEST * ROWS_PER_CELL - len(rows)) + "\n".join([*rows, f" {digit}"])
    return Sprite((bar, Label(0.5, TALLEST + 0.5, str(digit), 0.5, "ink")), Glyph(text, colour))


@cache
def _pointer(number: int) -> Sprite:
    """Each keeps to its own half of the cell, so that both show when they meet."""
    x, colour, name = 0.27 + 0.46 * number, POINTER_COLOURS[number], str(number + 1)
    tip = Polygon(((x, 0), (x + 0.2, 0.34), (x - 0.2, 0.34)), colour)
    indent = "  " * number
    glyph = Glyph(f"{indent}▲\n{indent}{name}", colour)
    return Sprite((tip, Label(x, 0.62, name, 0.32, colour)), glyph, f"pointer {name}")
