"""Reading spans of reasoning from a table, from subtitles, or from a folder of subtitles."""

import html
import math
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import plain
from thinkaloud.importing.tables.cells import Cells, episode_id, episode_ids, one_spelling
from thinkaloud.importing.tables.profile import ColumnProfile, check_decimal_marks
from thinkaloud.importing.tables.readers import open_text, read_table
from thinkaloud.importing.tables.roles import ImportOptions, role_of
from thinkaloud.importing.tables.steps import read_reasoning
from thinkaloud.importing.tables.table import SpooledTable

SUBTITLES = (".srt", ".vtt")
_BROKEN_ARROW = re.compile(r"\s*[\d:]+:\d\d[.,]\d+\s*(?!-->)[-\u2013\u2014>]")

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


class LabelSpan(NamedTuple):
    episode: str | None  # None where all episodes share one clock
    start: float
    end: float  # infinite where it lasts until the next
    role: str  # thought or stack
    text: str
    place: str


class LabelFile:
    def __init__(self, path: Path, options: ImportOptions) -> None:
        encoding = options.encoding
        self.name, self.spans = str(path), list[LabelSpan]()
        self.unit: str | None = "seconds"  # or steps; None where the file doesn't say
        self.columns: list[str] = []
        self.episode_column: str | None = None
        self.possible_ids: dict[str, str] = {}  # without that, values of others, and their columns
        # Options meant for the step table, as `--drop thought` is, take no role away.
        self._renamed = {plain(old): new for old, new in options.rename.items() if _role(new)}
        self._dropped = {plain(name) for name in options.drop if _role(name) in (None, "id")}
        if path.is_dir():
            for file in sorted(each for each in path.iterdir() if each.suffix.lower() in SUBTITLES):
                self.spans += _captions(file, episode_id(file.stem), encoding)
        elif path.suffix.lower() in SUBTITLES:
            self.spans += _captions(path, None, encoding)
        else:
            with TemporaryFile() as scratch:
                table = read_table(path, encoding, lambda name: _role(self._name(name)), scratch)
                self._read(table, options.decimal_comma)
        if not self.spans:
            raise UserError(f"{path} has no labels.")
        for span in self.spans:
            if span.end < span.start:
                raise UserError(f"{span.place}: the span ends before it starts.")

    def _name(self, column: str) -> str:
        return self._renamed.get(plain(column), column)

    def _read(self, table: SpooledTable, decimal_comma: bool) -> None:
        self.columns = list(table.columns)
        names = {c: self._name(c) for c in table.columns if plain(c) not in self._dropped}
        # A renamed column wins; and where spans are given both ways, steps are the more exact.
        ranked = sorted(names, key=lambda c: (names[c] == c, _unit(names[c]) != "steps"))
        columns = {_role(names[column]): column for column in reversed(ranked)}
        self.episode_column = columns.get("episode") or columns.get("id")
        start = columns.get("start") or columns.get("moment")
        texts = {
            "thought": columns.get("thought") or columns.get("text"),
            "stack": columns.get("stack"),
        }
        if start is None or not any(texts.values()):
            raise UserError(
                f"{self.name} has {', '.join(table.columns)}. Labels need start_step or "
                "start_time, and thought or stack; they may have end_step or end_time, and episode."
            )
        edges = [start, columns["end"]] if "end" in columns else [start]
        for role, column in texts.items():
            self.spans += self._spans(table, role, column, edges) if column else ()
        self._find_unit(table, edges, decimal_comma)
        for column in () if self.episode_column else (c for c in names if not _role(names[c])):
            values = [value for batch in table for value in Cells.of(batch, column).map(episode_id)]
            groups = 1 < len(set(values)) < len(values)  # and so doesn't just number the labels
            self.possible_ids |= {
                value: column for value in values if groups or not value.isdecimal()
            }

    def _spans(
        self, table: SpooledTable, role: str, column: str, edges: list[str]
    ) -> Iterator[LabelSpan]:
        for batch in table:
            texts = read_reasoning(Cells.of(batch, column), role == "stack")
            given = texts.astype(bool)
            times = [Cells.of(batch, edge).where(given).times(edge == edges[0]) for edge in edges]
            ends = np.nan_to_num(times[1], nan=math.inf) if times[1:] else times[0] + math.inf
            ids = np.full(len(ends), None)
            if self.episode_column:
                ids = episode_ids(Cells.of(batch, self.episode_column).where(given))
            for at, (text, line) in enumerate(zip(texts[given], batch.numbers[given], strict=True)):
                place = f"{self.name}, {table.unit} {line}"
                yield LabelSpan(ids[at], times[0][at], ends[at], role, text, place)

    def _find_unit(self, table: SpooledTable, edges: list[str], decimal_comma: bool) -> None:
        profiles = [ColumnProfile(table, column) for column in edges]
        for batch in table:
            for profile in profiles:
                profile.add(batch)
        check_decimal_marks(profiles, decimal_comma)
        units = {unit for column in edges if (unit := _unit(self._name(column)))}
        counts = all(profile.whole and not profile.counts["other"] for profile in profiles)
        if len(units) > 1:
            raise UserError(f"{self.name}: {' and '.join(edges)} are in different units.")
        if units == {"steps"} and not counts:
            raise UserError(f"{self.name}: {' and '.join(edges)} must be whole numbers of steps.")
        self.unit = units.pop() if units else None if counts else "seconds"


def _role(name: str) -> str | None:
    words = plain(name).split("_")
    if all(word in _EDGES or word in _UNITS for word in words):
        return next((_EDGES[word] for word in words if word in _EDGES), "moment")
    if (role := role_of(name)) in ("episode", "thought", "stack"):
        return role
    return "text" if plain(name) in _THOUGHTS else "id" if _EPISODE.fullmatch(plain(name)) else None


def _unit(name: str) -> str | None:
    return next((_UNITS[word] for word in plain(name).split("_") if word in _UNITS), None)


def _captions(path: Path, episode: str | None, encoding: str) -> Iterator[LabelSpan]:
    import webvtt  # only here, as it would slow the start of every import

    with open_text(path, encoding) as file:
        lines = [line.rstrip("\r\n") for line in file]
    for number, line in enumerate(lines, 1):
        if _BROKEN_ARROW.match(line):  # SRT would take it for more of the last caption's text
            raise UserError(f"{path}, line {number}: {line[:60]!r} needs --> between its times.")
    lines = list(dropwhile(lambda line: not line.strip(), lines)) or ["WEBVTT"]
    is_vtt = lines[0].startswith("WEBVTT")
    try:
        parsed = webvtt.from_buffer(lines, "vtt" if is_vtt else "srt")
    except ValueError as error:
        raise UserError(f"{path} isn't valid SRT or WebVTT: {error}") from error
    for issue in parsed.parse_issues:
        raise UserError(f"{path}, line {issue.line}: {issue.message[:200]}")
    shown, shown_until = list[str](), 0.0
    for caption in parsed.captions:
        start, end = caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000
        text = one_spelling(caption.text if is_vtt else html.unescape(caption.text))
        said = [line.strip() for line in text.splitlines() if line.strip()]
        # Rolling captions keep the last lines on the screen, above the new one.
        rolled = range(len(said) if start <= shown_until + 0.1 else 0)
        stale = max((count for count in rolled if said[:count] == shown[-count:]), default=0)
        shown, shown_until = said, end
        if text := " ".join(said[stale:]):
            yield LabelSpan(episode, start, end, "thought", text, f"{path}, at {caption.start}")
