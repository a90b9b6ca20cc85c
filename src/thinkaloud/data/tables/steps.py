"""A batch of rows as checked arrays."""

import math
from dataclasses import replace

import numpy as np

from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import MISSING, Field, Kind
from thinkaloud.core.stacks import parse_stack
from thinkaloud.data.checks import first_fault
from thinkaloud.data.tables.cells import (
    filled,
    leaves,
    limited_texts,
    missing,
    moments,
    numbers,
    seconds,
    texts,
    tidy,
)
from thinkaloud.data.tables.inference import Binding, number_label
from thinkaloud.data.tables.layout import Layout, episode_id, episode_ids
from thinkaloud.data.tables.table import Rows

type Steps = dict[str | tuple[str, str], np.ndarray]
"""Arrays with a row for each of a table's: by role, or by a group and a field's name."""

_CHOICES: dict[str, dict[str, object]] = {
    "step.origin": {origin.name.lower(): origin for origin in Origin},
    "episode.outcome": {outcome.value: outcome for outcome in Outcome},
    "episode.truncated": {"true": True, "false": False, "1": True, "0": False},
}
_TEXTS = ("advised.thought", "episode.name", "episode.halt_reason", "episode.halted_reasoning")


def read_steps(rows: Rows, layout: Layout) -> Steps:
    columns, verbatim = layout.roles.columns, layout.description.exported
    steps: Steps = {
        "line": rows.numbers,
        "episode": episode_ids(rows, columns["episode"], verbatim),
    }
    for binding in layout.observations:
        field = binding.field
        if field.kind is Kind.IMAGE and (verbatim or not layout.description.observation):
            binding = replace(binding, field=replace(field, kind=Kind.NUMBER))  # on its own scale
        steps["observations", field.name] = _read_field(rows, binding, verbatim)
    acted = np.any([filled(tidy(rows[column])) for column in layout.action.columns], axis=0)
    # Bounds that an import measured don't bind rows that were added to its export.
    bounded = layout.description.task is not None or not verbatim
    actions = _read_field(rows.where(acted), layout.action, verbatim, bounded)
    steps["acted"], steps["action"] = acted, _spread(actions, acted)
    for binding in layout.notes:
        name = binding.field.name
        steps["notes", name], steps["noted", name] = _read_note(rows, binding, verbatim)
    for role, column in columns.items():
        if role in ("thought", "stack", *_TEXTS):
            steps[role] = read_reasoning(rows, column, role == "stack", verbatim)
        elif role in _CHOICES:
            steps[role] = _read_choices(rows, column, _CHOICES[role])
        elif role == "episode.seed":
            steps[role] = _read_seeds(rows, column)
        elif role == "advised.action":
            codes = Field(role, Kind.NUMBER, layout.action.field.shape, layout.action.field.dtype)
            steps[role], steps["advised"] = _read_note(rows, Binding(codes, (column,)), verbatim)
        elif role == "time":
            # A column in which no time can be read, such as 01/02/2024 10:00, is only a note.
            unread = verbatim or np.isnan(layout.first_time)
            steps[role] = seconds(tidy(rows[column])) if unread else moments(rows, column, False)
        elif role == "step":
            steps[role] = moments(rows, column, True)
        elif role == "reward":
            given = filled(tidy(rows[column]))
            steps[role] = np.full(len(rows), np.nan)
            steps[role][given] = _finite(rows.where(given), column, ())
    return steps


def read_reasoning(rows: Rows, column: str, is_stack: bool, verbatim: bool = False) -> np.ndarray:
    """Text, with None where it is unknown."""
    found = limited_texts(rows, column, verbatim)
    unknown = {""} if verbatim else {"", *MISSING}
    distinct = [None if text in unknown else text for text in found.distinct]
    for at, text in enumerate(distinct if is_stack else ()):
        try:
            if text is not None:
                parse_stack(text)
        except UserError as error:
            raise rows.fault(np.argmax(found.indices == at), column, str(error)) from error
    return found.array(distinct)


def _read_field(rows: Rows, binding: Binding, verbatim: bool, bounded: bool = False) -> np.ndarray:
    field, columns = binding.field, binding.columns
    if field.kind is Kind.TEXT:
        return limited_texts(rows, columns[0], verbatim).array()
    if not len(rows):
        return field.encode([])
    whole = len(columns) == 1 and not (field.shape == (1,) and columns[0].endswith("]"))
    shape = field.shape if whole and not field.parts else ()
    if field.labels:
        codes = [_codes(rows, each, shape, field, at) for at, each in enumerate(columns)]
        return np.stack(codes, axis=1).reshape(len(rows), *field.shape).astype(field.dtype)
    parts = [(_readings if field.fill else _finite)(rows, column, shape) for column in columns]
    values = parts[0] if shape == field.shape else np.stack(parts, axis=1)
    if field.fill:  # the gaps are filled once the episode is in order
        return values.astype(field.dtype)

    def convert(part: slice) -> np.ndarray:
        array = field.encode(values[part])
        return field.bounded(array) if bounded else array

    try:
        return convert(slice(None))
    except UserError as error:
        row, reason = first_fault(convert, len(rows), error)
        raise rows.fault(row, ", ".join(columns[:8]), reason) from error


def _finite(rows: Rows, column: str, shape: tuple[int, ...]) -> np.ndarray:
    values = _numbers(rows, column, shape)
    if not (finite := np.isfinite(values)).all():
        row = np.argwhere(~finite)[0, 0]
        raise rows.fault(row, column, f"{rows.quote(row, column)} isn't a finite number.")
    return values


def _readings(rows: Rows, column: str, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers, with NaN for each that is missing."""
    given = ~missing(tidy(rows[column]))
    rows = rows.where(given)
    cells = leaves(rows, column, shape)[0] if shape and len(rows) else tidy(rows[column])
    values = numbers(cells).astype(float)
    if (wrong := ~np.isfinite(values) & ~missing(cells)).any():
        row = np.argmax(wrong) // math.prod(shape)
        raise rows.fault(row, column, f"{rows.quote(row, column)} isn't a finite number.")
    return _spread(values.reshape(len(rows), *shape), given)


def _numbers(rows: Rows, column: str, shape: tuple[int, ...]) -> np.ndarray:
    cells = leaves(rows, column, shape)[0] if shape and len(rows) else tidy(rows[column])
    return numbers(cells).reshape(len(rows), *shape)


def _codes(rows: Rows, column: str, shape: tuple[int, ...], field: Field, first: int) -> np.ndarray:
    """The symbols of one column, whose entries are the field's elements from `first` on."""
    found = texts(leaves(rows, column, shape)[0] if shape else rows[column])
    indices = found.indices.reshape(len(rows), math.prod(shape))
    codes = np.empty(indices.shape, np.int64)
    for element, used in enumerate(indices.T, first):
        in_words = isinstance(field.labels[element][0], str)
        lookup = np.zeros(len(found.distinct), np.int64)
        for at in np.unique(used):
            text = found.distinct[at]
            try:
                lookup[at] = field.code(element, text if in_words else number_label(text))
            except UserError as error:
                reason = str(error) if text else "it is empty."
                raise rows.fault(np.argmax(used == at), column, reason) from error
        codes[:, element - first] = lookup[used]
    return codes


def _read_note(rows: Rows, binding: Binding, verbatim: bool) -> tuple[np.ndarray, np.ndarray]:
    """Its values, and which rows have one."""
    field, (column,) = binding.field, binding.columns
    if field.kind is Kind.TEXT:
        found = texts(rows[column], verbatim)
        values = found.array([text or None for text in found.distinct])
        return values, values.astype(bool)
    given = filled(tidy(rows[column]))
    if np.dtype(field.dtype).kind == "f":  # a note may be NaN or infinite
        values = _numbers(rows.where(given), column, field.shape).astype(field.dtype)
    else:
        values = _read_field(rows.where(given), binding, verbatim)
    return _spread(values, given), given


def _spread(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    if given.all():
        return values
    gap = np.nan if values.dtype.kind == "f" else 0
    spread = np.full((len(given), *values.shape[1:]), gap, values.dtype)
    spread[given] = values
    return spread


def _read_choices(rows: Rows, column: str, choices: dict[str, object]) -> np.ndarray:
    found = texts(rows[column])
    for at, text in enumerate(found.distinct):
        if text and text.lower() not in choices:
            reason = f"{text!r} isn't one of {', '.join(choices)}."
            raise rows.fault(np.argmax(found.indices == at), column, reason)
    return found.array([choices.get(text.lower()) for text in found.distinct])


def _read_seeds(rows: Rows, column: str) -> np.ndarray:
    found = texts(rows[column])
    written = map(episode_id, found.distinct)
    seeds = [
        int(text) if text.isdecimal() and len(text) <= 20 else text or None for text in written
    ]
    for at, seed in enumerate(seeds):
        if seed is not None and not (isinstance(seed, int) and 0 <= seed < 2**64):
            reason = f"{seed!r} isn't a whole number from 0 to 2^64 - 1."
            raise rows.fault(np.argmax(found.indices == at), column, reason)
    return found.array(seeds)
