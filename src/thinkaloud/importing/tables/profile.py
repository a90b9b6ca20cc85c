"""What a column holds, gathered one batch at a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from thinkaloud.core.errors import UserError
from thinkaloud.importing.tables.cells import Cells
from thinkaloud.importing.tables.table import RowBatch, SpooledTable

MOST_CATEGORIES = 4096
WIDEST_VECTOR = 64  # beyond it, the entries of an array share one list of categories

# Meant as a number, but with thousands marks, a currency, a unit or an accountant's sign.
_NEARLY_A_NUMBER = (
    r"^[-+(<>~\p{Sc}\x{2212}]*\s*\p{Nd}[\p{Nd}.,'\x{FF0E}\x{2019}\p{Zs}]*"
    r"([)%\-\p{Sc}]|\p{Zs}\S{1,3})?$"
)
_ERROR = r"^([-?]|-?inf|-?Infinity|#.*!)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


class ColumnProfile:
    def __init__(self, table: SpooledTable, column: str) -> None:
        self.table, self.column = table, column
        self.shape: tuple[int, ...] | None = None  # until a cell has been seen
        self.empty = self.entries = 0  # an entry is a cell that isn't empty, or one of an array's
        self.counts: Counter[str] = Counter()  # of the entries of each sort
        self.firsts: dict[str, str] = {}  # the place and text of the first of each sort
        self.distinct: list[set[str]] | None = []  # None if there are too many
        self.sample = ""
        self.boolean = self.whole = True
        self.decimal = False  # some number was written or typed as a fraction, even as 1.0
        self.dtypes: set[str] = set()
        # Along the last axis. The median is of the first readings.
        self.low = self.high = self.median = np.array([np.nan])

    @property
    def is_numeric(self) -> bool:
        return self.counts["number"] == self.entries

    @property
    def is_readings(self) -> bool:
        """Whether it holds numbers, of which some may be missing."""
        return bool(self.counts["number"]) and not self.counts["other"]

    @property
    def first_non_number(self) -> str:
        return self.firsts.get("other") or self.firsts["missing"]

    def is_counts(self, largest: int) -> bool:
        return self.whole and self.low.min() >= 0 and self.high.max() <= largest

    def refusal(self, reason: str) -> UserError:
        return UserError(f"{self.table.name}, column {self.column}: {reason}")

    def add(self, batch: RowBatch) -> None:
        cells = Cells.of(batch, self.column)
        arrays = self.shape or (self.shape is None and cells.holds_arrays())
        cells = cells.where(~cells.missing() if arrays else cells.filled())
        self.empty += len(batch.numbers) - len(cells.rows)
        if not len(cells.rows):
            return
        cells = cells.entries(self.shape if arrays else ())
        if not (cells.is_text or pa.types.is_primitive(cells.array.type)):
            reason = f"{cells.array.type} can't be read. Leave it out with --drop {self.column}."
            raise self.refusal(reason)
        self.shape, values = cells.shape, cells.numbers()
        self._count(cells, np.isfinite(values))
        if self.is_readings:
            self._measure(cells, values)
        self._list(cells)

    def _count(self, cells: Cells, finite: np.ndarray) -> None:
        missing = cells.missing() if not finite.all() else ~finite
        other = ~finite & ~missing
        commas = cells.matching(",", finite & ("decimal comma" not in self.firsts))
        sorts = {
            "number": finite,
            "missing": missing,
            "other": other,
            "error": cells.matching(_ERROR, other),
            "nearly a number": cells.matching(_NEARLY_A_NUMBER, other),
            "point": cells.matching(".", finite & ("point" not in self.firsts)),
            "comma": commas,
            "decimal comma": commas & ~cells.matching(_THOUSANDS, commas),
        }
        for sort, found in sorts.items():
            self.counts[sort] += int(np.count_nonzero(found))
            if sort not in self.firsts and found.any():
                self.firsts[sort] = cells.locate(found)
        self.entries += len(finite)
        if self.boolean and cells.array.type != pa.bool_():
            self.boolean = bool(cells.matching("(?i)^(true|false)$", finite).all())
        if cells.is_text:
            self.sample = self.sample or cells.array[0].as_py()

    def _measure(self, cells: Cells, values: np.ndarray) -> None:
        self.dtypes.add(values.dtype.name)
        self.whole = self.whole and (values.dtype.kind != "f" or not (values % 1 > 0).any())
        marked = "point" in self.firsts or "comma" in self.firsts
        self.decimal |= marked or pa.types.is_floating(cells.array.type) or not self.whole
        channels = cells.shape[-1] if len(cells.shape) not in (0, 2) else 1
        # NumPy reduces a long axis far faster when it is the last.
        by_channel = np.ascontiguousarray(values.reshape(-1, channels).T)
        self.low = np.fmin(self.low, np.fmin.reduce(by_channel, 1))
        self.high = np.fmax(self.high, np.fmax.reduce(by_channel, 1))
        if np.isnan(self.median).any():
            entries = by_channel if len(cells.shape) < 2 else [values]
            read = [each[np.isfinite(each)][:1000] for each in entries]
            self.median = np.array([np.median(each) if len(each) else np.nan for each in read])

    def _list(self, cells: Cells) -> None:
        if self.distinct is None or (len(cells.shape) > 1 and self.is_readings):
            self.distinct = None
            return
        count = cells.shape[0] if len(cells.shape) == 1 and cells.shape[0] <= WIDEST_VECTOR else 1
        self.distinct = self.distinct or [set() for _ in range(count)]
        for at, seen in enumerate(self.distinct):
            seen.update(replace(cells, array=cells.array[at::count].unique()).map())
        if max(map(len, self.distinct)) > MOST_CATEGORIES:
            self.distinct = None


def check_decimal_marks(profiles: Iterable[ColumnProfile], decimal_comma: bool) -> None:
    """Refuse numbers in which a comma or a point could be marking thousands."""
    firsts, delimiter = dict[str, str](), None
    for profile in profiles:
        firsts, delimiter = profile.firsts | firsts, profile.table.delimiter
    point, comma = firsts.get("point"), firsts.get("comma")
    advice = "Write numbers without thousands marks"
    if point and (comma or decimal_comma):
        other = f"{comma} has a comma" if comma else "--decimal-comma is given"
        raise UserError(f"{point} has a point, but {other}. {advice}, and with one decimal mark.")
    evident = delimiter == ";" or (delimiter in ("\t", "|") and "decimal comma" in firsts)
    if comma and not (decimal_comma or evident):
        raise UserError(
            f"{comma} may or may not have a decimal comma. If it has, add --decimal-comma. "
            f"{advice}; or, if it is no number, add --kinds COLUMN=text."
        )
