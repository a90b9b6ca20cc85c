"""Gymnasium spaces as flat lists of typed fields, which can be stored as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError

Columns = dict[str, np.ndarray]
"""One array per field name, with time or batch first. Text is an object array of str."""


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    GRID = "grid"  # [height, width, channels] of symbols
    IMAGE = "image"  # [height, width] or [height, width, channels], 0 to 255
    SET = "set"  # [items, attributes] of symbols, made by a task's memory; see Memory


@dataclass(frozen=True)
class Field:
    """One leaf of an observation, or the action.

    Symbols are stored as integers from 0. `sizes` counts them, for each element of a category or
    each entry on the last axis of a grid or set. `labels`, if given, holds for each element of a
    category the user's own values, which `encode` takes and `decode` gives back.
    """

    name: str
    kind: Kind
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    path: tuple[str | int, ...] = ()  # the keys that lead to it in a nested observation
    sizes: tuple[int, ...] = ()
    labels: tuple[tuple[Any, ...], ...] = ()
    parts: tuple[str, ...] = ()  # names of a vector's elements, where users pass it as a dict
    low: tuple[float, ...] = ()  # bounds of a continuous action, flattened
    high: tuple[float, ...] = ()

    @cached_property
    def _codes(self) -> list[dict[Any, int]]:
        return [{label: code for code, label in enumerate(each)} for each in self.labels]

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        """Copy values, given in the user's terms, into one array with a row for each."""
        if self.kind is Kind.TEXT:
            return np.array(["" if value is None else str(value) for value in values], object)
        try:
            if self.parts:
                values = [[value[part] for part in self.parts] for value in values]
            if self.labels:
                rows = np.array(values, object).reshape(len(values), len(self.labels))
                values = [[c[v] for c, v in zip(self._codes, row, strict=True)] for row in rows]
            array = np.array(values, self.dtype)
        except KeyError as error:
            raise UserError(f"{self.name} doesn't know {error}; {self._expected()}.") from error
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise UserError(f"{self.name} can't be read ({error}); {self._expected()}.") from error
        if array.shape[1:] != self.shape:
            if array.size != len(values) * np.prod(self.shape) or len(self.shape) > 1:
                raise UserError(f"{self.name} has shape {array.shape[1:]}; {self._expected()}.")
            array = array.reshape(len(values), *self.shape)
        return self._checked(array)

    def _checked(self, array: np.ndarray) -> np.ndarray:
        if self.sizes and array.size:
            symbols = array.reshape(-1, len(self.sizes))
            if symbols.min() < 0 or (symbols >= self.sizes).any():
                raise UserError(f"{self.name} is out of range; {self._expected()}.")
        elif array.dtype.kind == "f" and not np.isfinite(array).all():
            raise UserError(f"{self.name} holds NaN or infinity.")
        return array

    def _expected(self) -> str:
        if self.labels:
            return f"it takes {' and '.join(str(list(each[:20])) for each in self.labels)}"
        below = f" below {list(self.sizes[:20])}" if self.sizes else ""
        return f"it takes {list(self.parts) or self.dtype}{below} of shape {self.shape}"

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
        return np.reshape(values, self.shape) if self.shape else values[0]


@dataclass(frozen=True)
class Spaces:
    """What an agent sees and does."""

    observation: tuple[Field, ...]
    action: Field
    self_ending: bool = False  # the agent says when it is done, as a program does
    action_names: tuple[str, ...] = ()  # for display, where discrete actions are plain integers

    def encode(self, observations: Sequence[Any]) -> Columns:
        """Turn observations, as an environment returns them, into one array per field."""
        columns = {}
        for field in self.observation:
            values = observations
            try:
                for key in field.path:
                    values = [value[key] for value in values]
            except (KeyError, IndexError, TypeError) as error:
                names = ", ".join(each.name for each in self.observation)
                raise UserError(
                    f"The observation has no {field.name!r}. It should hold: {names}."
                ) from error
            columns[field.name] = field.encode(values)
        return columns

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
    def from_json(cls, stored: dict[str, Any]) -> "Spaces":
        return cls(
            tuple(field_from_json(field) for field in stored["observation"]),
            field_from_json(stored["action"]),
            stored["self_ending"],
            tuple(stored["action_names"]),
        )


def field_from_json(stored: dict[str, Any]) -> Field:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    values = {name: frozen(value) for name, value in stored.items()}
    return Field(**{**values, "kind": Kind(stored["kind"])})
