"""Writing a dataset as a step table."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.data.dataset import Dataset, writing
from thinkaloud.data.tables.cells import nested
from thinkaloud.data.tables.description import PARQUET_KEY, Description, column_names, sidecar
from thinkaloud.data.tables.readers import FORMULA, format_of
from thinkaloud.data.tables.roles import AFTERMATH, NOTE

WIDEST_VECTOR = 256  # in CSV, a longer vector goes in one cell
_FORMULA = re.compile(FORMULA)
_ORIGINS = np.array([origin.name.lower() for origin in Origin], object)


@dataclass(frozen=True)
class _Column:
    name: str
    read: Callable[[Episode], np.ndarray | None]  # it may be shorter than the episode's rows
    dtype: str = "object"
    shape: tuple[int, ...] = ()
    labels: tuple[Any, ...] = ()  # a sample, where the values are labels


def write_table(dataset: Dataset, out: Path) -> None:
    """Write the table and its description, both or neither."""
    kind = format_of(out)
    for path in (out, sidecar(out)):
        if path.exists():
            raise UserError(f"{path} already exists. Choose another --out, or delete it first.")
    columns, description = _plan(dataset, flat=kind in ("csv", "tsv"))
    tables = _tables(dataset, columns, description.numbered, shortest=kind != "parquet")
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(out) as scratch:
            if kind == "parquet":
                _write_parquet(scratch, tables, description)
                return
            (_write_json if kind == "jsonl" else partial(_write_csv, tabs=kind == "tsv"))(
                scratch, tables
            )
            with atomic_write(sidecar(out)) as beside:
                beside.write_text(description.to_json(), "utf-8")


def _plan(dataset: Dataset, flat: bool) -> tuple[list[_Column], Description]:
    """The columns that have something to say, from a first pass over the episodes."""
    spaces = dataset.spaces
    optional = [
        _Column("reward", attrgetter("rewards"), "float64"),
        _Column("thought", attrgetter("thoughts")),
        _Column("stack", attrgetter("stacks")),
        _Column("step.origin", _unusual_origins),
        _Column("advised.thought", attrgetter("advised_thoughts")),
        _Column(
            "advised.action",
            attrgetter("advised_actions"),
            spaces.action.dtype,
            spaces.action.shape,
        ),
        _constant("episode.seed", attrgetter("seed"), "uint64"),
        _constant(
            "episode.outcome", lambda e: None if e.outcome == Outcome.UNKNOWN else str(e.outcome)
        ),
        _constant("episode.truncated", lambda e: e.truncated or None, "bool"),
        _constant("episode.halt_reason", attrgetter("halt_reason")),
        _constant("episode.halted_reasoning", attrgetter("halted_reasoning")),
        _constant("episode.name", attrgetter("id")),
    ]
    unused, notes, ids = list(optional), dict[str, Field](), set()
    for episode in dataset:
        unused = [column for column in unused if column.read(episode) is None]
        ids.add(episode.id)
        for name, values in episode.notes.items():
            if len(values):
                dtype = np.result_type(values, notes[name].dtype if name in notes else values)
                kind = Kind.TEXT if dtype.kind == "O" else Kind.NUMBER
                notes[name] = Field(name, kind, values.shape[1:], dtype.name)
    numbered = len(ids - {None, ""}) < len(dataset)
    steps = notes.get("step", Field("step", Kind.NUMBER))
    columns = [_Column("step", _step_numbers, steps.dtype)]
    for field in spaces.observation:
        columns += _field_columns(
            field, lambda e, name=field.name: e.observations[name], False, flat
        )
    columns += _field_columns(spaces.action, attrgetter("actions"), True, flat)
    columns += [c for c in optional if c not in unused and (numbered or c.name != "episode.name")]
    for name, note in notes.items():
        if name != "step":
            heading = name if name in ("time", *AFTERMATH) else NOTE + name
            columns.append(_Column(heading, partial(_note, name), note.dtype, note.shape))
    if len({column.name for column in columns}) < len(columns):
        raise UserError(f"Two of {dataset.path}'s fields would share a column.")
    known = {"task": dataset.task, "source": dict(dataset.source), "notes": tuple(notes.values())}
    return columns, Description.of(spaces, **known, exported=True, numbered=numbered)


def _field_columns(
    field: Field, read: Callable[..., np.ndarray], is_action: bool, flat: bool
) -> list[_Column]:
    whole, elements = column_names(field, is_action)
    column = _Column(whole, lambda episode: field.values(read(episode)), field.dtype, field.shape)
    if elements and (field.parts or field.labels or (flat and len(elements) <= WIDEST_VECTOR)):
        return [
            replace(
                column, name=name, read=partial(_element, field, read, at), shape=(), labels=labels
            )
            for at, name in enumerate(elements)
            for labels in field.labels[at : at + 1] or [()]
        ]
    return [replace(column, labels=field.labels[0] if field.labels else ())]


def _element(
    field: Field, read: Callable[..., np.ndarray], at: int, episode: Episode
) -> np.ndarray:
    stored = read(episode)[:, at]
    return np.array(field.labels[at], object)[stored] if field.labels else stored


def _note(name: str, episode: Episode) -> np.ndarray | None:
    return episode.notes.get(name)


def _constant(name: str, read: Callable[[Episode], Any], dtype: str = "object") -> _Column:
    def repeated(episode: Episode) -> np.ndarray | None:
        value = read(episode)
        return None if value is None else np.full(_rows(episode), value, dtype)

    return _Column(name, repeated, dtype)


def _rows(episode: Episode) -> int:
    return len(next(iter(episode.observations.values())))


def _step_numbers(episode: Episode) -> np.ndarray:
    return episode.notes.get("step", np.arange(_rows(episode)))


def _unusual_origins(episode: Episode) -> np.ndarray | None:
    """None where an import would find the same ones: the teacher, for each labelled step."""
    origins = episode.origins
    if origins is None or np.array_equal(origins, episode.labelled * Origin.TEACHER):
        return None
    return _ORIGINS[origins]


def _tables(
    dataset: Dataset, columns: Sequence[_Column], numbered: bool, shortest: bool
) -> Iterator[pa.Table]:
    first = 0
    for shard in dataset.shards:
        episodes = dataset.read(shard)
        counts = [_rows(episode) for episode in episodes]
        ids = np.arange(first, first + len(episodes)) if numbered else [e.id for e in episodes]
        first += len(episodes)
        cells = {each.name: _cells(each, episodes, counts, shortest) for each in columns}
        owners = np.repeat(np.arange(len(episodes)), counts)
        yield pa.table({"episode": pa.array(ids).take(owners), **cells})


def _cells(column: _Column, episodes: list[Episode], counts: list[int], shortest: bool) -> pa.Array:
    dtype = "object" if column.labels else column.dtype
    parts = [np.empty((0, *column.shape), dtype)]
    present, start = np.zeros(sum(counts), bool), 0
    for episode, count in zip(episodes, counts, strict=True):
        if (values := column.read(episode)) is not None and len(values):
            parts.append(values[:count])
            present[start : start + len(parts[-1])] = True
        start += count
    values = np.concatenate(parts).astype(dtype, copy=False)
    if shortest and values.dtype == np.float32:
        values = _shortest(values)
    # Every shard's column has one type, even if this shard's is empty.
    kind = pa.array(column.labels).type if column.labels else None
    kind = kind or (pa.string() if dtype == "object" else pa.from_numpy_dtype(values.dtype))
    for _ in column.shape:
        kind = pa.list_(kind)
    return nested(values, present).cast(kind)


def _shortest(values: np.ndarray) -> np.ndarray:
    """The doubles that print as 0.1, not 0.10000000149011612, and round to the same floats."""
    doubles = pa.array(values.ravel()).cast(pa.string()).cast(pa.float64()).to_numpy()
    doubles = doubles.reshape(values.shape)
    return np.where(doubles.astype(np.float32) == values, doubles, values)


def _python_columns(tables: Iterable[pa.Table]) -> Iterator[dict[str, list[Any]]]:
    """A few rows at a time, since Python's values are many times larger than Arrow's."""
    for table in tables:
        for batch in table.to_batches(1 + len(table) * (1 << 19) // (1 + table.nbytes)):
            yield batch.to_pydict()


def _write_parquet(path: Path, tables: Iterator[pa.Table], description: Description) -> None:
    first = next(tables)
    schema = first.schema.with_metadata({PARQUET_KEY: description.to_json()})
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_json(path: Path, tables: Iterable[pa.Table]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", newline="") as file:
        for columns in _python_columns(tables):
            for row in zip(*columns.values(), strict=True):
                file.write(encode(dict(zip(columns, row, strict=True))) + "\n")


def _write_csv(path: Path, tables: Iterable[pa.Table], tabs: bool) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # Quotes keep the spaces at the start of a text.
        writer = csv.writer(file, delimiter="\t" if tabs else ",", quoting=csv.QUOTE_NONNUMERIC)
        for number, columns in enumerate(_python_columns(tables)):
            if number == 0:
                writer.writerow(map(_csv_cell, columns))
            writer.writerows(
                zip(*(map(_csv_cell, cells) for cells in columns.values()), strict=True)
            )


def _csv_cell(value: Any) -> Any:
    if type(value) is str:
        return f"'{value}" if _FORMULA.match(value) else value
    return json.dumps(value, ensure_ascii=False) if type(value) is list else value
