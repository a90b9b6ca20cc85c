"""A source's rows, kept in a scratch file so that memory doesn't grow with them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import require_unused
from thinkaloud.core.spaces import Kind
from thinkaloud.data.dataset import writing

BATCH_ROWS = 16_384
BATCH_BYTES = 4 << 20
MOST_COLUMNS = 10_000
FILE_ROWS = 1 << 40  # a row's number is its line, and this for each file before its own
CALENDAR = 1e8  # so many seconds are a date, and not the time since a recording began

type RawBatch = tuple[dict[str, pa.Array], np.ndarray]
"""Columns by name, and each row's number in the source."""


class EpisodeRows(NamedTuple):
    """What a camera is told of an episode, in the order of its steps."""

    episode: str
    numbers: np.ndarray
    times: np.ndarray | None  # in seconds
    cells: np.ndarray  # of the camera's own column


type Camera = Callable[[EpisodeRows], Iterable[np.ndarray]]
"""Gives a frame for each row."""


@contextmanager
def scratch_file(out: Path) -> Iterator[IO[bytes]]:
    """A file on the disk that the new dataset `out` will be on."""
    require_unused(out)
    folder = next(each for each in out.resolve().parents if each.is_dir())
    with writing(out), TemporaryFile(dir=folder) as scratch:
        yield scratch


class SpooledTable:
    """Columns and their types may differ from batch to batch, as they do in JSON."""

    def __init__(
        self, name: str, batches: Iterable[RawBatch], scratch: IO[bytes], unit: str | None = "line"
    ) -> None:
        self.name, self._scratch = name, scratch
        self.unit = unit  # what the rows' numbers count; None for arrays, which have no lines
        self.delimiter: str | None = None
        self.keys: dict[str, str] = {}  # the columns that say a row's episode and step
        self.columns: dict[str, None] = {}  # as an ordered set
        self.files: list[tuple[str, set[str]]] = []  # that it was read from, and their columns
        self.cameras: dict[str, Camera] = {}  # by column
        self.kinds: dict[str, Kind | None] = {}  # that the source gives columns; None for a note
        self.rows, self._offsets = 0, []
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        for batch in _merged(batches):
            self.columns |= dict.fromkeys(batch.schema.names[1:])
            if len(self.columns) > MOST_COLUMNS:
                raise UserError(f"{name} has over {MOST_COLUMNS:,} columns, the limit.")
            self.rows += len(batch)
            self._offsets.append(scratch.tell())
            with pa.ipc.new_stream(scratch, batch.schema, options=options) as writer:
                writer.write_batch(batch)
        if not self._offsets:
            raise UserError(f"{name} has no rows of data.")

    def __iter__(self) -> Iterator[RowBatch]:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        for offset in self._offsets:
            self._scratch.seek(offset)
            batch = pa.ipc.open_stream(self._scratch, options=options).read_next_batch()
            columns = dict(zip(batch.schema.names[1:], batch.columns[1:], strict=True))
            yield RowBatch(self, columns, batch.column(0).to_numpy())

    def add_camera(self, column: str, camera: Camera) -> None:
        """As a column, so that it can be renamed or dropped like any other."""
        self.columns[column], self.cameras[column] = None, camera

    def locate(self, number: int) -> tuple[str, str]:
        """A row's file, and its place there."""
        file, line = divmod(number, FILE_ROWS)
        return self.files[file][0] if self.files else self.name, f"{self.unit} {line}"

    def place(self, number: int, column: str, **keys: object) -> str:
        file, line = self.locate(number)
        where = ", ".join(
            f"{role} {value}" for role, value in keys.items() if value not in (None, "")
        )
        if self.unit is not None:
            where = line + (f" ({where})" if where else "")
        return f"{file}, {where}, column {column}"


@dataclass(frozen=True)
class RowBatch:
    table: SpooledTable
    columns: dict[str, pa.Array]
    numbers: np.ndarray

    def __getitem__(self, column: str) -> pa.Array:
        return self.columns[column] if column in self.columns else pa.nulls(len(self.numbers))


def _merged(batches: Iterable[RawBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined, since each costs the same overhead. The first column is the numbers."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for columns, numbers in (each for each in batches if len(each[1])):
        batch = pa.record_batch([pa.array(numbers), *columns.values()], names=["", *columns])
        full = rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES // 2
        if waiting and (full or batch.schema != waiting[0].schema):
            yield pa.concat_batches(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
    if waiting:
        yield pa.concat_batches(waiting)
