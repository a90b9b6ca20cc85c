"""Episodes in one Parquet file, a row for each.

Per-step scalars and text are list columns. Per-step arrays are one binary value, with their dtype
and shape in the column's metadata: Parquet reads nested lists of bytes many times more slowly.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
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
    fields, columns, array_bytes = [], [], 0
    try:
        for name, kind in _SCALARS.items():
            fields.append(pa.field(name, kind))
            columns.append(pa.array([getattr(episode, name) for episode in episodes], kind))
        for name, arrays in _array_columns(episodes):
            present = [array for array in arrays if array is not None]
            if present:
                column, metadata = _pack(arrays, present)
                fields.append(pa.field(name, column.type, metadata=metadata))
                columns.append(column)
                array_bytes += column.nbytes
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise UserError(f"The episodes' {name} can't be stored: {error}") from error
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, schema=pa.schema(fields)), sink, compression="zstd")
    content = sink.getvalue()
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)
    return Shard(
        file=path.name,
        size=content.size,
        array_bytes=array_bytes,
        episodes=len(episodes),
        steps=sum(map(len, episodes)),
        labelled_steps=sum(int(np.count_nonzero(episode.labelled)) for episode in episodes),
        failed=sum(episode.outcome == Outcome.FAILURE for episode in episodes),
        sha256=hashlib.sha256(content).hexdigest(),
    )


def _array_columns(episodes: Sequence[Episode]) -> Iterator[tuple[str, list[np.ndarray | None]]]:
    for name in _ARRAYS:
        yield name, [getattr(episode, name) for episode in episodes]
    for group in _GROUPS:
        members = [getattr(episode, group) for episode in episodes]
        for name in dict.fromkeys(name for member in members for name in member):
            yield f"{group}.{name}", [member.get(name) for member in members]


def _pack(
    arrays: list[np.ndarray | None], present: list[np.ndarray]
) -> tuple[pa.Array, dict[str, str] | None]:
    # An empty array's shape and type are often accidents, so the others decide.
    filled = [array for array in present if len(array)] or present[:1]
    shape, *others = {array.shape[1:] for array in filled}
    if others:
        raise ValueError(f"a step has shape {shape} in one episode and {others[0]} in another")
    if shape:
        dtype = np.result_type(*{array.dtype for array in filled}).newbyteorder("<")
        if dtype.kind not in "biuf" or 0 in shape:
            raise ValueError(f"arrays must hold numbers, not {dtype} of shape {shape}")
        blobs = [None if a is None else a.astype(dtype, copy=False).tobytes() for a in arrays]
        return pa.array(blobs, pa.large_binary()), {"dtype": dtype.str, "shape": json.dumps(shape)}
    flat = np.concatenate(filled)
    is_text = flat.dtype.kind in "OU"
    values = pa.array(flat, pa.large_string()).dictionary_encode() if is_text else pa.array(flat)
    offsets = np.cumsum([0, *(0 if each is None else len(each) for each in arrays)], dtype=np.int32)
    missing = pa.array([each is None for each in arrays])
    return pa.ListArray.from_arrays(offsets, values, mask=missing), None


def read_shard(folder: Path, shard: Shard, **shared: Any) -> list[Episode]:
    """The shard's episodes, each with the `shared` attributes too."""
    table = _open(folder, shard).read(use_threads=False)
    columns: dict[str, list[Any]] = {name: table[name].to_pylist() for name in _SCALARS}
    columns["outcome"] = list(map(Outcome, columns["outcome"]))
    groups: dict[str, dict[str, list[Any]]] = {group: {} for group in _GROUPS}
    for field in table.schema:
        if field.name not in _SCALARS:
            group, dotted, name = field.name.partition(".")
            arrays = [a for chunk in table[field.name].chunks for a in _unpack(chunk, field)]
            (groups[group] if dotted else columns)[name if dotted else group] = arrays
    for group, members in groups.items():
        columns[group] = [
            {name: arrays[row] for name, arrays in members.items() if arrays[row] is not None}
            for row in range(len(table))
        ]
    rows = zip(*columns.values(), strict=True)
    return [Episode(**dict(zip(columns, row, strict=True)), **shared) for row in rows]


def read_distinct_texts(folder: Path, shard: Shard, column: str) -> list[str]:
    # Parquet takes a name as a prefix, so asking for `a` also brings `a.b`.
    table = _open(folder, shard).read([column], use_threads=False)
    chunks = table[column].chunks if column in table.column_names else []
    return [text for chunk in chunks for text in chunk.values.dictionary.to_pylist()]


def _open(folder: Path, shard: Shard) -> pq.ParquetFile:
    path = folder / shard.file
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}.") from error
    if hashlib.sha256(content).hexdigest() != shard.sha256:
        raise UserError(f"{path} is damaged: its checksum isn't the one in the manifest.")
    return pq.ParquetFile(pa.BufferReader(content))


def _unpack(column: pa.Array, field: pa.Field) -> list[np.ndarray | None]:
    if pa.types.is_large_binary(field.type):
        dtype, shape = field.metadata[b"dtype"].decode(), json.loads(field.metadata[b"shape"])
        return [
            None if blob is None else np.frombuffer(blob, dtype).reshape(-1, *shape)
            for blob in column.to_pylist()
        ]
    values = column.values
    if pa.types.is_dictionary(values.type):
        # Steps share one str for each distinct text.
        texts = np.array([*values.dictionary.to_pylist(), None], object)
        flat = texts[values.indices.fill_null(len(texts) - 1).to_numpy()]
    else:
        flat = values.to_numpy(zero_copy_only=False)
    spans = zip(pairwise(column.offsets.to_pylist()), column.is_valid().to_pylist(), strict=True)
    return [flat[start:stop] if valid else None for (start, stop), valid in spans]
