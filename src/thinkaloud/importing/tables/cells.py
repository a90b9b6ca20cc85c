"""Reading a column's cells as numbers, text, arrays or times, however the source typed them."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import MISSING
from thinkaloud.importing.tables.table import RowBatch

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_ARRAY = re.compile(
    r'(?s)\[[\[\s]*([-+.\d"\]]|true|false|np\.|(nan|NaN|null|None)\b).*\]|\[\]'
    r"|\(\s*[-.\d][^a-df-z]*,[^a-df-z]*\)"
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
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType


@dataclass(frozen=True)
class Cells:
    """Some of a batch's cells in one column, or the entries of their arrays in one run."""

    batch: RowBatch
    column: str
    rows: np.ndarray  # in the batch
    array: pa.Array
    shape: tuple[int, ...] = ()  # of a cell, where the array holds entries
    verbatim: bool = False  # text isn't trimmed or respelled

    @classmethod
    def of(cls, batch: RowBatch, column: str, verbatim: bool = False) -> Cells:
        array = batch[column] if verbatim and _is_text(batch[column]) else _tidy(batch[column])
        return cls(batch, column, np.arange(len(array)), array, (), verbatim)

    @property
    def is_text(self) -> bool:
        return _is_text(self.array)

    def where(self, keep: np.ndarray) -> Cells:
        return (
            self
            if keep.all()
            else replace(self, rows=self.rows[keep], array=self.array.filter(keep))
        )

    def locate(self, found: np.ndarray, quoted: bool = True) -> str:
        """For a message, the place and the text of the first cell in which something is found."""
        batch, row = self.batch, self.rows[np.argmax(found) * len(self.rows) // len(found)]
        keys = {role: batch[column][row].as_py() for role, column in batch.table.keys.items()}
        place = batch.table.place(batch.numbers[row], self.column, **keys)
        value = batch[self.column][row].as_py()
        text = "an empty cell" if value in (None, "") else repr(value)
        return f"{place}: {text if len(text) <= 60 else text[:57] + '...'}" if quoted else place

    def refuse(self, wrong: np.ndarray, reason: str) -> None:
        if wrong.any():
            raise UserError(f"{self.locate(wrong)} {reason}")

    def filled(self) -> np.ndarray:
        return _mask(self.array.is_valid())

    def missing(self) -> np.ndarray:
        """Which are empty, NaN or a word for it."""
        if self.is_text:
            return _mask(pc.is_in(self.array, pa.array([None, *MISSING], self.array.type)))
        return _mask(self.array.is_null(nan_is_null=True))

    def matching(self, pattern: str, among: np.ndarray) -> np.ndarray:
        """Which hold a character, or match a longer regular expression."""
        if not (self.is_text and among.any()):
            return np.zeros_like(among)
        if len(pattern) == 1:
            return among & _mask(pc.match_substring(self.array, pattern).fill_null(False))
        encoded = self.array.dictionary_encode()
        found = pc.match_substring_regex(encoded.dictionary, pattern).take(encoded.indices)
        return among & _mask(found.fill_null(False))

    def numbers(self) -> np.ndarray:
        """With NaN for each that isn't one. A comma is a decimal mark."""
        array = self.array.cast(pa.uint8()) if self.array.type == pa.bool_() else self.array
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return array.to_numpy(zero_copy_only=False)
        return _parse_numbers(array) if self.is_text else np.full(len(array), np.nan)

    def seconds(self) -> np.ndarray:
        """Numbers, clock times such as 1:02.5, or ISO 8601 moments; and NaN for anything else."""
        values = np.array(self.numbers(), float)
        if self.is_text and (unread := np.isnan(values) & self.filled()).any():
            values[unread] = self.where(unread).map(_clock_seconds, float)
        return values

    def times(self, required: bool = False) -> np.ndarray:
        """Steps or seconds, with NaN for a missing one unless it is `required`."""
        values = self.seconds()
        self.refuse(~np.isfinite(values) & (~self.missing() | required), "isn't a step or a time.")
        return values

    def map(self, convert: Callable[[str], Any] = str, dtype: type = object) -> np.ndarray:
        """A function of each cell's text, called once for each distinct one. It may refuse."""
        array = self.array
        if pa.types.is_nested(array.type):
            array = _dumped(array.to_pylist())
        encoded = array.dictionary_encode(null_encoding="encode")
        indices, values = encoded.indices.to_numpy(), []
        try:
            for text in encoded.dictionary.cast(pa.large_string()).fill_null("").to_pylist():
                values.append(
                    convert(text if self.verbatim or text.isascii() else one_spelling(text))
                )
        except (UserError, pa.ArrowInvalid) as error:  # bytes may be no text
            raise UserError(f"{self.locate(indices == len(values), False)}: {error}") from error
        return np.array(values, dtype)[indices]

    def holds_arrays(self) -> bool:
        first = self.array[np.argmin(self.missing())].as_py() if self.is_text else None
        return isinstance(self.array.type, _LISTS) or bool(first and _ARRAY.fullmatch(first))

    def entries(self, shape: tuple[int, ...] | None) -> Cells:
        """The entries of arrays that must all have this shape, or else that of the first."""
        if shape == () or not len(self.array):
            return self
        reason = (
            "isn't a whole array of the same shape as the others. To read the column as text, add "
            f"--kinds {self.column}=text."
        )
        array, found = self.array, list[int]()
        if self.is_text:
            parsed = list(map(_parse_array, array.to_pylist()))
            self.refuse(np.array([each is None for each in parsed]), reason)
            if _is_text(array := column_of(parsed)):  # entries of several types or depths
                array = column_of(_entries_as_text(parsed))
        while isinstance(array.type, _LISTS) and (shape is None or len(found) < len(shape)):
            lengths = pc.list_value_length(array).fill_null(0).to_numpy()
            found.append(int(lengths[0]) if shape is None else shape[len(found)])
            self.refuse((lengths != found[-1]) | (lengths == 0), reason)
            array = array.flatten()
        too_shallow = len(found) < (len(shape) if shape else 1)
        self.refuse(np.array([too_shallow or pa.types.is_nested(array.type)]), reason)
        return replace(self, array=_tidy(array), shape=tuple(found))


def column_of(values: list[Any]) -> pa.Array:
    """Python values as one column; as text, which is typed later, if their types differ."""
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError, UnicodeError, TypeError:
        return _dumped(values)


def _dumped(values: list[Any]) -> pa.Array:
    def listed(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    dump = json.JSONEncoder(ensure_ascii=False, default=listed).encode
    texts = (value if isinstance(value, str | None) else dump(value) for value in values)
    return pa.array([text and text.encode(errors="backslashreplace") for text in texts], "string")


def nested(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """An array's rows as cells. With `present`, it holds only the rows of the cells not null."""
    flat = values.ravel()
    cells = column_of(flat.tolist()) if values.dtype.kind in "OU" else pa.array(flat)
    for size in reversed(values.shape[1:]):
        cells = pa.FixedSizeListArray.from_arrays(cells, size)
    if present is None or present.all():
        return cells
    return cells.take(pa.array(np.cumsum(present) - 1, mask=~present))


def episode_ids(cells: Cells) -> np.ndarray:
    def read(text: str) -> str:
        if not text:
            raise UserError("it is empty. Every row must name its episode.")
        return text if cells.verbatim else episode_id(text)

    return cells.map(read)


def episode_id(text: str) -> str:
    """Spreadsheets and pandas turn 12 into 12.0, and it is the same episode."""
    whole, mark, fraction = text.replace(",", ".").partition(".")
    return whole if mark and whole.isdecimal() and not fraction.strip("0") else text


def one_spelling(text: str) -> str:
    """Text that looks the same is the same, whichever system or web page it came from."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _is_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), pa.large_string())


def _tidy(array: pa.Array) -> pa.Array:
    """Cells as numbers, lists or trimmed text, and null where they are empty."""
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        values = array.storage.flatten().to_numpy(zero_copy_only=False).reshape(-1, *kind.shape)
        axes = np.add(kind.permutation or range(len(kind.shape)), 1)
        return nested(values.transpose(0, *axes), _mask(array.storage.is_valid()))
    if isinstance(array, pa.ExtensionArray):
        return _tidy(array.storage)
    if pa.types.is_dictionary(kind):
        return _tidy(array.dictionary_decode())
    if pa.types.is_decimal(kind) or kind == pa.float16():
        return array.cast(pa.float32() if kind == pa.float16() else pa.float64(), safe=False)
    if pa.types.is_duration(kind):
        seconds = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return pa.array(seconds, from_pandas=True)
    if pa.types.is_temporal(kind) or kind in (pa.string_view(), pa.null()):
        array = array.cast(pa.string())
    if not _is_text(array):
        return array
    array = pc.utf8_trim_whitespace(array)
    empty = pc.equal(pc.binary_length(array), 0)
    return pc.if_else(empty, None, array) if pc.any(empty).as_py() else array


def _parse_numbers(texts: pa.Array) -> np.ndarray:
    with suppress(pa.ArrowInvalid):
        texts[:16].cast(pa.float64())  # a cast that fails is slow, so try a few first
        values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if (np.abs(values) >= 2**53).any() and not texts.null_count:
            for exact in (pa.int64(), pa.uint64()):
                with suppress(pa.ArrowInvalid):
                    return texts.cast(exact).to_numpy()
        return values
    if pc.any(pc.match_substring(texts, ",")).as_py():
        return _parse_numbers(pc.replace_substring(texts, ",", "."))
    encoded = texts.dictionary_encode()
    distinct = pc.utf8_lower(encoded.dictionary)
    for spelled, meant in (("\N{MINUS SIGN}", "-"), ("^true$", "1"), ("^false$", "0")):
        distinct = pc.replace_substring_regex(distinct, spelled, meant)
    distinct = pc.if_else(pc.match_substring_regex(distinct, _NUMBER), distinct, None)
    return distinct.cast(pa.float64()).take(encoded.indices).to_numpy(zero_copy_only=False)


def _clock_seconds(text: str) -> float:
    if match := _CLOCK.fullmatch(text):
        return int(match[1] or 0) * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return math.nan


def _entries_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_entries_as_text, value))
    return value if isinstance(value, str | None) else json.dumps(value)


def _parse_array(text: str | None) -> list[Any] | None:
    for rewrites in ((), _TO_JSON):
        for pattern, replacement in rewrites:
            text = pattern.sub(replacement, text or "")
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text or ""), list):
                return value
    return None
