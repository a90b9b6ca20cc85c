"""Reading spans of reasoning from a table, from subtitles, or from a folder of subtitles."""

import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.data.tables.cells import moments
from thinkaloud.data.tables.layout import episode_id, episode_ids
from thinkaloud.data.tables.profile import Profile, check_decimal_marks
from thinkaloud.data.tables.readers import read_table
from thinkaloud.data.tables.roles import role_of
from thinkaloud.data.tables.steps import read_reasoning
from thinkaloud.data.tables.subtitles import SUBTITLES, read_cues
from thinkaloud.data.tables.table import Table

# The words of a column's name, as in `start_step` or `Stop time`.
_EDGES = dict.fromkeys(("start", "begin", "from", "first"), "start")
_EDGES |= dict.fromkeys(("end", "stop", "to", "last"), "end")
_UNITS = dict.fromkeys(("step", "steps", "frame"), "steps")
_UNITS |= dict.fromkeys(("time", "timestamp", "s", "(s)", "sec", "second", "seconds"), "seconds")
_THOUGHTS = ("text", "label", "narration", "annotation")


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


def read_labels(path: Path, encoding: str, decimal_comma: bool) -> LabelFile:
    if path.is_dir():
        files = sorted(each for each in path.iterdir() if each.suffix.lower() in SUBTITLES)
        spans = [s for file in files for s in _subtitles(file, episode_id(file.stem), encoding)]
        labels = LabelFile(str(path), spans, "seconds")
    elif path.suffix.lower() in SUBTITLES:
        labels = LabelFile(str(path), _subtitles(path, None, encoding), "seconds")
    else:
        source = read_table(path, encoding, lambda name: _role(name) is not None)
        with TemporaryFile() as scratch:
            labels = _from_table(Table(source, scratch), decimal_comma)
    if not labels.spans:
        raise UserError(f"{path} has no labels.")
    for span in labels.spans:
        if span.end < span.start:
            raise UserError(f"{span.place}: the span ends before it starts.")
    return labels


def _subtitles(path: Path, episode: str | None, encoding: str) -> list[Span]:
    return [
        Span(episode, cue.start, cue.end, "thought", cue.text, f"{path}, line {cue.line}")
        for cue in read_cues(path, encoding)
    ]


def _role(name: str) -> str | None:
    words = plain(name).split("_")
    if all(word in _EDGES or word in _UNITS for word in words):
        return next((_EDGES[word] for word in words if word in _EDGES), "moment")
    if plain(name) in _THOUGHTS:
        return "text"
    return role if (role := role_of(name)) in ("episode", "thought", "stack") else None


def _unit(name: str) -> str | None:
    return next((_UNITS[word] for word in plain(name).split("_") if word in _UNITS), None)


def _from_table(table: Table, decimal_comma: bool) -> LabelFile:
    name, columns = table.source.name, dict[str | None, str]()
    # Where spans are given both ways, steps are the more exact.
    for column in sorted(table.names, key=lambda column: _unit(column) != "steps"):
        columns.setdefault(_role(column), column)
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
    units = {unit for column in edges if (unit := _unit(column))}
    if len(units) > 1:
        raise UserError(f"{name}: {' and '.join(edges)} are in different units.")
    spans, profiles = [], [Profile(column) for column in edges]
    for rows in table:
        for profile in profiles:
            profile.add(rows)
        for role, column in reasoning.items():
            texts = read_reasoning(rows, column, role == "stack")
            given = rows.where(texts.astype(bool))
            ids = episode_ids(given, columns["episode"]) if "episode" in columns else None
            starts = moments(given, start, required=True)
            ends = moments(given, edges[1], False) if edges[1:] else np.full(len(given), math.inf)
            ends[np.isnan(ends)] = math.inf
            for at, text in enumerate(texts[texts.astype(bool)]):
                place = f"{name}, {table.source.unit} {given.numbers[at]}"
                episode = None if ids is None else ids[at]
                spans.append(Span(episode, starts[at], ends[at], role, text, place))
    check_decimal_marks(profiles, table.source.delimiter, decimal_comma)
    counts = all(profile.is_numeric and profile.whole for profile in profiles)
    if units == {"steps"} and not counts:
        raise UserError(f"{name}: {' and '.join(edges)} must be whole numbers of steps.")
    return LabelFile(name, spans, units.pop() if units else None if counts else "seconds")
