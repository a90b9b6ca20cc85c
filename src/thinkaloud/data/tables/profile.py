"""What a column holds, gathered one batch at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import MISSING
from thinkaloud.data.tables.cells import (
    filled,
    holds_arrays,
    is_text,
    leaves,
    missing,
    numbers,
    texts,
    tidy,
)
from thinkaloud.data.tables.table import Rows

MOST_CATEGORIES = 4096
WIDEST_VECTOR = 64  # beyond it, the entries of an array share one list of categories

# Meant as a number, but with thousands marks, a currency, a unit or an accountant's sign.
_NEARLY_A_NUMBER = (
    r"^[-+(<>~\p{Sc}\x{2212}]*\s*\p{Nd}[\p{Nd}.,'\x{FF0E}\x{2019}\p{Zs}]*"
    r"([)%\-\p{Sc}]|\p{Zs}\S{1,3})?$"
)
_GAPS = pa.array([*MISSING, "-", "?", "inf", "-inf", "Infinity", "-Infinity"])


@dataclass
class Profile:
    column: str
    shape: tuple[int, ...] | None = None  # until a cell has been seen
    empty: int = 0  # cells
    entries: int = 0  # one for each cell that isn't empty, or each entry of an array
    numeric: int = 0
    missing: int = 0  # entries that are NaN, or a word for it
    typical: np.ndarray | None = None  # the median of the first readings, for each of a vector's
    nearly_numeric: int = 0
    gaps: int = 0  # placeholders and spreadsheets' errors
    boolean: bool = True
    whole: bool = True
    decimal: bool = False  # some number was written or typed as a fraction, even as 1.0
    dtypes: set[str] = field(default_factory=set)
    low: np.ndarray | None = None  # along the last axis
    high: np.ndarray | None = None
    distinct: list[set[str]] | None = field(default_factory=list)  # None if there are too many
    sample: str = ""
    # The first cell of each sort, as its place and its text.
    not_a_number: str | None = None
    gap: str | None = None
    point: str | None = None
    comma: str | None = None
    plain_comma: bool = False  # one of the commas can't be a thousands mark

    @property
    def is_numeric(self) -> bool:
        return self.numeric == self.entries

    @property
    def is_readings(self) -> bool:
        """Whether it holds numbers, of which some may be missing."""
        return 0 < self.numeric == self.entries - self.missing

    def add(self, rows: Rows) -> None:
        cells = tidy(rows[self.column])
        absent = missing(cells)
        if self.shape or (not absent.all() and holds_arrays(cells.filter(~absent))):
            cells = pc.if_else(absent, None, cells) if is_text(cells) else cells
        self.empty += cells.null_count
        if cells.null_count == len(cells):
            return
        if cells.null_count:
            rows, cells = rows.where(filled(cells)), cells.drop_null()
        if self.shape or (self.shape is None and holds_arrays(cells)):
            cells, self.shape = leaves(rows, self.column, self.shape)
        elif is_text(cells) or pa.types.is_primitive(cells.type):
            self.shape = ()
        else:
            reason = f"{cells.type} can't be read. Leave it out with --drop {self.column}."
            raise rows.fault(0, self.column, reason)
        values = numbers(cells)
        self._count(rows, cells, values)
        if self.is_readings and np.isfinite(values).any():
            self._measure(cells, values)
        self._list(cells)

    def _count(self, rows: Rows, cells: pa.Array, values: np.ndarray) -> None:
        def first(found: np.ndarray) -> str:
            row = int(np.argmax(found)) * len(rows) // len(cells)
            return str(rows.fault(row, self.column, rows.quote(row, self.column)))

        finite = np.isfinite(values)
        self.entries += len(cells)
        self.numeric += int(np.count_nonzero(finite))
        if not finite.all():
            absent = missing(cells)
            self.missing += int(np.count_nonzero(absent))
            if (wrong := ~finite & ~absent).any():
                self.not_a_number = self.not_a_number or first(wrong)
            self.gap = self.gap or first(~finite)
        if not is_text(cells):
            self.gaps += int(np.count_nonzero(~finite))
            self.boolean &= pa.types.is_boolean(cells.type)
            return
        self.sample = self.sample or cells[0].as_py()
        if self.boolean:
            self.boolean = set(pc.utf8_lower(cells.unique()).to_pylist()) <= {"true", "false"}
        if not finite.all():
            others = cells.filter(~finite)
            gaps = pc.or_(pc.is_in(others, _GAPS), pc.match_like(others, "#%!"))
            self.gaps += gaps.true_count
            self.nearly_numeric += pc.match_substring_regex(others, _NEARLY_A_NUMBER).true_count
        if self.point is None and (found := finite & _contain(cells, ".")).any():
            self.point = first(found)
        if not self.plain_comma and (found := finite & _contain(cells, ",")).any():
            self.comma = self.comma or first(found)
            thousands = pc.match_substring_regex(cells.filter(found), r"^[+-]?[1-9]\d{0,2},\d{3}$")
            self.plain_comma = thousands.false_count > 0

    def _measure(self, cells: pa.Array, values: np.ndarray) -> None:
        self.dtypes.add(values.dtype.name)
        self.whole = self.whole and (values.dtype.kind != "f" or not (values % 1 > 0).any())
        written = bool(self.point or self.comma) or pa.types.is_floating(cells.type)
        self.decimal |= written or not self.whole
        channels = self.shape[-1] if self.shape and len(self.shape) != 2 else 1
        # NumPy reduces a long axis far faster when it is the last.
        by_channel = np.ascontiguousarray(values.reshape(-1, channels).T)
        low, high = (each.reduce(by_channel, 1).astype(float) for each in (np.fmin, np.fmax))
        self.low = low if self.low is None else np.fmin(self.low, low)
        self.high = high if self.high is None else np.fmax(self.high, high)
        if self.typical is None or np.isnan(self.typical).any():
            entries = by_channel if len(self.shape or ()) < 2 else [values]
            read = [each[np.isfinite(each)][:1000] for each in entries]
            self.typical = np.array([np.median(each) if len(each) else np.nan for each in read])

    def _list(self, cells: pa.Array) -> None:
        shape = self.shape or ()
        if self.distinct is None or (len(shape) > 1 and self.is_readings):
            self.distinct = None
            return
        count = shape[0] if len(shape) == 1 and shape[0] <= WIDEST_VECTOR else 1
        self.distinct = self.distinct or [set() for _ in range(count)]
        for at, seen in enumerate(self.distinct):
            seen.update(texts(cells[at::count].unique()).array().tolist())
            if len(seen) > MOST_CATEGORIES:
                self.distinct = None
                return


def _contain(cells: pa.Array, mark: str) -> np.ndarray:
    return pc.match_substring(cells, mark).fill_null(False).to_numpy(zero_copy_only=False)


def check_decimal_marks(
    profiles: Iterable[Profile], delimiter: str | None, decimal_comma: bool
) -> None:
    """Refuse numbers in which a comma or a point could be marking thousands."""
    numeric = list(profiles)
    point = next((each.point for each in numeric if each.point), None)
    comma = next((each.comma for each in numeric if each.comma), None)
    advice = "Write numbers without thousands marks"
    if point and (comma or decimal_comma):
        other = f"{comma} has a comma" if comma else "--decimal-comma is given"
        raise UserError(f"{point} has a point, but {other}. {advice}, and with one decimal mark.")
    evident = delimiter in ("\t", "|") and any(each.plain_comma for each in numeric)
    if comma and not (decimal_comma or delimiter == ";" or evident):
        raise UserError(
            f"{comma} may or may not have a decimal comma. If it has, add --decimal-comma. "
            f"{advice}; or, if it is no number, add --kinds COLUMN=text."
        )
