"""Reading spans of reasoning from a table, from subtitles, or from a folder of subtitles."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.data.tables.cells import moments, texts
from thinkaloud.data.tables.layout import episode_id, episode_ids
from thinkaloud.data.tables.profile import Profile, check_decimal_marks
from thinkaloud.data.tables.readers import read_table
from thinkaloud.data.tables.roles import role_of
from thinkaloud.data.tables.steps import read_reasoning
from thinkaloud.data.tables.subtitles import SUBTITLES, read_captions
from thinkaloud.data.tables.table import Table

# The words of a column's name, as in `start_step` or `Stop time`.
_EDGES = dict.fromkeys(("start", "begin", "from", "first"), "start")
_EDGES |= dict.fromkeys(("end", "stop", "to", "last"), "end")
_UNITS = dict.fromkeys(("step", "steps", "frame"), "steps")
_UNITS |= dict.fromkeys(("time", "timestamp", "s", "(s)", "sec", "second", "seconds"), "seconds")
_THOUGHTS = ("text", "label", "narration", "annotation")
_EPISODE = re.compile(
    r"(ep|episode|video|clip|trial|demo|demonstration|traj|trajectory|rollout|session|recording|run"
    r"|take|game|sequence|file)(_?(id|uid|name|index|idx|number))?"
)


class Span(NamedTuple):
    episode: str | None  # None where all episodes share one clock
    start: float
    end: float  # infinite where it lasts until the next
    role: str  # thought or stack
    text: str
    place: str


@dataclass(frozen=True)
class LabelFile:
    name: str
    spans: list[Span]
    unit: str | None  # steps or seconds; None where the file doesn't say
    columns: Sequence[str] = ()
    episode_column: str | None = None
    unread: Mapping[str, str] = field(default_factory=dict)  # a column that holds each value


def read_labels(
    path: Path, encoding: str, decimal_comma: bool, rename: Mapping[str, str], drop: Sequence[str]
) -> LabelFile:
    renamed = {plain(old): new for old, new in rename.items() if _role(new)}
    dropped = set(map(plain, drop))

    def role(column: str) -> str | None:
        """Options meant for the step table, as `--drop thought` is, take no role away."""
        found = _role(renamed.get(plain(column), column))
        return "dropped" if plain(column) in dropped and found in (None, "id") else found

    if path.is_dir():
        files = sorted(each for each in path.iterdir() if each.suffix.lower() in SUBTITLES)
        spans = [s for file in files for s in _subtitles(file, episode_id(file.stem), encoding)]
        labels = LabelFile(str(path), spans, "seconds")
    elif path.suffix.lower() in SUBTITLES:
        labels = LabelFile(str(path), _subtitles(path, None, encoding), "seconds")
    else:
        source = read_table(path, encoding, lambda name: role(name) is not None)
        with TemporaryFile() as scratch:
            labels = _from_table(Table(source, scratch), role, renamed, decimal_comma)
    if not labels.spans:
        raise UserError(f"{path} has no labels.")
    for span in labels.spans:
        if span.end < span.start:
            raise UserError(f"{span.place}: the span ends before it starts.")
    return labels


def _subtitles(path: Path, episode: str | None, encoding: str) -> list[Span]:
    return [
        Span(episode, start, end, "thought", text, place)
        for place, start, end, text in read_captions(path, encoding)
    ]


def _role(name: str) -> str | None:
    words = plain(name).split("_")
    if all(word in _EDGES or word in _UNITS for word in words):
        return next((_EDGES[word] for word in words if word in _EDGES), "moment")
    if plain(name) in _THOUGHTS:
        return "text"
    if (role := role_of(name)) in ("episode", "thought", "stack"):
        return role
    return "id" if _EPISODE.fullmatch(plain(name)) else None


def _unit(name: str) -> str | None:
    return next((_UNITS[word] for word in plain(name).split("_") if word in _UNITS), None)


def _from_table(
    table: Table,
    role_of: Callable[[str], str | None],
    renamed: Mapping[str, str],
    decimal_comma: bool,
) -> LabelFile:
    name, columns = table.source.name, dict[str | None, str]()
    unit_of = {column: _unit(renamed.get(plain(column), column)) for column in table.names}
    # Where spans are given both ways, steps are the more exact.
    for column in sorted(
        table.names, key=lambda c: (plain(c) not in renamed, unit_of[c] != "steps")
    ):
        columns.setdefault(role_of(column), column)
    episode_column = columns.get("episode") or columns.get("id")
    others = {c: list[str]() for c in table.names if not (episode_column or role_of(c))}
    start = columns.get("start") or columns.get("moment")
    if "text" in columns:
        columns.setdefault("thought", columns["text"])
    reasoning = {role: columns[role] for role in ("thought", "stack") if role in columns}
    if start is None or not reasoning:
        raise UserError(
            f"{name} has {', '.join(table.names)}. Labels need start_step or start_time, and "
            "thought or stack; they may have end_step or end_time, and episode."
        )
    edges = [start, *([columns["end"]] if "end" in columns else [])]
    units = {unit for column in edges if (unit := unit_of[column])}
    if len(units) > 1:
        raise UserError(f"{name}: {' and '.join(edges)} are in different units.")
    spans, profiles = [], [Profile(column) for column in edges]
    for rows in table:
        for profile in profiles:
            profile.add(rows)
        for column, values in others.items():
            values += map(episode_id, texts(rows[column]).array())
        for role, column in reasoning.items():
            said = read_reasoning(rows, column, role == "stack")
            given = rows.where(said.astype(bool))
            ids = episode_ids(given, episode_column) if episode_column else None
            starts = moments(given, start, required=True)
            ends = moments(given, edges[1], False) if edges[1:] else np.full(len(given), math.inf)
            ends[np.isnan(ends)] = math.inf
            for at, text in enumerate(said[said.astype(bool)]):
                place = f"{name}, {table.source.unit} {given.numbers[at]}"
                episode = None if ids is None else ids[at]
                spans.append(Span(episode, starts[at], ends[at], role, text, place))
    check_decimal_marks(profiles, table.source.delimiter, decimal_comma)
    counts = all(profile.is_numeric and profile.whole for profile in profiles)
    if units == {"steps"} and not counts:
        raise UserError(f"{name}: {' and '.join(edges)} must be whole numbers of steps.")
    unread = {
        value: column
        for column, values in others.items()
        for value in set(values)
        if not value.isdecimal()
    } | {
        value: column
        for column, values in others.items()
        if 1 < len(set(values)) < len(values)  # and so doesn't number the labels
        for value in set(values)
    }
    unit = units.pop() if units else None if counts else "seconds"
    return LabelFile(name, spans, unit, table.names, episode_column, unread)
