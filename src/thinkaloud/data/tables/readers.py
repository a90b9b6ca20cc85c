"""CSV, TSV, JSON Lines and Parquet files as batches of columns."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.data.tables.table import BATCH_BYTES, BATCH_ROWS, Batch, Source

FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".txt": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
LONGEST_CELL = 1 << 25  # characters; enough for a large picture
HEADER_SEARCH_LINES = 100

FORMULA = r"'*(?:[ \n]*[=+\-@]|[\t\r])"
"""How text starts that a spreadsheet would run. In CSV it has one more apostrophe before it."""


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UserError(
            f"{path} must end in .csv, .tsv, .jsonl or .parquet: save it as one of them."
        )
    return FORMATS[path.suffix.lower()]


def read_table(path: Path, encoding: str, is_heading: Callable[[str], bool]) -> Source:
    """`is_heading` knows some of the columns' names, by which a header is told from a title."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    kind = format_of(path)
    if kind == "parquet":
        return Source(str(path), _parquet_batches(path), "row")
    if kind == "jsonl":
        return Source(str(path), _json_batches(path, encoding))
    header = _find_header(path, encoding, is_heading)
    return Source(str(path), _csv_batches(path, encoding, header), delimiter=header.delimiter)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        file = path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    except (LookupError, OSError) as error:
        raise UserError(f"{path} can't be read: {error}") from error
    with file:
        try:
            yield file
        except UnicodeError as error:
            raise UserError(
                f"{path} isn't {encoding} text ({error}). Save it as UTF-8, or name its encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from error


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]


def _find_header(path: Path, encoding: str, is_heading: Callable[[str], bool]) -> _Header:
    """The line, and the separator, that give the most known names, and then the most names."""
    best, best_score = None, (0, 0)
    with open_text(path, encoding) as file, _long_cells():
        for number, line in enumerate(islice(file, HEADER_SEARCH_LINES), 1):
            for delimiter in ",;\t|":
                try:
                    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                except csv.Error as error:
                    raise UserError(f"{path}, line {number}: {error}.") from error
                names = [cell.strip() for cell in cells if cell.strip()]
                score = sum(is_heading(name) for name in names if len(name) < 200), len(names)
                if score > best_score:
                    best, best_score = _Header(number, delimiter, cells), score
            if file.buffer.tell() > BATCH_BYTES:
                break
    if best is None:
        raise UserError(f"{path} is empty.")
    return best


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _csv_batches(path: Path, encoding: str, header: _Header) -> Iterator[Batch]:
    headings = _unescaped(pa.array([cell.strip() for cell in header.cells])).to_pylist()
    names = [name or f"Unnamed: {at}" for at, name in enumerate(headings)]
    _require_distinct(names, f"{path}, line {header.line}")
    width, first_heading = len(names), header.cells[0]
    cells: list[str] = []
    lines: list[int] = []

    def batch() -> Batch:
        columns = (pa.array(cells[at::width], pa.string()) for at in range(width))
        return dict(zip(names, map(_unescaped, columns), strict=True)), np.array(lines, np.int64)

    with open_text(path, encoding) as file, _long_cells():
        reader = csv.reader(
            islice(file, header.line, None),
            delimiter=header.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        next_line, batch_start = header.line + 1, 0
        try:
            for row in reader:
                line, next_line = next_line, header.line + reader.line_num + 1
                if len(row) != width or row[0] == first_heading or not row[0].strip():
                    # Files that were joined end to end repeat the header.
                    if row == header.cells or not "".join(row).strip():
                        continue
                    row = _fitted(row, headings, f"{path}, line {line}")
                cells += row
                lines.append(line)
                if len(lines) % 32 == 0 and (
                    len(lines) >= BATCH_ROWS or file.buffer.tell() - batch_start > BATCH_BYTES
                ):
                    yield batch()
                    cells, lines, batch_start = [], [], file.buffer.tell()
        except csv.Error as error:
            raise UserError(
                f"{path}, line {next_line}: a quotation mark is out of place or never closed "
                f'({error}). Put the cell in "quotes", and double those inside it.'
            ) from error
    yield batch()


def _fitted(row: list[str], headings: list[str], place: str) -> list[str]:
    """A row of the header's width. People leave out the separators before an empty thought."""
    lacking = headings[len(row) :]
    if "".join(row[len(headings) :]).strip() or set(map(plain, lacking)) - {"thought", "stack", ""}:
        hint = "" if lacking else ' A cell that holds the separator must be in "quotes".'
        raise UserError(
            f"{place} has {len(row)} cells, starting with {row[0][:30]!r}, and the header has "
            f"{len(headings)}.{hint}"
        )
    return row[: len(headings)] + [""] * len(lacking)


def _unescaped(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1", max_replacements=1)


def _require_distinct(names: Sequence[str], place: str) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise UserError(f"{place}: two columns are called {name!r}.")
        seen.add(name)


def _json_batches(path: Path, encoding: str) -> Iterator[Batch]:
    first_line = 1
    with open_text(path, encoding) as file:
        while texts := file.readlines(BATCH_BYTES // 4):
            lines = [line for line, text in enumerate(texts, first_line) if not text.isspace()]
            records = [_json_record(texts[line - first_line], path, line) for line in lines]
            first_line += len(texts)
            if records:
                yield _by_name(_json_columns(records, ""), path), np.array(lines, np.int64)


def _json_record(text: str, path: Path, line: int) -> dict[str, Any]:
    try:
        record = json.loads(text)
        if isinstance(record, dict):
            return record
        reason = f"it holds a {type(record).__name__}"
    except json.JSONDecodeError as error:
        reason = f"{error.msg}, at character {error.colno}"
    except (ValueError, RecursionError) as error:
        reason = str(error)
    raise UserError(
        f"{path}, line {line}, which starts {text.strip()[:20]!r}, isn't a JSON object ({reason}). "
        "Write one object a line, for each step."
    )


def _json_columns(records: list[dict[str, Any]], prefix: str) -> Iterator[tuple[str, pa.Array]]:
    for key in dict.fromkeys(chain.from_iterable(records)):
        name, values = (
            prefix + (key.strip() or "Unnamed: 0"),
            [record.get(key) for record in records],
        )
        if dict in (types := set(map(type, values))):
            yield from _json_columns([v if type(v) is dict else {} for v in values], f"{name}.")
            values = [None if type(value) is dict else value for value in values]
        if types != {dict} and types != {dict, type(None)}:
            yield name, column_of(values)


def column_of(values: list[Any]) -> pa.Array:
    """Python values as one column; as text, which is typed later, if their types differ."""
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError, UnicodeError, TypeError:
        texts = (
            v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False, default=_listed)
            for v in values
        )
        return pa.array(
            [text and text.encode(errors="backslashreplace") for text in texts], "string"
        )


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _by_name(columns: Iterator[tuple[str, pa.Array]], path: Path) -> dict[str, pa.Array]:
    pairs = list(columns)
    _require_distinct([name for name, _ in pairs], str(path))
    return dict(pairs)


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} can't be read as Parquet: {error}") from error


def _parquet_batches(path: Path) -> Iterator[Batch]:
    with open_parquet(path) as file:
        sample = next(file.iter_batches(16, use_threads=False), None)
        if sample is None:
            return
        size = min(BATCH_ROWS, 1 + BATCH_BYTES * len(sample) // (1 + sample.nbytes))
        first = 1
        for batch in file.iter_batches(size, use_threads=False):
            columns = _flat_columns(batch.schema.names, batch.columns, "")
            yield _by_name(columns, path), np.arange(first, first + len(batch))
            first += len(batch)


def _flat_columns(
    names: list[str], columns: list[pa.Array], prefix: str
) -> Iterator[tuple[str, pa.Array]]:
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type):
            members = [member.name for member in column.type]
            yield from _flat_columns(members, column.flatten(), f"{prefix}{name}.")
        elif pa.types.is_dictionary(column.type):
            yield prefix + name.strip(), column.dictionary_decode()
        else:
            yield prefix + name.strip(), column
