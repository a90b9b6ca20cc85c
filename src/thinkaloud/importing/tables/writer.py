"""Writing a dataset as a step table."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, require_unused
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.data.dataset import Dataset, claim, writing
from thinkaloud.importing.tables.cells import nested
from thinkaloud.importing.tables.metadata import PARQUET_KEY, TableMetadata, sidecar
from thinkaloud.importing.tables.readers import FORMULA, format_of
from thinkaloud.importing.tables.roles import AFTERMATH, NOTE, ROLES, column_names

WIDEST_VECTOR = 256  # in CSV, a longer vector goes in one cell
_ORIGINS = np.array([origin.name.lower() for origin in Origin], object)
_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")
_FORMULA = re.compile(FORMULA)


def write_table(dataset: Dataset, out: Path) -> None:
    """Write the table and its metadata. The table appears last, and only when it is whole."""
    suffix = format_of(out)
    with claim(out), writing(out), atomic_write(out) as scratch:
        require_unused(sidecar(out))
        tables = _ShardTables(dataset, suffix)
        if suffix == "parquet":
            _write_parquet(scratch, iter(tables), tables.metadata)
        else:
            write_text(scratch, tables, suffix)
            with atomic_write(sidecar(out)) as beside:
                beside.write_text(tables.metadata.to_json(), "utf-8")


class _ShardTables:
    """A table for each shard, with the columns that a first pass finds to have something to say."""

    def __init__(self, dataset: Dataset, suffix: str) -> None:
        self._dataset, self._suffix = dataset, suffix
        # Observations that an import made floating point, and that needn't look it.
        fields = dataset.spaces.observation
        self._whole = {each.name for each in fields if (each.dtype, each.shape) == ("float64", ())}
        found, ids = dict[str, Field](), list[str | None]()
        for episode in dataset:
            self._whole = {name for name in self._whole if _is_whole(episode.observations[name])}
            ids.append(episode.id)
            for name, values in _extras(episode).items():
                dtype = np.result_type(values, found.get(name, values).dtype)
                kind = Kind.TEXT if dtype.kind == "O" else Kind.NUMBER
                found[name] = Field(name.removeprefix(NOTE), kind, values.shape[1:], dtype.name)
        numbered = needs_numbering(ids)
        self._counted = all(_INTEGER.fullmatch(each or "") for each in ids)
        self._step = found.get("step", Field("step", Kind.NUMBER))
        roles = [role for role in ROLES if role not in ("step", "time")]
        notes = {name: field for name, field in found.items() if name not in roles}
        self._extras = {role: found[role] for role in roles if role in found} | notes
        for name in ("step",) if numbered else ("step", "episode.name"):
            self._extras.pop(name, None)
        known = (*notes.values(),), dataset.task, dict(dataset.source)
        self.metadata = TableMetadata(dataset.spaces, *known, exported=True, numbered=numbered)

    def __iter__(self) -> Iterator[pa.Table]:
        first = 0
        for shard in self._dataset.shards:
            columns = list(self._columns(self._dataset.read(shard), first))
            if len(dict(columns)) < len(columns):
                raise UserError(f"Two of {self._dataset.path}'s fields would share a column.")
            yield pa.table(dict(columns))
            first += shard.episodes

    def _columns(self, episodes: list[Episode], first: int) -> Iterator[tuple[str, pa.Array]]:
        spaces, counts = self._dataset.spaces, list(map(_row_count, episodes))
        ids = np.array([episode.id for episode in episodes], object)
        if self.metadata.numbered:
            ids = first + np.arange(len(episodes))
        yield "episode", nested(ids.astype(int if self._counted else ids.dtype).repeat(counts))
        steps = [e.notes.get("step", np.arange(n)) for e, n in zip(episodes, counts, strict=True)]
        yield "step", self._cells(*_stacked(self._step, steps, counts))
        for field in (*spaces.observation, spaces.action):
            is_action = field is spaces.action
            arrays = [e.actions if is_action else e.observations[field.name] for e in episodes]
            shown = replace(field, dtype="int64") if field.name in self._whole else field
            values, present = _stacked(shown, arrays, counts)
            values, (whole, elements) = field.values(values), column_names(field, is_action)
            labels = field.labels or ((),) * max(1, len(elements))
            flat = self._suffix in ("csv", "tsv") and len(elements) <= WIDEST_VECTOR
            if elements and (field.parts or field.labels or flat):
                for at, name in enumerate(elements):
                    yield name, self._cells(values[:, at], present, labels[at])
            else:
                yield whole, self._cells(values, present, labels[0])
        extras = list(map(_extras, episodes))
        for name, field in self._extras.items():
            yield name, self._cells(*_stacked(field, [each.get(name) for each in extras], counts))

    def _cells(self, values: np.ndarray, present: np.ndarray, labels: tuple = ()) -> pa.Array:
        if self._suffix != "parquet" and values.dtype == np.float32:
            values = _shortest(values)
        # Every shard's column has one type, even if this shard's is empty.
        sample = pa.array(labels or [""]) if values.dtype == object else pa.array(values.flat[:0])
        kind = sample.type
        for _ in values.shape[1:]:
            kind = pa.list_(kind)
        return nested(values, present).cast(kind)


def needs_numbering(ids: list[str | None]) -> bool:
    """Whether some episode lacks an id of its own."""
    return len(set(ids) - {None, ""}) < len(ids)


def _row_count(episode: Episode) -> int:
    return len(next(iter(episode.observations.values())))


def _extras(episode: Episode) -> Columns:
    """The columns that an episode has besides its observations and actions."""

    def repeated(value: Any, dtype: str = "object") -> np.ndarray | None:
        return None if value is None else np.array([value], dtype).repeat(_row_count(episode))

    origins, outcome = episode.origins, episode.outcome
    # An import finds the teacher behind each labelled step by itself.
    usual = origins is None or np.array_equal(origins, episode.labelled * Origin.TEACHER)
    columns = {
        "reward": episode.rewards,
        "thought": episode.thoughts,
        "stack": episode.stacks,
        "step.origin": None if usual else _ORIGINS[origins],
        "advised.thought": episode.advised_thoughts,
        "advised.action": episode.advised_actions,
        "episode.seed": repeated(episode.seed, "uint64"),
        "episode.outcome": repeated(None if outcome == Outcome.UNKNOWN else str(outcome)),
        "episode.truncated": repeated(episode.truncated or None, "bool"),
        "episode.halt_reason": repeated(episode.halt_reason),
        "episode.halted_reasoning": repeated(episode.halted_reasoning),
        "episode.name": repeated(episode.id),
    }
    for name, values in episode.notes.items():
        columns[name if name in ("step", "time") or name in AFTERMATH else NOTE + name] = values
    return {name: values for name, values in columns.items() if values is not None and len(values)}


def _stacked(field: Field, arrays: list[Any], counts: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The episodes' arrays as one, and which rows it holds. An array may be short, or None."""
    lengths = [0 if each is None else len(each) for each in arrays]
    parts = [each[:count] for each, count, n in zip(arrays, counts, lengths, strict=True) if n]
    values = np.concatenate([np.empty((0, *field.shape), field.dtype), *parts])
    present = [np.arange(count) < length for count, length in zip(counts, lengths, strict=True)]
    return values.astype(field.dtype, copy=False), np.concatenate(present)


def _is_whole(values: np.ndarray) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


def _shortest(values: np.ndarray) -> np.ndarray:
    """The doubles that print as 0.1, not 0.10000000149011612, and round to the same floats."""
    doubles = pa.array(values.ravel()).cast(pa.string()).cast(pa.float64()).to_numpy()
    doubles = doubles.reshape(values.shape)
    return np.where(doubles.astype(np.float32) == values, doubles, values)


def _write_parquet(path: Path, tables: Iterator[pa.Table], metadata: TableMetadata) -> None:
    first = next(tables)
    schema = first.schema.with_metadata({PARQUET_KEY: metadata.to_json()})
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def write_text(path: Path, tables: Iterable[pa.Table], suffix: str) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode

    def cell(value: Any) -> Any:
        if type(value) is str:
            return f"'{value}" if _FORMULA.match(value) else value
        return encode(value) if type(value) is list else value

    with path.open("w", encoding="utf-8", newline="") as file:
        # Quotes keep the spaces at the start of a text.
        delimiter = "\t" if suffix == "tsv" else ","
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        for number, table in enumerate(tables):
            if number == 0 and suffix != "jsonl":
                writer.writerow(map(cell, table.column_names))
            # A few rows at a time, since Python's values are many times larger than Arrow's.
            for batch in table.to_batches(1 + len(table) * (1 << 19) // (1 + table.nbytes)):
                if suffix == "jsonl":
                    file.writelines(f"{encode(row)}\n" for row in batch.to_pylist())
                else:
                    columns = (map(cell, column.to_pylist()) for column in batch.columns)
                    writer.writerows(zip(*columns, strict=True))
