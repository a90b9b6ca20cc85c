"""The columns in which a dataset is exported."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.data.dataset import Dataset
from thinkaloud.data.tables.description import Description, column_names
from thinkaloud.data.tables.roles import AFTERMATH, NOTE

WIDEST_VECTOR = 256  # in CSV, a longer vector goes in one cell
_ORIGINS = np.array([origin.name.lower() for origin in Origin], object)
_STEP = Field("step", Kind.NUMBER)
_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[Episode], np.ndarray | None]  # it may be shorter than the episode's rows
    dtype: str = "object"
    shape: tuple[int, ...] = ()
    labels: tuple[Any, ...] = ()  # a sample, where the values are labels


@dataclass
class _Contents:
    """What a first pass over the episodes finds."""

    unused: list[Column]
    whole: set[str]  # observations that an import made floating point, and needn't look it
    notes: dict[str, Field] = field(default_factory=dict)
    ids: set[str | None] = field(default_factory=set)

    def add(self, episode: Episode) -> None:
        self.unused = [column for column in self.unused if column.read(episode) is None]
        self.whole = {name for name in self.whole if _is_whole(episode.observations[name])}
        self.ids.add(episode.id)
        for name, values in episode.notes.items():
            if len(values):
                dtype = np.result_type(values, self.notes.get(name, values).dtype)
                kind = Kind.TEXT if dtype.kind == "O" else Kind.NUMBER
                self.notes[name] = Field(name, kind, values.shape[1:], dtype.name)


def outline(dataset: Dataset, flat: bool) -> tuple[list[Column], Description]:
    """The columns that have something to say. If `flat`, each entry of a vector has its own.

    The first is `episode`, unless the description says that the episodes are to be numbered.
    """
    spaces, optional = dataset.spaces, _optional_columns(dataset.spaces.action)
    doubles = {
        each.name for each in spaces.observation if (each.dtype, each.shape) == ("float64", ())
    }
    found = _Contents(optional, doubles)
    for episode in dataset:
        found.add(episode)
    numbered = len(found.ids - {None, ""}) < len(dataset)
    counted = all(_INTEGER.fullmatch(each or "") for each in found.ids)
    columns = (
        []
        if numbered
        else [_constant("episode", attrgetter("id"), "int64" if counted else "object")]
    )
    columns.append(Column("step", _step_numbers, found.notes.get("step", _STEP).dtype))
    for each in spaces.observation:
        shown = replace(each, dtype="int64") if each.name in found.whole else each
        columns += _field_columns(shown, partial(_member, "observations", each.name), False, flat)
    columns += _field_columns(spaces.action, attrgetter("actions"), True, flat)
    columns += [
        c for c in optional if c not in found.unused and (numbered or c.name != "episode.name")
    ]
    for name, note in found.notes.items():
        if name != "step":
            heading = name if name in ("time", *AFTERMATH) else NOTE + name
            columns.append(Column(heading, partial(_member, "notes", name), note.dtype, note.shape))
    if len({column.name for column in columns}) < len(columns):
        raise UserError(f"Two of {dataset.path}'s fields would share a column.")
    known = {
        "task": dataset.task,
        "source": dict(dataset.source),
        "notes": (*found.notes.values(),),
    }
    return columns, Description.of(spaces, **known, exported=True, numbered=numbered)


def row_count(episode: Episode) -> int:
    return len(next(iter(episode.observations.values())))


def _optional_columns(action: Field) -> list[Column]:
    def outcome(episode: Episode) -> str | None:
        return None if episode.outcome == Outcome.UNKNOWN else str(episode.outcome)

    return [
        Column("reward", attrgetter("rewards"), "float64"),
        Column("thought", attrgetter("thoughts")),
        Column("stack", attrgetter("stacks")),
        Column("step.origin", _unusual_origins),
        Column("advised.thought", attrgetter("advised_thoughts")),
        Column("advised.action", attrgetter("advised_actions"), action.dtype, action.shape),
        _constant("episode.seed", attrgetter("seed"), "uint64"),
        _constant("episode.outcome", outcome),
        _constant("episode.truncated", lambda episode: episode.truncated or None, "bool"),
        _constant("episode.halt_reason", attrgetter("halt_reason")),
        _constant("episode.halted_reasoning", attrgetter("halted_reasoning")),
        _constant("episode.name", attrgetter("id")),
    ]


def _field_columns(
    field: Field, read: Callable[[Episode], np.ndarray], is_action: bool, flat: bool
) -> list[Column]:
    def element(at: int, episode: Episode) -> np.ndarray:
        return field.values(read(episode))[:, at]

    whole, elements = column_names(field, is_action)
    labels = field.labels or ((),) * max(1, len(elements))
    if elements and (field.parts or field.labels or (flat and len(elements) <= WIDEST_VECTOR)):
        return [
            Column(name, partial(element, at), field.dtype, (), labels[at])
            for at, name in enumerate(elements)
        ]
    return [Column(whole, lambda e: field.values(read(e)), field.dtype, field.shape, labels[0])]


def _member(group: str, name: str, episode: Episode) -> Any:
    return getattr(episode, group).get(name)


def _constant(name: str, read: Callable[[Episode], Any], dtype: str = "object") -> Column:
    def repeated(episode: Episode) -> np.ndarray | None:
        value = read(episode)
        return None if value is None else np.array([value], dtype).repeat(row_count(episode))

    return Column(name, repeated, dtype)


def _is_whole(values: np.ndarray) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


def _step_numbers(episode: Episode) -> np.ndarray:
    return episode.notes.get("step", np.arange(row_count(episode)))


def _unusual_origins(episode: Episode) -> np.ndarray | None:
    """None where an import would find the same ones: the teacher, for each labelled step."""
    origins = episode.origins
    if origins is None or np.array_equal(origins, episode.labelled * Origin.TEACHER):
        return None
    return _ORIGINS[origins]
