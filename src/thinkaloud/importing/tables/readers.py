"""CSV, TSV, JSON Lines and Parquet files as batches of columns."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, product
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.core.tool_calls import canonical
from thinkaloud.importing.tables.cells import column_of
from thinkaloud.importing.tables.table import (
    BATCH_BYTES,
    BATCH_ROWS,
    FILE_ROWS,
    RawBatch,
    SpooledTable,
)

SUFFIXES = {
    "csv": (".csv", ".txt"),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
}
LONGEST_CELL = 1 << 25  # characters; enough for a large picture
HEADER_SEARCH_LINES = 100

FORMULA = r"'*(?:[ \n]*[=+\-@]|[\t\r])"
"""How text starts that a spreadsheet would run. In CSV it has one more apostrophe before it."""


def format_of(path: Path) -> str:
    for name, suffixes in SUFFIXES.items():
        if path.suffix.lower() in suffixes:
            return name
    raise UserError(f"{path} must end in .csv, .tsv, .jsonl or .parquet: save it as one of them.")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is only a Git LFS pointer. Fetch the file with `git lfs pull`.")


def read_table(
    path: Path, encoding: str, is_heading: Callable[[str], object], scratch: IO[bytes]
) -> SpooledTable:
    """`is_heading` knows some of the columns' names, by which a header is told from a title."""
    require_file(path)
    return read_tables(path, [path], encoding, is_heading, scratch, lambda _, batch: batch)


def read_tables(
    name: Path,
    paths: list[Path],
    encoding: str,
    is_heading: Callable[[str], object],
    scratch: IO[bytes],
    adapt: Callable[[Path, RawBatch], RawBatch],
) -> SpooledTable:
    """Files of one format, end to end, with each batch as `adapt` makes it."""
    files: list[tuple[str, set[str]]] = []
    delimiters = set[str]()

    def batches() -> Generator[RawBatch]:
        for at, path in enumerate(paths):
            files.append((str(path), names := set[str]()))
            for batch in _batches(path, encoding, is_heading, delimiters):
                if len(batch[1]):
                    columns, numbers = adapt(path, batch)
                    names.update(columns)
                    yield columns, at * FILE_ROWS + numbers

    unit = "row" if all(format_of(path) == "parquet" for path in paths) else "line"
    with closing(batches()) as stream:
        table = SpooledTable(str(name), stream, scratch, unit)
    table.files, table.delimiter = files, delimiters.pop() if len(delimiters) == 1 else None
    return table


def _batches(
    path: Path, encoding: str, is_heading: Callable[[str], object], delimiters: set[str]
) -> Iterator[RawBatch]:
    """A file's rows. Its delimiter, if it has one, is added to `delimiters`."""
    require_file(path)
    if format_of(path) == "parquet":
        yield from _parquet_batches(path)
        return
    with open_text(path, encoding) as file, ExitStack() as stack:
        if format_of(path) == "jsonl":
            yield from _json_batches(file)
            return
        stack.callback(csv.field_size_limit, csv.field_size_limit(LONGEST_CELL))
        head = file.readlines(BATCH_BYTES // 16)
        if not "".join(head).strip():
            raise UserError(f"{path} is empty.")
        skipped, delimiter = _find_header(head, is_heading)
        delimiters.add(delimiter)
        yield from _csv_batches(file, head, skipped, delimiter)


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


def _find_header(head: list[str], is_heading: Callable[[str], object]) -> tuple[int, str]:
    """The line, and the delimiter, that give the most known names, and then the most names."""

    def score(choice: tuple[int, str]) -> tuple[int, int]:
        line, delimiter = head[choice[0]][:LONGEST_CELL], choice[1]
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        names = [cell.strip() for cell in cells if cell.strip()]
        return sum(bool(is_heading(name)) for name in names if len(name) < 200), len(names)

    return max(product(range(min(len(head), HEADER_SEARCH_LINES)), ",;\t|"), key=score)


def _csv_batches(file: TextIO, head: list[str], skipped: int, delimiter: str) -> Iterator[RawBatch]:
    def batch() -> RawBatch:
        columns = (_unescaped(cells[at::width]) for at in range(width))
        names = (name or f"Unnamed: {at}" for at, name in enumerate(headings))
        place = f"{file.name}, line {skipped + 1}"
        return _by_name(zip(names, columns, strict=True), place), np.array(lines, np.int64)

    text = chain(head[skipped:], file)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells, lines, batch_start = list[str](), list[int](), 0
    header = next(csv.reader([next(text)], delimiter=delimiter, skipinitialspace=True))
    headings = _unescaped([cell.strip() for cell in header]).to_pylist()
    width, next_line = len(header), skipped + 2
    try:
        for row in reader:
            line, next_line = next_line, skipped + reader.line_num + 2
            if len(row) != width or row[0] == header[0] or not row[0].strip():
                # Files that were joined end to end repeat the header.
                if row == header or not "".join(row).strip():
                    continue
                row = _fitted(row, headings, f"{file.name}, line {line}")
            cells += row
            lines.append(line)
            if len(lines) % 32 == 0 and (
                len(lines) >= BATCH_ROWS or file.buffer.tell() - batch_start > BATCH_BYTES
            ):
                yield batch()
                cells, lines, batch_start = [], [], file.buffer.tell()
    except csv.Error as error:
        raise UserError(
            f"{file.name}, line {next_line}: a quotation mark is out of place or never closed "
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


def _unescaped(texts: list[str]) -> pa.Array:
    cells = pa.array(texts, pa.string())
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1", max_replacements=1)


def _by_name(columns: Iterable[tuple[str, pa.Array]], place: object) -> dict[str, pa.Array]:
    pairs = list(columns)
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise UserError(f"{place}: two columns are called {name!r}.")
    return dict(pairs)


def _json_batches(file: TextIO) -> Iterator[RawBatch]:
    first = 1
    while texts := file.readlines(BATCH_BYTES // 4):
        lines = [line for line, text in enumerate(texts, first) if not text.isspace()]
        records = [_json_record(texts[line - first], file.name, line) for line in lines]
        first += len(texts)
        yield _by_name(_json_columns(records, ""), file.name), np.array(lines, np.int64)


def _json_record(text: str, path: str, line: int) -> dict[str, Any]:
    try:
        if isinstance(record := json.loads(text), dict):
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
        name = prefix + (key.strip() or "Unnamed: 0")
        values = [record.get(key) for record in records]
        if dict in map(type, values):
            values = [canonical(v) if type(v) is dict else v for v in values]
        if dict in (types := set(map(type, values))):
            yield from _json_columns([v if type(v) is dict else {} for v in values], f"{name}.")
            values = [None if type(value) is dict else value for value in values]
        if types - {type(None)} != {dict}:
            yield name, column_of(values)


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} can't be read as Parquet: {error}") from error


def _parquet_batches(path: Path) -> Iterator[RawBatch]:
    with open_parquet(path) as file:
        sample = next(file.iter_batches(16, use_threads=False), pa.table({}))
        size = min(BATCH_ROWS, 1 + BATCH_BYTES * len(sample) // (1 + sample.nbytes))
        first = 1
        for batch in file.iter_batches(size, use_threads=False):
            table = pa.table(batch)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            arrays = (column.combine_chunks() for column in table.columns)
            columns = zip(map(str.strip, table.column_names), arrays, strict=True)
            yield _by_name(columns, path), np.arange(first, first + len(batch))
            first += len(batch)
