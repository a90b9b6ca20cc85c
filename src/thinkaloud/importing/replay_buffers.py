"""Zarr replay buffers, as Diffusion Policy writes them: `data/NAME` and `meta/episode_ends`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.images import is_colour_frame
from thinkaloud.importing.tables.cells import nested
from thinkaloud.importing.tables.roles import role_of
from thinkaloud.importing.tables.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    EpisodeRows,
    RawBatch,
    SpooledTable,
)


def is_replay_buffer(path: Path) -> bool:
    return (path / ".zgroup").is_file() or (path / "zarr.json").is_file()


def read_replay_buffer(path: Path, scratch: IO[bytes]) -> SpooledTable:
    zarr = import_extra("zarr", "zarr")
    with _reading(path):
        members = zarr.open_group(path, mode="r").members(max_depth=None)
        found = {name: each for name, each in sorted(members) if isinstance(each, zarr.Array)}
    if "meta/episode_ends" not in found:
        raise UserError(f"{path} isn't a replay buffer: it has no array meta/episode_ends.")
    with _reading(path / "meta/episode_ends"):
        ends = _checked(found["meta/episode_ends"])[:]
        if ends.dtype.kind not in "iu" or (np.diff(ends.astype(int), prepend=0) < 0).any():
            raise ValueError("it must hold whole numbers that don't fall")
        count = int(ends[-1])
    arrays, cameras = {}, {}
    for key, array in ((key, each) for key, each in found.items() if key.startswith("data/")):
        name = key.removeprefix("data/").replace("/", ".")
        with _reading(path / key):
            if _checked(array).shape[0] != count:
                raise ValueError(f"it has {array.shape[0]:,} rows, and the episodes {count:,}")
            if is_colour_frame(array.shape[1:]) and 0 <= array[0].min() <= array[0].max() <= 255:
                cameras[name] = partial(_frames, path, array)
            else:
                arrays[name] = array
    table = SpooledTable(str(path), _batches(path, arrays, ends), scratch, "row")
    for name, camera in cameras.items():
        table.add_camera(name, camera)
    return table


def _checked(array: Any) -> Any:
    for codec in (*array.filters, *array.compressors):
        if getattr(codec, "codec_id", None) == "pickle":
            raise ValueError("it is pickled, and reading it could run any code")
    return array


def _batches(path: Path, arrays: dict[str, Any], ends: np.ndarray) -> Iterator[RawBatch]:
    row_bytes = sum(8 * prod(array.shape[1:]) for array in arrays.values())
    size = min(BATCH_ROWS, 1 + BATCH_BYTES // (1 + row_bytes))
    for start in range(0, ends[-1], size):
        rows = np.arange(start, min(ends[-1], start + size))
        columns = {"episode": pa.array(np.searchsorted(ends, rows, "right"))}
        for name, array in arrays.items():
            with _reading(path / array.path):
                values = array[start : start + size]
                single = values.shape[1:] == (1,) and role_of(name) != "action"
                columns[name] = nested(values[:, 0] if single else values)
        yield columns, rows


def _frames(path: Path, array: Any, rows: EpisodeRows) -> Iterator[np.ndarray]:
    """A chunk at a time, since a whole episode at the camera's size may not fit in memory."""
    size = max(array.chunks[0], BATCH_BYTES // prod(array.shape[1:]))
    for numbers in np.split(rows.numbers, np.flatnonzero(np.diff(rows.numbers // size)) + 1):
        with _reading(path / array.path):
            frames = array[numbers.min() : numbers.max() + 1]
        yield from (frames[at] for at in numbers - numbers.min())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise UserError(f"{path} can't be read: {error}.") from error
