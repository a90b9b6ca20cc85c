"""A picture in a terminal's characters."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL import Image

from thinkaloud.core.console import printable
from thinkaloud.viewer.palette import colours
from thinkaloud.viewer.shapes import Glyph, Photo, Picture

INKS = colours(dark=True)  # the world brings its own background, so it suits any terminal


class Character(NamedTuple):
    text: str = " "
    colour: str = INKS["ink"]
    background: str = INKS["floor"]


type Canvas = dict[tuple[int, int], Character]


def lines_of(picture: Picture) -> list[list[tuple[str, str]]]:
    """Each line as (style, text) fragments, in the form that prompt_toolkit takes."""
    across, down = picture.characters
    canvas: Canvas = {
        (round(picture.width * across) - 1, round(picture.height * down) - 1): Character()
    }
    for layer in picture.layers:
        for sprite, x, y in layer.placed:
            left, top = round(x * across), round(y * down)
            if sprite.glyph is not None:
                _stamp(canvas, sprite.glyph, left, top)
            for photo in (shape for shape in sprite.shapes if isinstance(shape, Photo)):
                size = round(photo.width * across), round(photo.height * down)
                canvas.update(_half_blocks(photo, left, top, *size))
    columns, rows = (max(places) + 1 for places in zip(*canvas, strict=True))
    return [
        _fragments([canvas.get((x, y), Character()) for x in range(columns)]) for y in range(rows)
    ]


def _stamp(canvas: Canvas, glyph: Glyph, left: int, top: int) -> None:
    for y, line in enumerate(printable(glyph.text).split("\n"), top):
        for x, text in enumerate(line, left):
            character = canvas.get((x, y), Character())
            if text != " ":
                character = character._replace(text=text, colour=INKS[glyph.colour])
            if glyph.background is not None:
                character = character._replace(background=INKS[glyph.background])
            canvas[x, y] = character


def _half_blocks(
    photo: Photo, left: int, top: int, columns: int, rows: int
) -> Iterator[tuple[tuple[int, int], Character]]:
    """Two pixels to a character: the upper is its colour, and the lower its background."""
    image = Image.fromarray(photo.pixels).convert("RGB")
    pixels = np.asarray(image.resize((columns, 2 * rows), Image.Resampling.BOX))
    for y, x in np.ndindex(rows, columns):
        upper, lower = (f"#{pixel.tobytes().hex()}" for pixel in pixels[2 * y : 2 * y + 2, x])
        yield (left + x, top + y), Character("▀", upper, lower)


def _fragments(line: list[Character]) -> list[tuple[str, str]]:
    runs = groupby(line, lambda each: f"{each.colour} bg:{each.background}")
    return [(style, "".join(each.text for each in run)) for style, run in runs]
