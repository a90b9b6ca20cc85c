"""From what a table's columns hold, to the fields of its spaces."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.images import BYTES, is_frame, is_grid, pixel_range
from thinkaloud.core.names import plain
from thinkaloud.core.spaces import MISSING, Field, Kind
from thinkaloud.data.tables.cells import texts
from thinkaloud.data.tables.profile import MOST_CATEGORIES, Profile
from thinkaloud.data.tables.roles import Roles
from thinkaloud.data.tables.table import Table

MOST_WORDS = 64  # a column with more distinct words is text
LONGEST_WORD = 24  # bytes, so that a sentence in a script without spaces isn't taken for a word
MOST_ACTIONS = 256  # whole numbers with more distinct values are a continuous action

_ELEMENT = re.compile(r"(.+)\[(\d+)\]")
_NUMBERED = re.compile(r"(.*?)(\d+)\]?")
_PICTURE_FILE = re.compile(r"\S.*\.(png|jpe?g|bmp|gif|tiff?|webp|npy)", re.IGNORECASE)


@dataclass(frozen=True)
class Binding:
    """A field, and the one column that holds it or the column of each of its elements."""

    field: Field
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Inference:
    table: Table
    roles: Roles
    profiles: Mapping[str, Profile]

    def observations(self, columns: Sequence[str]) -> list[Binding]:
        """A field for each column, except that `x[0]`, `x[1]`, ... make one vector."""
        names = self.roles.names
        families: dict[str, list[str]] = {}
        for column in self._in_order(columns):
            match = _ELEMENT.fullmatch(names[column])
            families.setdefault(f"{match[1]}[]" if match else names[column], []).append(column)
        bindings = []
        for family, members in families.items():
            fields = [self._field(column, False) for column in members]
            vector = self._vector(family.removesuffix("[]"), fields, members)
            if vector is not None and vector.element_names == [names[each] for each in members]:
                renamed = vector.element_names != members
                bindings.append(
                    Binding(replace(vector, columns=(*members,) * renamed), (*members,))
                )
            else:
                bindings += [Binding(f, (c,)) for f, c in zip(fields, members, strict=True)]
        alone = [each.field.name for each in bindings] == ["observation"]
        return [
            replace(each, field=replace(each.field, path=() if alone else (each.field.name,)))
            for each in bindings
        ]

    def action(self) -> Binding:
        columns = tuple(self._in_order(self.roles.actions))
        fields = [self._field(column, True) for column in columns]
        names = [self.roles.names[column] for column in columns]
        if plain(names[0]) in ("action", "actions"):
            return Binding(replace(fields[0], name="action", columns=()), columns)
        if any(each.kind is Kind.NUMBER for each in fields):
            fields = [self._field(column, True, Kind.NUMBER) for column in columns]
        vector = self._vector("action", fields, columns)
        if vector is None:
            raise UserError(
                f"{self.table.source.name}: each of the action's columns ({', '.join(columns)}) "
                "must hold one value."
            )
        if list(columns) != vector.element_names:
            vector = replace(vector, parts=tuple(each.removeprefix("action.") for each in columns))
        return Binding(vector, columns)

    def _in_order(self, columns: Sequence[str]) -> list[str]:
        """In the file's order, except that numbered columns go by number: x2 before x10."""
        firsts: dict[str, int] = {}
        keys = {}
        for at, column in enumerate(columns):
            match = _NUMBERED.fullmatch(self.roles.names[column])
            keys[column] = (firsts.setdefault(match[1], at), int(match[2])) if match else (at, 0)
        return sorted(columns, key=keys.__getitem__)

    def _vector(self, name: str, fields: list[Field], columns: Sequence[str]) -> Field | None:
        kinds = {each.kind for each in fields}
        if any(each.shape for each in fields) or kinds not in ({Kind.NUMBER}, {Kind.CATEGORY}):
            return None
        labelled = any(each.labels for each in fields)
        return Field(
            name,
            fields[0].kind,
            (len(columns),),
            np.result_type(*{each.dtype for each in fields}).name,
            sizes=tuple(size for each in fields for size in each.sizes),
            labels=tuple((f.labels or [(*range(f.sizes[0]),)])[0] for f in fields if labelled),
            low=tuple(bound for each in fields for bound in each.low),
            high=tuple(bound for each in fields for bound in each.high),
        )

    def _field(self, column: str, is_action: bool, kind: Kind | None = None) -> Field:
        name, chosen = self.roles.names[column], self.roles.kinds.get(column)
        field = Field(name, Kind.TEXT, dtype="object", columns=(column,) * (name != column))
        if is_action and chosen not in (None, Kind.NUMBER, Kind.CATEGORY):
            raise self._refusal(column, f"an action is a number or a category, not {chosen}.")
        if chosen is Kind.TEXT:
            return field
        profile = self.profiles[column]
        if profile.shape is None:
            raise self._refusal(column, "it is empty.")
        kind = kind or chosen or self._guess(profile, is_action)
        if kind is Kind.TEXT:
            return field
        field = replace(field, kind=kind, shape=profile.shape)
        if kind is Kind.CATEGORY:
            return self._category(field, profile, is_action)
        readable = profile.is_numeric if is_action or kind is Kind.GRID else profile.is_readings
        if profile.low is None or profile.high is None or not readable:
            raise UserError(f"{profile.not_a_number or profile.gap} isn't a finite number.")
        if kind is Kind.NUMBER:
            field = replace(field, dtype=_number_type(profile))
            if not is_action:
                return field
            bounds = (
                np.broadcast_to(each, field.shape or 1) for each in (profile.low, profile.high)
            )
            low, high = (tuple(each.ravel().tolist()) for each in bounds)
            return replace(field, low=low, high=high)
        if kind is Kind.IMAGE:
            if len(field.shape) not in (2, 3, 4):
                raise self._refusal(column, "an image has 2 or 3 axes, or 4 if it is a stack.")
            if _is_counts(profile, 255) and not (profile.decimal or profile.empty):
                return replace(field, dtype="uint8")
            pixels = _pixel_range(profile)
            dtype = _number_type(profile) if profile.decimal else "float32"
            return replace(field, dtype=dtype, low=pixels[:1], high=pixels[1:])
        if len(field.shape) not in (2, 3) or not _is_counts(profile, MOST_CATEGORIES - 1):
            reason = f"a grid has 2 or 3 axes, and whole numbers below {MOST_CATEGORIES:,}."
            raise self._refusal(column, reason)
        sizes = tuple(int(high) + 1 for high in profile.high)
        return replace(field, dtype="uint8" if profile.high.max() < 256 else "int16", sizes=sizes)

    def _guess(self, profile: Profile, is_action: bool) -> Kind:
        column, shape = profile.column, profile.shape or ()
        count = max(map(len, profile.distinct)) if profile.distinct else math.inf
        if profile.boolean and len(shape) < 2:
            return Kind.CATEGORY
        if profile.is_numeric and is_action:
            # pandas writes whole numbers as 1.0 once their column has an empty cell.
            by_pandas = profile.empty and not shape and self.table.source.unit is not None
            by_pandas = by_pandas and "float32" not in profile.dtypes and _is_counts(profile, 255)
            counted = profile.whole and (not profile.decimal or by_pandas)
            return Kind.CATEGORY if counted and count <= MOST_ACTIONS else Kind.NUMBER
        if profile.is_readings and not is_action:
            return _kind_of_numbers(profile)
        numeric = profile.numeric + profile.nearly_numeric
        if 2 * numeric >= profile.entries - profile.gaps and (numeric or not profile.sample):
            other = "category" if is_action else "category or text"
            raise UserError(
                f"{profile.not_a_number or profile.gap} isn't a plain finite number, though the "
                "column seems to hold numbers. Correct it, or give the column's kind: "
                f"--kinds {column}={other}."
            )
        if is_action or shape:
            return Kind.CATEGORY
        if _PICTURE_FILE.fullmatch(profile.sample):
            raise self._refusal(
                column,
                f"it names files, such as {profile.sample!r}, which an import doesn't open. Put "
                f"the pixels in the table, use thinkaloud.from_arrays, or add --drop {column}.",
            )
        if count > MOST_WORDS or profile.distinct is None:
            return Kind.TEXT
        words = all(
            len(w.split()) == 1 and len(w.encode()) <= LONGEST_WORD for w in profile.distinct[0]
        )
        return Kind.CATEGORY if words else Kind.TEXT

    def _category(self, field: Field, profile: Profile, is_action: bool) -> Field:
        if profile.distinct is None:
            raise self._refusal(
                profile.column,
                f"a category has at most {MOST_CATEGORIES:,} values, and isn't a table of numbers. "
                "Give another kind with --kinds.",
            )
        labels = [self._labels(profile, seen, is_action) for seen in profile.distinct]
        labels *= math.prod(field.shape) // len(labels)
        counting = not profile.boolean and all(each == (*range(len(each)),) for each in labels)
        sizes = tuple(map(len, labels))
        return replace(field, dtype="int64", sizes=sizes, labels=() if counting else tuple(labels))

    def _labels(self, profile: Profile, seen: set[str], is_action: bool) -> tuple[Any, ...]:
        if profile.boolean:
            return (False, True)
        if profile.is_numeric:
            return tuple(sorted({number_label(text) for text in seen}))
        if profile.column not in self.roles.kinds:
            self._refuse_slips(profile.column, seen, is_action)
        return tuple(sorted(seen | {""} if profile.empty and not is_action else seen))

    def _refuse_slips(self, column: str, labels: set[str], is_action: bool) -> None:
        """`Left` beside `left` may be a slip or another symbol, and only the user knows which."""
        hint = f"Correct it, or add --kinds {column}=category to take the values as they are."
        alike: dict[str, str] = {}
        for label in sorted(labels, reverse=True):
            key = unicodedata.normalize("NFKC", label).casefold().rstrip(".") or label
            if alike.setdefault(key, label) != label:
                raise self._at(column, label, f"{label!r} is nearly {alike[key]!r}. {hint}")
            if is_action and label in MISSING and label != "None":
                raise self._at(column, label, f"{label!r} isn't an action. {hint}")

    def _at(self, column: str, text: str, reason: str) -> UserError:
        for rows in self.table:
            if (found := texts(rows[column]).array() == text).any():
                return rows.fault(np.argmax(found), column, reason)
        return self._refusal(column, reason)

    def _refusal(self, column: str, reason: str) -> UserError:
        return UserError(f"{self.table.source.name}, column {column}: {reason}")


def number_label(text: str) -> Any:
    """A number that names a category, as a whole number if it is one; or else the text."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return {"true": 1, "false": 0}.get(text.lower(), text)
    if not (value.is_integer() and abs(value) < 2**63):
        return value
    return int(text) if text.isdecimal() else int(value)


def _number_type(profile: Profile) -> str:
    """Floating point, so that 1.5 fits where only whole numbers were seen, unless that rounds."""
    if profile.dtypes == {"float32"}:
        return "float32"
    if not (profile.decimal or profile.missing) and _magnitude(profile) >= 2**53:
        return next((each for each in ("uint64", "int64") if each in profile.dtypes), "float64")
    return "float64"


def _magnitude(profile: Profile) -> float:
    assert profile.low is not None and profile.high is not None
    return max(-profile.low.min(), profile.high.max())


def _is_counts(profile: Profile, largest: int) -> bool:
    assert profile.low is not None and profile.high is not None
    return profile.whole and profile.low.min() >= 0 and profile.high.max() <= largest


def _pixel_range(profile: Profile) -> tuple[float, float]:
    assert profile.low is not None and profile.high is not None
    return pixel_range(np.nanmin(profile.low), np.nanmax(profile.high), profile.whole)


def _kind_of_numbers(profile: Profile) -> Kind:
    assert profile.high is not None
    shape = profile.shape or ()
    if len(shape) > 1 and not profile.decimal and _is_counts(profile, 255):
        if is_grid(shape[-3:], profile.high):
            return Kind.GRID if len(shape) < 4 else Kind.NUMBER
        return Kind.IMAGE if len(shape) < 4 or is_frame(shape, BYTES) else Kind.NUMBER
    exact = profile.decimal or _is_counts(profile, 2**24)  # as a float
    return Kind.IMAGE if exact and is_frame(shape, _pixel_range(profile)) else Kind.NUMBER


def note_field(name: str, profile: Profile) -> Field:
    """The type in which a note loses nothing."""
    if not profile.is_numeric or profile.shape is None or (profile.comma and profile.point):
        return Field(name, Kind.TEXT, dtype="object")
    dtype = _number_type(profile)
    if not (profile.empty or profile.decimal) and _magnitude(profile) < 2**53:
        dtype = "bool" if profile.boolean else "int64"
    return Field(name, Kind.NUMBER, profile.shape, dtype)
