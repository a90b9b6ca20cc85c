"""A source's rows, kept in a scratch file so that memory doesn't grow with them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa

from thinkaloud.core.errors import UserError

BATCH_ROWS = 16_384
BATCH_BYTES = 4 << 20
MOST_COLUMNS = 10_000

type Batch = tuple[dict[str, pa.Array], np.ndarray]
"""Columns by name, and each row's number in the source."""


@dataclass(frozen=True)
class Source:
    name: str
    batches: Iterable[Batch]
    unit: str | None = "line"  # what the rows' numbers count; None where they mean nothing
    delimiter: str | None = None


class Table:
    """Columns and their types may differ from batch to batch, as they do in JSON."""

    def __init__(self, source: Source, scratch: IO[bytes]) -> None:
        self.source = source
        self.landmarks: dict[str, str] = {}  # the columns that say a row's episode and step
        self._scratch = scratch
        self._sizes: list[int] = []
        names: dict[str, None] = {}
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        for batch in _merged(source.batches):
            names.update(dict.fromkeys(batch.schema.names[1:]))
            if len(names) > MOST_COLUMNS:
                raise UserError(f"{source.name} has over {MOST_COLUMNS:,} columns, the limit.")
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
                writer.write_batch(batch)
            self._sizes.append(scratch.write(sink.getvalue()))
        if not self._sizes:
            raise UserError(f"{source.name} has no rows of data.")
        self.names = list(names)

    def __iter__(self) -> Iterator[Rows]:
        options, offset = pa.ipc.IpcReadOptions(use_threads=False), 0
        for size in self._sizes:
            self._scratch.seek(offset)
            offset += size
            batch = pa.ipc.open_stream(self._scratch.read(size), options=options).read_next_batch()
            columns = dict(zip(batch.schema.names[1:], batch.columns[1:], strict=True))
            yield Rows(self, columns, batch.column(0).to_numpy())

    def fault(self, number: int, column: str, reason: str, **landmarks: object) -> UserError:
        where = ", ".join(f"{name} {at}" for name, at in landmarks.items() if at not in (None, ""))
        if self.source.unit is not None:
            where = f"{self.source.unit} {number}" + (f" ({where})" if where else "")
        return UserError(f"{self.source.name}, {where}, column {column}: {reason}")


@dataclass(frozen=True)
class Rows:
    table: Table
    columns: dict[str, pa.Array]
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, column: str) -> pa.Array:
        return self.columns[column] if column in self.columns else pa.nulls(len(self))

    def where(self, keep: np.ndarray) -> Rows:
        if keep.all():
            return self
        columns = {name: cells.filter(keep) for name, cells in self.columns.items()}
        return replace(self, columns=columns, numbers=self.numbers[keep])

    def fault(self, row: int | np.integer, column: str, reason: str) -> UserError:
        landmarks = {role: self[name][row].as_py() for role, name in self.table.landmarks.items()}
        return self.table.fault(self.numbers[row], column, reason, **landmarks)

    def quote(self, row: int | np.integer, column: str) -> str:
        """A cell, short enough for a message."""
        value = self[column][row].as_py()
        text = "an empty cell" if value in (None, "") else repr(value)
        return text if len(text) <= 60 else f"{text[:57]}..."


def _merged(batches: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined, since each costs the same overhead. The first column is the numbers."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for columns, numbers in batches:
        if not len(numbers):
            continue
        batch = pa.record_batch([pa.array(numbers), *columns.values()], names=["", *columns])
        full = rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES // 2
        if waiting and (full or batch.schema != waiting[0].schema):
            yield _joined(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
    if waiting:
        yield _joined(waiting)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
