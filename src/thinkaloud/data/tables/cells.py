"""Reading a column's cells as numbers, text, arrays or times, however the source typed them."""

import json
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinkaloud.core.spaces import MISSING
from thinkaloud.data.tables.readers import column_of
from thinkaloud.data.tables.table import Rows

LONGEST_TEXT = 100_000

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_ARRAY = re.compile(
    r'(?s)\[[\[\s]*([-+.\d"\]]|true|false|np\.|(nan|NaN|null|None)\b).*\]|\[\]|\(\s*[-.\d][^a-df-z]*,[^a-df-z]*\)'
)
# From arrays and tuples as NumPy and Python print them, to JSON.
_TO_JSON = (
    (re.compile(r"np\.\w+\(([^()]*)\)"), r"\1"),
    (re.compile(r"\b(nan|None)\b"), "NaN"),
    (re.compile(r"(?<=[\d.\]N])\s+(?=[-.\d\[N])"), ","),
    (re.compile(r"(?<=\d)\.(?!\d)"), ".0"),
    (re.compile(r"\("), "["),
    (re.compile(r",?\s*\)"), "]"),
)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def is_list(cells: pa.Array) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def tidy(cells: pa.Array) -> pa.Array:
    """Cells as numbers, lists or trimmed text, and null where they are empty."""
    kind = cells.type
    if isinstance(cells, pa.ExtensionArray):
        return _tensors(cells) if isinstance(kind, pa.FixedShapeTensorType) else tidy(cells.storage)
    if pa.types.is_decimal(kind):
        return cells.cast(pa.float64(), safe=False)
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if pa.types.is_temporal(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.string())
    if not is_text(cells):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells


def _tensors(cells: pa.ExtensionArray) -> pa.Array:
    flat = cells.storage.flatten().to_numpy(zero_copy_only=False)
    order = cells.type.permutation or range(len(cells.type.shape))
    values = flat.reshape(-1, *cells.type.shape).transpose(0, *(axis + 1 for axis in order))
    return nested(values, filled(cells.storage))


def nested(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """An array's rows as cells. With `present`, it holds only the rows of the cells not null."""
    cells = (
        column_of(values.ravel().tolist())
        if values.dtype.kind in "OU"
        else pa.array(values.ravel())
    )
    for size in reversed(values.shape[1:]):
        cells = pa.FixedSizeListArray.from_arrays(cells, size)
    if present is None or present.all():
        return cells
    return cells.take(pa.array(np.cumsum(present) - 1, mask=~present))


def filled(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def missing(cells: pa.Array) -> np.ndarray:
    """Which tidy cells are empty, NaN or a word for it."""
    absent = pc.is_null(cells, nan_is_null=True)
    if is_text(cells):
        absent = pc.or_(absent, pc.is_in(cells, pa.array(MISSING, cells.type)))
    return absent.to_numpy(zero_copy_only=False)


def numbers(cells: pa.Array) -> np.ndarray:
    """Tidy cells as numbers, with NaN for each that isn't one. A comma is a decimal mark."""
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.uint8())
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.to_numpy(zero_copy_only=False)
    if not is_text(cells):
        return np.full(len(cells), np.nan)
    if (values := _cast(cells)) is not None:
        return values
    cells = pc.replace_substring(cells, ",", ".")
    if (values := _cast(cells)) is not None:
        return values
    encoded = cells.dictionary_encode()
    distinct = pc.utf8_lower(encoded.dictionary)
    for spelled, meant in (("\N{MINUS SIGN}", "-"), ("^true$", "1"), ("^false$", "0")):
        distinct = pc.replace_substring_regex(distinct, spelled, meant)
    distinct = pc.if_else(pc.match_substring_regex(distinct, _NUMBER), distinct, None)
    return distinct.cast(pa.float64()).take(encoded.indices).to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(pa.float64())  # a cast that fails is slow, so try a few first
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if (np.abs(values) >= 2**53).any() and not cells.null_count:
            for exact in (pa.int64(), pa.uint64()):
                with suppress(pa.ArrowInvalid):
                    return cells.cast(exact).to_numpy()
        return values
    return None


class Texts(NamedTuple):
    distinct: list[str]  # ends with "", which stands for an empty cell
    indices: np.ndarray

    def array(self, distinct: list[Any] | None = None) -> np.ndarray:
        """Each cell's text, or what stands for it in `distinct`."""
        return np.array(distinct or self.distinct, object)[self.indices]


def texts(cells: pa.Array, verbatim: bool = False) -> Texts:
    """Cells as text: trimmed and in one spelling, unless `verbatim`."""
    if not (verbatim and is_text(cells)):
        cells = tidy(cells)
    if pa.types.is_nested(cells.type):
        dumps = (json.dumps(each, ensure_ascii=False, default=str) for each in cells.to_pylist())
        cells = pa.array([None if text == "null" else text for text in dumps], pa.string())
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary.cast(pa.large_string()).to_pylist()
    if not verbatim:
        distinct = list(map(one_spelling, distinct))
    return Texts([*distinct, ""], encoded.indices.fill_null(len(distinct)).to_numpy())


def one_spelling(text: str) -> str:
    """Text that looks the same is the same, whichever system or web page it came from."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def limited_texts(rows: Rows, column: str, verbatim: bool) -> Texts:
    found = texts(rows[column], verbatim)
    for at, text in enumerate(found.distinct):
        if len(text) > LONGEST_TEXT:
            reason = f"it has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}."
            raise rows.fault(np.argmax(found.indices == at), column, reason)
    return found


def seconds(cells: pa.Array) -> np.ndarray:
    """Tidy cells as seconds: numbers, clock times such as 1:02.5, or ISO 8601 moments; else NaN."""
    values = np.array(numbers(cells), float)
    if is_text(cells) and (unread := np.isnan(values) & filled(cells)).any():
        found = texts(cells.filter(unread))
        values[unread] = np.array([clock_seconds(text) for text in found.distinct])[found.indices]
    return values


def moments(rows: Rows, column: str, required: bool) -> np.ndarray:
    """A column of steps or times, with NaN for an empty cell unless one is `required`."""
    cells = tidy(rows[column])
    values = seconds(cells)
    if (unread := ~np.isfinite(values) & (filled(cells) | required)).any():
        row = np.argmax(unread)
        raise rows.fault(row, column, f"{rows.quote(row, column)} isn't a step or a time.")
    return values


def clock_seconds(text: str) -> float:
    if match := _CLOCK.fullmatch(text):
        return int(match[1] or 0) * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan


def holds_arrays(cells: pa.Array) -> bool:
    """Whether the first of some tidy cells, none of them empty, is an array."""
    return is_list(cells) or (is_text(cells) and bool(_ARRAY.fullmatch(cells[0].as_py())))


def leaves(
    rows: Rows, column: str, shape: tuple[int, ...] | None = None
) -> tuple[pa.Array, tuple[int, ...]]:
    """The entries of a column of arrays, tidy and in one run, and the shape that all must have."""
    cells = tidy(rows[column])
    if is_text(cells):
        parsed = [_parse_array(text, rows, at, column) for at, text in enumerate(cells.to_pylist())]
        cells = column_of(parsed)
        if not is_list(cells):  # entries of several types, or nested to several depths
            cells = column_of([_as_text(each) for each in parsed])
    found: list[int] = []
    while is_list(cells) and (shape is None or len(found) < len(shape)):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        found.append(int(lengths[0]) if shape is None else shape[len(found)])
        if (wrong := (lengths != found[-1]) | (lengths == 0)).any():
            raise _misshapen(rows, int(np.argmax(wrong)) * len(rows) // len(lengths), column)
        cells = cells.flatten()
    if not found or pa.types.is_nested(cells.type) or len(found) < len(shape or ()):
        raise _misshapen(rows, 0, column)
    return tidy(cells), tuple(found)


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return value if isinstance(value, str | None) else json.dumps(value)


def _parse_array(text: str | None, rows: Rows, row: int, column: str) -> list[Any]:
    for rewrites in ((), _TO_JSON):
        for pattern, replacement in rewrites:
            text = pattern.sub(replacement, text or "")
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text or ""), list):
                return value
    raise _misshapen(rows, row, column)


def _misshapen(rows: Rows, row: int, column: str) -> Exception:
    return rows.fault(
        row,
        column,
        f"{rows.quote(row, column)} isn't a whole array of the same shape as the others. To read "
        f"the column as text, add --kinds {column}=text.",
    )
