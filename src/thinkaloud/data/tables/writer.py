"""Writing a dataset as a step table."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from thinkaloud.core.episode import Episode
from thinkaloud.core.files import atomic_write, require_unused
from thinkaloud.data.dataset import Dataset, claim, writing
from thinkaloud.data.tables.cells import nested
from thinkaloud.data.tables.description import PARQUET_KEY, Description, sidecar
from thinkaloud.data.tables.outline import Column, outline, row_count
from thinkaloud.data.tables.readers import FORMULA, format_of

_FORMULA = re.compile(FORMULA)


def write_table(dataset: Dataset, out: Path) -> None:
    """Write the table and its description. The table appears last, and only when it is whole."""
    kind = format_of(out)
    with claim(out), writing(out):
        require_unused(sidecar(out))
        columns, description = outline(dataset, flat=kind in ("csv", "tsv"))
        tables = _tables(dataset, columns, description.numbered, shortest=kind != "parquet")
        with atomic_write(out) as scratch:
            if kind == "parquet":
                _write_parquet(scratch, tables, description)
                return
            if kind == "jsonl":
                _write_json(scratch, tables)
            else:
                _write_csv(scratch, tables, tabs=kind == "tsv")
            with atomic_write(sidecar(out)) as beside:
                beside.write_text(description.to_json(), "utf-8")


def _tables(
    dataset: Dataset, columns: Sequence[Column], numbered: bool, shortest: bool
) -> Iterator[pa.Table]:
    first = 0
    for shard in dataset.shards:
        episodes = dataset.read(shard)
        counts = [row_count(episode) for episode in episodes]
        cells = {each.name: _cells(each, episodes, counts, shortest) for each in columns}
        if numbered:
            cells = {"episode": np.repeat(first + np.arange(len(episodes)), counts), **cells}
        first += len(episodes)
        yield pa.table(cells)


def _cells(column: Column, episodes: list[Episode], counts: list[int], shortest: bool) -> pa.Array:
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
