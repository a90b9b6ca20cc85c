"""Episodes in one Parquet file, a row for each.

Per-step scalars and text are list columns. Per-step arrays are one binary value, with their dtype
and shape in the column's metadata: Parquet reads nested lists of bytes many times more slowly.
Parquet copies a value several times, so a large one goes on in further rows, which have no outcome.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write

_SCALARS = {
    "id": pa.string(),
    "seed": pa.uint64(),
    "outcome": pa.string(),
    "truncated": pa.bool_(),
    "halt_reason": pa.string(),
    "halted_reasoning": pa.string(),
}
_ARRAYS = (
    "actions",
    "rewards",
    "thoughts",
    "stacks",
    "origins",
    "advised_thoughts",
    "advised_actions",
)
_GROUPS = ("observations", "notes")
PART_BYTES = 4 << 20


@dataclass(frozen=True)
class Shard:
    """A manifest's entry for one file."""

    file: str
    size: int  # bytes in the file
    array_bytes: int  # and in memory
    episodes: int
    steps: int
    labelled_steps: int
    failed: int
    sha256: str


def write_shard(path: Path, episodes: Sequence[Episode]) -> Shard:
    array_bytes = 0
    with atomic_write(path) as scratch:
        with scratch.open("wb") as file, ExitStack() as stack:
            writer = None
            for table in _row_groups(episodes):
                writer = writer or stack.enter_context(
                    pq.ParquetWriter(file, table.schema, compression="zstd")
                )
                writer.write_table(table)
                array_bytes += table.drop_columns(list(_SCALARS)).nbytes
        with scratch.open("rb") as file:
            size, digest = scratch.stat().st_size, hashlib.file_digest(file, "sha256")
    return Shard(
        file=path.name,
        size=size,
        array_bytes=array_bytes,
        episodes=len(episodes),
        steps=sum(map(len, episodes)),
        labelled_steps=sum(int(np.count_nonzero(episode.labelled)) for episode in episodes),
        failed=sum(episode.outcome == Outcome.FAILURE for episode in episodes),
        sha256=digest.hexdigest(),
    )


def _row_groups(episodes: Sequence[Episode]) -> Iterator[pa.Table]:
    """The episodes' rows, with the rest of any large arrays after the row that starts them."""
    fields, columns, blobs = [], {}, {}
    try:
        for name, kind in _SCALARS.items():
            fields.append(pa.field(name, kind))
            columns[name] = pa.array([getattr(episode, name) for episode in episodes], kind)
        for name, arrays in _array_columns(episodes):
            # An empty array's shape and type are often accidents, so the others decide.
            present = [array for array in arrays if array is not None]
            filled = [array for array in present if len(array)] or present[:1]
            if any(array.ndim > 1 for array in filled):
                blobs[name], metadata = _as_bytes(arrays, filled)
                fields.append(pa.field(name, pa.large_binary(), metadata=metadata))
                starts = [None if blob is None else _part(blob, 0) for blob in blobs[name]]
                columns[name] = pa.array(starts, pa.large_binary())
            elif filled:
                columns[name] = _as_lists(arrays, filled)
                fields.append(pa.field(name, columns[name].type))
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise UserError(f"The episodes' {name} can't be stored: {error}") from error
    table, written = pa.table(columns, schema=pa.schema(fields)), 0
    for row, arrays_of_row in enumerate(zip(*blobs.values(), strict=True)):
        for name, blob in zip(blobs, arrays_of_row, strict=True):
            for start in range(PART_BYTES, len(blob or b""), PART_BYTES):
                if written <= row:
                    yield table[written : row + 1]
                    written = row + 1
                yield pa.Table.from_pylist([{name: _part(blob, start)}], table.schema)
    if written < len(table):
        yield table[written:]


def _part(blob: memoryview, start: int) -> bytes:
    """A copy, since PyArrow never lets go of a view that it is given, nor so of its array."""
    return blob[start : start + PART_BYTES].tobytes()


def _array_columns(episodes: Sequence[Episode]) -> Iterator[tuple[str, list[np.ndarray | None]]]:
    for name in _ARRAYS:
        yield name, [getattr(episode, name) for episode in episodes]
    for group in _GROUPS:
        members = [getattr(episode, group) for episode in episodes]
        for name in dict.fromkeys(name for member in members for name in member):
            yield f"{group}.{name}", [member.get(name) for member in members]


def _as_bytes(
    arrays: list[np.ndarray | None], filled: list[np.ndarray]
) -> tuple[list[Any], dict[str, str]]:
    shape, *others = {array.shape[1:] for array in filled}
    if others:
        raise ValueError(f"a step has shape {shape} in one episode and {others[0]} in another")
    dtype = np.result_type(*{array.dtype for array in filled}).newbyteorder("<")
    if dtype.kind not in "biuf" or 0 in shape:
        raise ValueError(f"arrays must hold numbers, not {dtype} of shape {shape}")
    views = [
        None if a is None else a.astype(dtype, copy=False).ravel().view(np.uint8).data
        for a in arrays
    ]
    return views, {"dtype": dtype.str, "shape": json.dumps(shape)}


def _as_lists(arrays: list[np.ndarray | None], filled: list[np.ndarray]) -> pa.Array:
    flat = np.concatenate(filled)
    is_text = flat.dtype.kind in "OU"
    values = pa.array(flat, pa.large_string()).dictionary_encode() if is_text else pa.array(flat)
    offsets = np.cumsum([0, *(0 if each is None else len(each) for each in arrays)], dtype=np.int32)
    missing = pa.array([each is None for each in arrays])
    return pa.ListArray.from_arrays(offsets, values, mask=missing)


def read_shard(folder: Path, shard: Shard, **shared: Any) -> list[Episode]:
    """The shard's episodes, each with the `shared` attributes too."""
    stored: dict[pa.Field, list[Any]] = {}
    for table in _read_row_groups(folder, shard):
        for field, column in zip(table.schema, table.columns, strict=True):
            values = stored.setdefault(field, [])
            if table["outcome"].null_count:
                if not column.null_count:
                    values[-1] = bytearray(values[-1]) if type(values[-1]) is bytes else values[-1]
                    values[-1] += column[0].as_py()
            elif pa.types.is_list(field.type):
                values += [array for chunk in column.chunks for array in _from_lists(chunk)]
            else:
                values += column.to_pylist()
    count = len(next(iter(stored.values())))
    columns: dict[str, list[Any]] = {group: [{} for _ in range(count)] for group in _GROUPS}
    for field, values in stored.items():
        if pa.types.is_large_binary(field.type):
            dtype, shape = field.metadata[b"dtype"].decode(), json.loads(field.metadata[b"shape"])
            values = [
                None if blob is None else np.frombuffer(blob, dtype).reshape(-1, *shape)
                for blob in values
            ]
        group, dotted, name = field.name.partition(".")
        if not dotted:
            columns[group] = values
            continue
        for members, array in zip(columns[group], values, strict=True):
            if array is not None:
                members[name] = array
    columns["outcome"] = list(map(Outcome, columns["outcome"]))
    rows = zip(*columns.values(), strict=True)
    return [Episode(**dict(zip(columns, row, strict=True)), **shared) for row in rows]


def read_distinct_texts(folder: Path, shard: Shard, column: str) -> list[str]:
    return [
        text
        for table in _read_row_groups(folder, shard, [column])
        if column in table.column_names  # Parquet takes a name as a prefix: `a` also brings `a.b`
        for chunk in table[column].chunks
        for text in chunk.values.dictionary.to_pylist()
    ]


def read_outcomes(folder: Path, shard: Shard) -> list[Outcome]:
    tables = _read_row_groups(folder, shard, ["outcome"])
    return [Outcome(each) for table in tables for each in table["outcome"].drop_null().to_pylist()]


def _read_row_groups(
    folder: Path, shard: Shard, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    path = folder / shard.file
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != shard.sha256:
                raise UserError(f"{path} is damaged: its checksum isn't the one in the manifest.")
            parquet = pq.ParquetFile(file, pre_buffer=False)
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group, columns, use_threads=False)
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}.") from error


def _from_lists(column: pa.Array) -> list[np.ndarray | None]:
    values = column.values
    if pa.types.is_dictionary(values.type):
        # Steps share one str for each distinct text.
        texts = np.array([*values.dictionary.to_pylist(), None], object)
        flat = texts[values.indices.fill_null(len(texts) - 1).to_numpy()]
    else:
        flat = values.to_numpy(zero_copy_only=False)
    spans = zip(pairwise(column.offsets.to_pylist()), column.is_valid().to_pylist(), strict=True)
    return [flat[start:stop] if valid else None for (start, stop), valid in spans]
