"""Showing observations for what they are, where no task draws the world."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np
from PIL import Image

from thinkaloud.core.drawing import Box, Glyph, Label, Layer, Photo, Picture, Row, Sprite
from thinkaloud.core.episode import Episode
from thinkaloud.core.images import BYTES, channels_last, guess_kind, pixel_range
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.tasks.pictures import draw_known_format

READ_OUT = (Kind.NUMBER, Kind.CATEGORY)
MOST_READINGS = 64
LONGEST_TEXT = 2000  # characters
LARGEST_GRID = 32  # a larger one is shown as an image
LARGEST_PHOTO = 160  # pixels a side
PANEL_SIZE = 16  # cells a side, for each image or grid
SYMBOL_COLOURS = ("blue", "yellow", "green", "red", "purple", "grey")


def texts(spaces: Spaces, row: Row) -> dict[str, str]:
    fields = (field for field in spaces.observation if field.kind is Kind.TEXT)
    return {field.name: shortened(str(row[field.name] or "")) for field in fields}


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"


def readings(fields: tuple[Field, ...], row: Row) -> dict[str, float | str]:
    """Numbers, which can be plotted, and categories as text."""
    shown = (_elements(f, np.ravel(row[f.name])) for f in fields if f.kind in READ_OUT)
    return dict(islice(chain.from_iterable(shown), MOST_READINGS))


def reading_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.5g}"


def _elements(field: Field, values: np.ndarray) -> Iterator[tuple[str, float | str]]:
    names = field.parts or field.columns
    for index, value in enumerate(values):
        name = f"{field.name}[{index}]" if field.shape else field.name
        name = names[index] if len(names) == len(values) else name
        if field.kind is Kind.CATEGORY:
            yield name, str(field.labels[index][value] if field.labels else value)
        else:
            # Through its shortest spelling, or a float32 would grow eight digits of noise.
            yield name, float(str(value + 0)) if np.isfinite(value) else str(value)


def draw_observation(spaces: Spaces, row: Row) -> Picture | None:
    """The images and grids side by side, if there are any."""
    if picture := draw_known_format(row):
        return picture
    placed: list[tuple[Sprite, float, float]] = []
    left = height = 0
    for field in (each for each in spaces.observation if each.kind in (Kind.IMAGE, Kind.GRID)):
        array = np.asarray(row[field.name])
        as_tiles = field.kind is Kind.GRID and max(array.shape[:2]) <= LARGEST_GRID
        panel, columns, rows = _tiles(array) if as_tiles else _photo(field, array)
        placed.append((Sprite.caption(field.name, columns, min(0.6, columns / 16)), left, 0))
        placed += [(sprite, left + x, 1 + y) for sprite, x, y in panel]
        left, height = left + columns + 1, max(height, rows + 1)
    return Picture(left - 1, height, (tuple(placed),)) if placed else None


def _tiles(grid: np.ndarray) -> tuple[Layer, int, int]:
    rows, columns = grid.shape[:2]
    cells = enumerate(grid.reshape(rows * columns, -1).tolist())
    return tuple((_tile(*cell), at % columns, at // columns) for at, cell in cells), columns, rows


@cache
def _tile(*symbols: int) -> Sprite:
    colour = SYMBOL_COLOURS[(symbols[0] - 1) % len(SYMBOL_COLOURS)] if any(symbols) else "grid"
    text = ",".join(map(str, symbols))
    label = Label(0.5, 0.5, text, min(0.45, 1.3 / len(text)), "card" if any(symbols) else "muted")
    glyph = Glyph(f"{symbols[0]:2}", label.colour, colour)
    return Sprite((Box(0.04, 0.04, 0.92, 0.92, colour, 0.1), label), glyph, text)


def _photo(field: Field, array: np.ndarray) -> tuple[Layer, int, int]:
    if field.kind is Kind.GRID:
        array = np.atleast_3d(array)[..., 0]
        low, high = 0.0, max(1.0, float(array.max()))
    else:
        array = channels_last(array)
        array = array if array.shape[2] == 3 else array[..., 0]
        low, high = (*field.low, *field.high) or BYTES
    pixels = (array.astype(float) - low) * 255 / (high - low or 1)
    image = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
    image.thumbnail((LARGEST_PHOTO, LARGEST_PHOTO))
    columns, rows = (max(1, round(PANEL_SIZE * side / max(image.size))) for side in image.size)
    photo = Sprite((Photo(columns, rows, np.asarray(image)),), name=field.name)
    return ((photo, 0, 0),), columns, rows


def guess_spaces(episode: Episode) -> Spaces:
    """For an episode that comes from no dataset and no rollout, going by its arrays."""
    fields = (_guess_field(name, column) for name, column in episode.observations.items())
    return Spaces(tuple(fields), _guess_field("action", episode.actions))


def _guess_field(name: str, column: np.ndarray) -> Field:
    field = Field(name, Kind.NUMBER, column.shape[1:], str(column.dtype))
    if column.dtype.kind in "OU":
        return replace(field, kind=Kind.TEXT)
    floats = column.dtype.kind == "f"
    if column.ndim <= 2 or not column.size:
        return field if floats else replace(field, kind=Kind.CATEGORY)
    values = column.reshape(-1, column.shape[-1])
    whole = not (floats and (column % 1).any())
    kind = Kind(guess_kind(field.shape, values.min(0), values.max(0), whole, floats))
    pixels = pixel_range(float(values.min()), float(values.max()), whole)
    return replace(field, kind=kind, low=pixels[:1], high=pixels[1:])
