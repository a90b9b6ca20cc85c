"""Drawing observations for what they are, where no task draws the world."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from thinkaloud.core.drawing import Box, Glyph, Label, Layer, Photo, Picture, Sprite
from thinkaloud.core.episode import Episode
from thinkaloud.core.images import BYTES, channels_last, guess_kind, is_frame, pixel_range
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.tasks.pictures import draw_known_format, row_at

LARGEST_GRID = 32  # a larger one is shown as an image
LARGEST_PHOTO = 160  # pixels a side
PANEL_SIZE = 16  # cells a side, for each image or grid
MOST_PARTS = 9  # of a stack, or channels of one image
DIMMEST = 64  # of 255; an episode whose brightest pixel is darker is brightened
SYMBOL_COLOURS = ("blue", "yellow", "green", "red", "purple", "grey")


class _Panel(NamedTuple):
    """A camera, one frame of a stack, or a grid."""

    title: str
    columns: int
    rows: int
    steps: Sequence[Layer]


def shown_fields(spaces: Spaces, columns: Columns) -> list[Field]:
    """The observation's fields. Frames that are stored as numbers or as symbols become images."""

    def shown(field: Field) -> Field:
        coloured = len(field.shape) == 3 and channels_last(np.broadcast_to(0, field.shape)).shape[2]
        doubtful = field.kind is Kind.NUMBER or (field.kind is Kind.GRID and coloured in (3, 4))
        if not (doubtful and is_frame(field.shape, BYTES)):
            return field
        guessed = _guess_field(field.name, columns[field.name])
        return guessed if guessed.kind is Kind.IMAGE else field

    return list(map(shown, spaces.observation))


def draw_observations(fields: Sequence[Field], columns: Columns) -> list[Picture]:
    """For each row, the images and grids in rows and columns, if there are any."""
    count = len(next(iter(columns.values())))
    known = [each for at in range(count) if (each := draw_known_format(row_at(columns, at)))]
    if len(known) == count:
        return known
    panels = [panel for field in fields for panel in _panels(field, columns[field.name])]
    if not panels:
        return []
    across = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    width = max(each.columns for each in panels) + 1
    size = across * width / 32  # of the titles, which thus look alike however many panels there are
    band = math.ceil(1.5 * size)
    height = band + max(each.rows for each in panels)
    corners = [(at % across * width, at // across * height) for at in range(len(panels))]
    titles = tuple(
        (Sprite.caption(title, wide, min(size, 1.5 * wide / len(title))), x, y + (band - 1) / 2)
        for (title, wide, _, _), (x, y) in zip(panels, corners, strict=True)
    )

    def picture(at: int) -> Picture:
        layers = (
            tuple((sprite, left + x, top + band + y) for sprite, x, y in panel.steps[at])
            for panel, (left, top) in zip(panels, corners, strict=True)
        )
        return Picture(across * width - 1, corners[-1][1] + height, (titles, *layers))

    return list(map(picture, range(count)))


def _panels(field: Field, column: np.ndarray) -> Iterator[_Panel]:
    if field.kind is Kind.GRID and max(field.shape[:2]) <= LARGEST_GRID:
        yield _Panel(field.name, field.shape[1], field.shape[0], list(map(_tiles, column)))
    elif field.kind in (Kind.GRID, Kind.IMAGE):
        parts = dict(islice(_frames(column), MOST_PARTS))
        photos: dict[bytes, Sprite] = {}  # a stack shows each frame several times
        for part, frames in parts.items():
            is_grid, brightest = field.kind is Kind.GRID, float(np.nanmax(frames))
            low, high = (0, brightest) if is_grid else (*field.low, *field.high) or BYTES
            level = 255 * (brightest - low) / (high - low or 1)
            gain = int(255 / level) if 0 < level < DIMMEST else 1
            title = ", ".join(filter(None, [field.name, part, f"{gain}x brighter" * (gain > 1)]))
            scaled = (np.nan_to_num(each.astype(np.float32)) - low for each in frames)
            images = (each * (gain * 255 / (high - low or 1)) for each in scaled)
            sprites = [_photo(field.name, each, photos) for each in images]
            columns, rows = (int(side) for side in sprites[0].shapes[0][:2])  # type: ignore[arg-type]
            yield _Panel(title, columns, rows, [((sprite, 0, 0),) for sprite in sprites])


def _frames(column: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The grey or colour frames that make up an image of any layout, each with its part's name."""
    if column.ndim == 5:
        for at in range(max(0, column.shape[1] - MOST_PARTS), count := column.shape[1]):
            for part, frames in _frames(column[:, at]):
                yield ", ".join(filter(None, [f"frame {at + 1} of {count}", part])), frames
        return
    column = column if column.ndim == 4 else column[..., None]
    if channels_last(column[0]).shape != column.shape[1:]:
        column = np.moveaxis(column, 1, 3)
    channels = column.shape[3]
    # Four channels are a stack of grey frames if each step moves them along by one.
    moves_along = len(column) > 1 and np.array_equal(column[:-1, ..., 1:], column[1:, ..., :-1])
    if channels == 3 or (channels == 4 and not moves_along):
        yield "", column[..., :3]
        if channels == 4 and np.ptp(column[..., 3]):
            yield "channel 4 of 4", column[..., 3]
        return
    for at in range(channels):
        name = f"{'frame' if moves_along else 'channel'} {at + 1} of {channels}"
        yield name * (channels > 1), column[..., at]


def _photo(name: str, pixels: np.ndarray, drawn: dict[bytes, Sprite]) -> Sprite:
    image = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
    image.thumbnail((LARGEST_PHOTO, LARGEST_PHOTO))
    columns, rows = (max(1, round(PANEL_SIZE * side / max(image.size))) for side in image.size)
    photo = Photo(columns, rows, np.asarray(image))
    return drawn.setdefault(image.tobytes(), Sprite((photo,), name=name))


def _tiles(grid: np.ndarray) -> Layer:
    rows, columns = grid.shape[:2]
    cells = enumerate(grid.reshape(rows * columns, -1).tolist())
    return tuple((_tile(*cell), at % columns, at // columns) for at, cell in cells)


@cache
def _tile(*symbols: int) -> Sprite:
    colour = SYMBOL_COLOURS[(symbols[0] - 1) % len(SYMBOL_COLOURS)] if any(symbols) else "grid"
    text = ",".join(map(str, symbols))
    label = Label(0.5, 0.5, text, min(0.45, 1.3 / len(text)), "card" if any(symbols) else "muted")
    glyph = Glyph(f"{symbols[0]:2}", label.colour, colour)
    return Sprite((Box(0.04, 0.04, 0.92, 0.92, colour, 0.1), label), glyph, text)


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
