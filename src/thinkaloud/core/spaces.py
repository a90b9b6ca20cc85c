"""Gymnasium spaces as flat lists of typed fields, which can be stored as JSON."""

import json
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.images import BYTES, rescale, shrink, shrinks_to
from thinkaloud.core.names import Names
from thinkaloud.core.tool_calls import canonical

type Columns = dict[str, np.ndarray]
"""One array per field name, with time or batch first. Text is an object array of str."""

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", r"\N")
"""What programs write for a missing value."""


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    GRID = "grid"  # [height, width, channels] of symbols
    IMAGE = "image"  # [H, W], [H, W, C], [C, H, W], or a stack of either of the last two
    SET = "set"  # [items, attributes] of symbols, made by a task's memory; see Memory


@dataclass(frozen=True)
class Field:
    """One leaf of an observation, or the action.

    Symbols are stored as integers from 0. `sizes` counts them, for each element of a category or
    each entry on the last axis of a grid or set. `labels`, if given, holds for each element of a
    category the user's own values, which `encode` takes and `decode` gives back.

    An image is bytes, or floats whose scale goes from `low[0]` to `high[0]`. One of colour bytes
    also takes larger frames of the same proportions, which it shrinks.

    A field has a `fill`, for each element or for all, if its log missed some readings. The last
    reading stands in for a missing one, and the fill does until an episode's first.
    """

    name: str
    kind: Kind
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    path: tuple[str | int, ...] = ()  # the keys that lead to it in a nested observation
    sizes: tuple[int, ...] = ()
    labels: tuple[tuple[Any, ...], ...] = ()
    parts: tuple[str, ...] = ()  # names of a vector's elements, where users pass it as a dict
    low: tuple[float, ...] = ()  # bounds of a continuous action or a vector, flattened
    high: tuple[float, ...] = ()
    columns: tuple[str, ...] = ()  # its elements' names in the user's table, where they differ
    fill: tuple[float | None, ...] = ()

    @property
    def element_names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(math.prod(self.shape))]

    @cached_property
    def _codes(self) -> list[dict[Any, int]]:
        tables = []
        for labels in self.labels:
            spellings = [_spelling(label) for label in labels]
            loose = spellings if len(set(spellings)) == len(labels) else []
            tables.append({key: code for keys in (loose, labels) for code, key in enumerate(keys)})
        return tables

    def takes(self, shape: tuple[int, ...]) -> bool:
        shrinks = self.kind is Kind.IMAGE and self.dtype == "uint8"
        return shape == self.shape or (shrinks and shrinks_to(shape, self.shape))

    def code(self, element: int, value: Any) -> int:
        """The symbol that stands for a label, which may be in another case or written as text."""
        codes = self._codes[element]
        code = codes[value] if value in codes else codes.get(_spelling(value))
        if code is None:
            known = ", ".join(map(repr, self.labels[element][:20]))
            raise UserError(f"{self.name} doesn't know {value!r}; it takes {known}.")
        return code

    def encode(
        self, values: Sequence[Any] | np.ndarray, last: np.ndarray | None = None
    ) -> np.ndarray:
        """Copy values, given in the user's terms, into one array with a row for each.

        Missing readings are taken from `last`, or else from the fill, if the field has one.
        """
        if self.kind is Kind.TEXT:
            return np.array([_text(value) for value in values], object)
        try:
            if self.fill:
                gap = np.full(self.shape, np.nan)
                values = [gap if _is_missing(value) else value for value in values]
            if len(values) and isinstance(values[0], Mapping):
                values = [[value[part] for part in self.parts] for value in values]
            elif len(values) and self.shape and isinstance(values[0], str) and "[" in values[0]:
                values = [json.loads(value) for value in values]
            if self.labels:
                rows = np.array(values, object).reshape(len(values), len(self.labels))
                codes = [[self.code(*pair) for pair in enumerate(row)] for row in rows.tolist()]
                array = np.array(codes, self.dtype).reshape(len(values), *self.shape)
            else:
                array = self._numbers(np.array(values))
        except KeyError as error:
            raise UserError(f"{self.name} has no {error}; {self._expected()}.") from error
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise UserError(f"{self.name} can't be read ({error}); {self._expected()}.") from error
        if array.shape[1:] != self.shape and self.takes(array.shape[1:]):
            array = shrink(array, self.shape)
        if array.shape[1:] != self.shape:
            fits = array.size == len(values) * math.prod(self.shape)
            if not fits or (len(self.shape) > 1 and len(values)):
                raise UserError(f"{self.name} has shape {array.shape[1:]}; {self._expected()}.")
            array = array.reshape(len(values), *self.shape)
        return self.checked(self.filled(array, last) if self.fill else array)

    def filled(self, array: np.ndarray, last: np.ndarray | None) -> np.ndarray:
        if last is None:
            last = np.resize(np.array(self.fill, self.dtype), self.shape)
        return np.where(np.isnan(array), last, array)

    def _numbers(self, given: np.ndarray) -> np.ndarray:
        if given.dtype.kind not in "biuf":
            given = np.where(np.vectorize(_is_missing, [bool])(given), "nan", given).astype(float)
        if self.kind is Kind.IMAGE and self.takes(given.shape[1:]):
            pixels = (self.low[0], self.high[0]) if self.low else BYTES
            given = rescale(given, pixels, self.dtype)
        if given.dtype == self.dtype:
            return given
        with np.errstate(invalid="ignore", over="ignore"):
            array = given.astype(self.dtype)
        if array.dtype.kind != "f" and (changed := array != given).any():
            raise UserError(f"{self.name} can't hold {given[changed][0]}; {self._expected()}.")
        return array

    def checked(self, array: np.ndarray) -> np.ndarray:
        """Stored rows, unless they hold an unknown symbol, NaN or infinity."""
        if self.sizes and array.size:
            symbols = array.reshape(-1, len(self.sizes))
            if (outside := (symbols < 0) | (symbols >= self.sizes)).any():
                value = symbols[outside][0]
                raise UserError(f"{self.name} is out of range at {value}; {self._expected()}.")
        elif array.dtype.kind == "f" and not np.isfinite(array).all():
            raise UserError(f"{self.name} holds NaN or infinity.")
        return array

    def bounded(self, array: np.ndarray, slack: float = 1e-4) -> np.ndarray:
        """Stored rows, unless they pass a bound by more than `slack` times its size."""
        if self.low and array.size and self.kind is not Kind.IMAGE:
            low, high, rows = np.array(self.low), np.array(self.high), array.reshape(len(array), -1)
            outside = (rows < low - slack * abs(low) - 1e-6) | (
                rows > high + slack * abs(high) + 1e-6
            )
            if outside.any():
                row, at = np.argwhere(outside)[0]
                name = (self.columns or self.element_names)[at]
                raise UserError(
                    f"{name} is out of range at {rows[row, at]:g}; it goes from {low[at]:g} to "
                    f"{high[at]:g}."
                )
        return array

    def _expected(self) -> str:
        if self.labels:
            return f"it takes {' and '.join(str(list(each[:20])) for each in self.labels[:4])}"
        below = f" below {list(self.sizes[:20])}" if self.sizes else ""
        return f"it takes {list(self.parts) or self.dtype}{below} of shape {self.shape}"

    def values(self, array: np.ndarray) -> np.ndarray:
        """Stored rows, with labels in place of symbols."""
        if not self.labels:
            return array
        codes = array.reshape(len(array), len(self.labels)).T
        pairs = zip(self.labels, codes, strict=True)
        named = [np.array(labels, object)[column] for labels, column in pairs]
        return np.stack(named, axis=1).reshape(array.shape)

    def decode(self, row: Any) -> Any:
        """One stored row, in the user's terms."""
        if self.kind is Kind.TEXT:
            return row
        row = np.asarray(row, self.dtype)
        if not self.labels and not self.parts:
            return row if self.shape else row.item()
        values = row.reshape(-1).tolist()
        if self.labels:
            values = [each[code] for each, code in zip(self.labels, values, strict=True)]
        if self.parts:
            return dict(zip(self.parts, values, strict=True))
        if not self.shape:
            return values[0]
        mixed = len(set(map(type, values))) > 1
        return np.array(values, object if mixed else None).reshape(self.shape)


@dataclass(frozen=True)
class Spaces:
    """What an agent sees and does."""

    observation: tuple[Field, ...]
    action: Field
    self_ending: bool = False  # the agent says when it is done, as a program does
    action_names: tuple[str, ...] = ()  # for display, where discrete actions are plain integers

    def __post_init__(self) -> None:
        names = [field.name for field in (*self.observation, self.action)]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise UserError(f"Two parts of the observation and action are both called {twice!r}.")

    def encode(self, observations: Sequence[Any], last: Columns | None = None) -> Columns:
        """Turn observations, from an environment or rows of a table, into one array per field."""
        if isinstance(observations, EncodedBatch) and observations.spaces is self:
            return dict(observations.columns)
        columns = {}
        searched: list[Names[Any]] = []
        for field in self.observation:
            values = _follow(field, observations)
            if values is None:
                searched = searched or [self._name_values(each) for each in observations]
                values = [self._search(field, each) for each in searched]
            columns[field.name] = field.encode(values, last[field.name] if last else None)
        return columns

    def _name_values(self, observation: Any) -> Names[Any]:
        if hasattr(observation, "keys"):  # a dict, or a row of pandas
            return Names(_nested_items(dict(observation), ""))
        names = [field.name for field in self.observation]
        if len(names) == 1:
            return Names([(names[0], observation)])
        # An environment's vector, for an agent that learned from a column for each element.
        with suppress(TypeError, ValueError):
            return Names(zip(names, observation, strict=True))
        return Names([])

    def _search(self, field: Field, given: Names[Any]) -> Any:
        if field.name in given:
            return given[field.name]
        for names in (field.columns, field.element_names if len(field.shape) == 1 else ()):
            with suppress(LookupError, TypeError, ValueError):
                if values := [_entry(given, name) for name in names]:
                    return values if len(values) > 1 else values[0]
        wanted = ", ".join(name for f in self.observation for name in f.columns or [f.name])
        raise UserError(f"The observation has no {field.name!r}. It should hold: {wanted}.")

    def decode(self, columns: Columns, step: int) -> Any:
        """The observation at `step` as an environment returns it, but with dicts for tuples."""
        observation: dict[Any, Any] = {}
        for field in self.observation:
            value = field.decode(columns[field.name][step])
            if not field.path:
                return value
            branch = observation
            for key in field.path[:-1]:
                branch = branch.setdefault(key, {})
            branch[field.path[-1]] = value
        return observation

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Spaces:
        return cls(
            tuple(field_from_json(field) for field in stored["observation"]),
            field_from_json(stored["action"]),
            stored["self_ending"],
            tuple(stored["action_names"]),
        )


class EncodedBatch(list[Any]):
    """Observations that are encoded once, though both a policy and its guard read them."""

    def __init__(self, spaces: Spaces, observations: Sequence[Any], columns: Columns) -> None:
        super().__init__(observations)
        self.spaces, self.columns = spaces, columns


def join_columns(parts: Sequence[Columns]) -> Columns:
    """One after another. A single part isn't copied."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def field_from_json(stored: dict[str, Any]) -> Field:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    values = {name: frozen(value) for name, value in stored.items()}
    return Field(**{**values, "kind": Kind(stored["kind"])})


def _follow(field: Field, observations: Sequence[Any]) -> Sequence[Any] | None:
    """The field's values, if they are where an environment puts them."""
    values = observations
    try:
        for key in field.path:
            values = [value[key] for value in values]
    except KeyError, IndexError, TypeError:
        return None
    is_row = len(values) and hasattr(values[0], "keys") and not field.parts
    return None if is_row else values


def _entry(given: Names[Any], column: str) -> Any:
    """The value of a column, or of `x[1]` where the column `x` holds the whole vector."""
    if column in given:
        return given[column]
    stem, _, index = column.removesuffix("]").rpartition("[")
    vector = given[stem]
    return (json.loads(vector) if isinstance(vector, str) else vector)[int(index)]


def _nested_items(branch: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in branch.items():
        if isinstance(value, Mapping):
            yield from _nested_items(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", *MISSING)
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = canonical(value)
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value))
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def _spelling(label: Any) -> Any:
    """What different spellings of one label share: 1, 1.0 and "1", or True and "TRUE"."""
    text = _text(label).strip().casefold()
    with suppress(ValueError):
        return float(text)
    return {"true": 1, "false": 0}.get(text, text)
