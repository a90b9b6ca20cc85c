"""Stored values as the user wrote them: no digit is added or lost."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.transcript import action_text

READ_OUT = (Kind.NUMBER, Kind.CATEGORY)
MOST_READINGS = 64
MOST_IN_A_LINE = 8  # elements of an action or a note
LARGEST_EXACT = 2**53  # of the whole numbers that JavaScript holds


def exact(column: np.ndarray) -> list[float | str]:
    """Numbers, or their text where JSON or JavaScript would change them."""
    if column.dtype.kind == "b":
        return column.astype(str).tolist()
    if column.dtype.kind == "f" and column.dtype != np.float64:
        # Through its shortest spelling, or a float32 would grow eight digits of noise.
        column = column.astype(str).astype(float)
    return [
        (int(value) if value % 1 == 0 else value) if abs(value) < LARGEST_EXACT else str(value)
        for value in column.tolist()
    ]


def readings(fields: Sequence[Field], columns: Columns) -> dict[str, list[float | str]]:
    """Each element through the episode: numbers, which can be plotted, and categories as text."""
    shown = (_elements(each, columns[each.name]) for each in fields if each.kind in READ_OUT)
    return dict(islice(chain.from_iterable(shown), MOST_READINGS))


def shown_names(field: Field) -> Sequence[str]:
    """Of its elements: the file's own, if it has them."""
    numbered = field.element_names if field.shape else [field.name]
    own = field.parts or field.columns
    return own if len(own) == len(numbered) else numbered


def _elements(field: Field, column: np.ndarray) -> Iterator[tuple[str, list[float | str]]]:
    names = shown_names(field)
    table = field.values(column).reshape(len(column), len(names))
    for name, values in zip(names, table.T, strict=True):
        yield name, [*map(str, values.tolist())] if field.kind is Kind.CATEGORY else exact(values)


def reading_text(value: float | str) -> str:
    """Short, for a GIF or the terminal."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def value_text(value: Any) -> str:
    """One step's note or continuous action. It is empty if the value is missing."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return "" if value is None else str(value)
    if array.dtype.kind == "f" and np.isnan(array).all():
        return ""
    texts = [*map(str, exact(array.ravel()[:MOST_IN_A_LINE]))]
    texts += [f"… {array.size:,} in all"] * (array.size > MOST_IN_A_LINE)
    return f"[{', '.join(texts)}]" if array.ndim else texts[0]


def exact_action(spaces: Spaces, stored: Any) -> str:
    return value_text(stored) if spaces.action.kind is Kind.NUMBER else action_text(spaces, stored)


def at_step(column: np.ndarray | Sequence[Any] | None, step: int) -> Any:
    return None if column is None or step >= len(column) else column[step]
