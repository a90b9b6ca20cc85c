"""A batch of rows as checked arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import MISSING, Field, Kind
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.tool_calls import canonical
from thinkaloud.data.checks import locating
from thinkaloud.importing.tables.cells import Cells, episode_id, episode_ids
from thinkaloud.importing.tables.inference import number_label
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.table import RowBatch

type Steps = dict[str | tuple[str, str], np.ndarray]
"""Arrays with a row for each of a table's: by role, or by a group and a field's name."""

MOST_CHARACTERS = 100_000

_CHOICES: dict[str, Mapping[str, object]] = {
    "step.origin": {origin.name.lower(): origin for origin in Origin},
    "episode.outcome": {outcome.value: outcome for outcome in Outcome},
    "episode.truncated": {"true": True, "false": False, "1": True, "0": False},
}


def read_steps(batch: RowBatch, schema: TableSchema) -> Steps:
    verbatim, action = schema.metadata.exported, schema.action.field
    cells_of = partial(Cells.of, batch)
    steps: Steps = {"line": batch.numbers}
    for field, columns in schema.observations:
        if columns[0] in schema.cameras:  # its frames are read once the episode is in order
            steps["observations", field.name] = np.array(cells_of(columns[0]).array.tolist(), "O")
            continue
        if field.kind is Kind.IMAGE and (verbatim or schema.metadata.spaces is None):
            field = replace(field, kind=Kind.NUMBER)  # it is on its own scale already
        cells = [cells_of(column, verbatim and field.kind is Kind.TEXT) for column in columns]
        steps["observations", field.name] = _read_field(field, cells)
    is_text = action.kind is Kind.TEXT
    cells = list(map(cells_of, schema.action.columns))
    acted = steps["acted"] = np.logical_or.reduce([each.filled() for each in cells])
    if verbatim and is_text:
        cells = [cells_of(cells[0].column, verbatim)]
    if verbatim and schema.task is None:
        action = replace(action, low=())  # bounds that an import measured don't bind added rows
    steps["action"] = _spread(_read_field(action, [c.where(acted) for c in cells], True), acted)
    if is_text and not verbatim:
        steps["action"][acted] = list(map(canonical, steps["action"][acted]))
    for field, (column,) in schema.notes:
        note = _read_note(field, cells_of(column, verbatim and field.kind is Kind.TEXT))
        steps["notes", field.name], steps["noted", field.name] = note
    for role, column in schema.roles.columns.items():
        if role == "episode":
            steps[role] = episode_ids(cells_of(column, verbatim))
        elif role == "step":
            steps[role] = cells_of(column).times(required=True)
        elif role == "time":
            # A column in which no time can be read, such as 01/02/2024 10:00, is only a note.
            unread = verbatim or np.isnan(schema.first_time)
            steps[role] = cells_of(column).seconds() if unread else cells_of(column).times()
        elif role == "reward":
            given = (rewards := cells_of(column)).filled()
            steps[role] = _spread(_finite(rewards.where(given), ()).astype(float), given)
        elif role == "advised.action":
            codes = Field(role, Kind.TEXT if is_text else Kind.NUMBER, action.shape, action.dtype)
            steps[role], steps["advised"] = _read_note(codes, cells_of(column))
        elif role == "episode.seed":
            steps[role] = cells_of(column).map(_seed)
        elif role in _CHOICES:
            steps[role] = cells_of(column).map(partial(_choice, _CHOICES[role]))
        else:
            steps[role] = read_reasoning(cells_of(column, verbatim), role == "stack")
    return steps


def read_reasoning(cells: Cells, is_stack: bool) -> np.ndarray:
    """Text, with None where it is unknown."""

    def read(text: str) -> str | None:
        if not text or (text in MISSING and not cells.verbatim):
            return None
        if is_stack:
            parse_stack(_limited(text))
        return _limited(text)

    return cells.map(read)


def _read_field(field: Field, columns: list[Cells], bounded: bool = False) -> np.ndarray:
    first = columns[0]
    if field.kind is Kind.TEXT:
        return first.map(_limited)
    if not len(first.rows):
        return field.encode([])
    whole = len(columns) == 1 and not (field.shape == (1,) and first.column.endswith("]"))
    shape = field.shape if whole and not field.parts else ()
    if field.labels:
        if shape:
            entries, count = first.entries(shape), len(field.labels)
            columns = [replace(entries, array=entries.array[at::count]) for at in range(count)]
        codes = [cells.map(partial(_code, field, at), int) for at, cells in enumerate(columns)]
        return np.stack(codes, axis=1).reshape(-1, *field.shape).astype(field.dtype)
    read: Callable[..., np.ndarray] = _readings if field.fill else _finite
    parts = [read(cells, shape) for cells in columns]
    values = parts[0] if shape == field.shape else np.stack(parts, axis=1)
    if field.fill:  # the gaps are filled once the episode is in order
        return values.astype(field.dtype)

    def convert(part: slice) -> np.ndarray:
        array = field.encode(values[part])
        return field.bounded(array) if bounded else array

    def place(row: int) -> str:
        cell = first.locate(np.arange(len(values)) == row, quoted=False)
        return ", ".join([cell, *(cells.column for cells in columns[1:8])])

    return locating(convert, len(values), place)


def _finite(cells: Cells, shape: tuple[int, ...], or_missing: bool = False) -> np.ndarray:
    entries = cells.entries(shape)
    values = entries.numbers()
    wrong = ~np.isfinite(values)
    entries.refuse(wrong & ~entries.missing() if or_missing else wrong, "isn't a finite number.")
    return values.reshape(len(cells.rows), *shape)


def _readings(cells: Cells, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers, with NaN for each that is missing."""
    given = ~cells.missing()
    return _spread(_finite(cells.where(given), shape, or_missing=True).astype(float), given)


def _read_note(field: Field, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Its values, and which rows have one."""
    if field.kind is Kind.TEXT:
        values = cells.map(lambda text: text or None)
        return values, values.astype(bool)
    cells = cells.where(given := cells.filled())
    if np.dtype(field.dtype).kind != "f":
        return _spread(_read_field(field, [cells]), given), given
    values = cells.entries(field.shape).numbers()  # which may be NaN or infinite
    return _spread(values.reshape(-1, *field.shape).astype(field.dtype), given), given


def _spread(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    if given.all():
        return values
    gap = np.nan if values.dtype.kind == "f" else 0
    spread = np.full((len(given), *values.shape[1:]), gap, values.dtype)
    spread[given] = values
    return spread


def _limited(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"it has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}.")
    return text


def _code(field: Field, element: int, text: str) -> int:
    labels = field.labels[element]
    if not text and "" not in labels:
        raise UserError("it is empty.")
    return field.code(element, text if isinstance(labels[0], str) else number_label(text))


def _choice(choices: Mapping[str, object], text: str) -> Any:
    if text and text.lower() not in choices:
        raise UserError(f"{text!r} isn't one of {', '.join(choices)}.")
    return choices.get(text.lower())


def _seed(text: str) -> int | None:
    digits = episode_id(text)
    if digits and not (digits.isdecimal() and len(digits) <= 20 and int(digits) < 2**64):
        raise UserError(f"{text!r} isn't a whole number from 0 to 2^64 - 1.")
    return int(digits) if digits else None
