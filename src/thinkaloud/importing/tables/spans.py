"""Joining spans of reasoning to the steps that they cover."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.spaces import Columns
from thinkaloud.importing.tables.label_files import LabelFile, LabelSpan
from thinkaloud.importing.tables.roles import ImportOptions
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.steps import Steps
from thinkaloud.importing.tables.table import CALENDAR

ROUNDING = 5.1e-4  # seconds; subtitles round to a thousandth

type Track = list[LabelSpan]
"""One episode's thoughts, or its stacks, in the order of their starts."""


class LabelJoiner:
    """Where spans overlap, the one that starts later wins. Gaps stay unknown."""

    def __init__(self, file: LabelFile, schema: TableSchema, options: ImportOptions) -> None:
        self._file, self._first_time = file, schema.first_time
        self._start_time = options.labels_start
        self._unit = _choose_unit(file, "time" in schema.roles.columns, options.labels_unit)
        tracks: dict[tuple[str | None, str], Track] = {}
        for span in sorted(file.spans, key=lambda span: (span.start, -span.end)):
            tracks.setdefault((span.episode, span.role), []).append(span)
        pairs = [pair for track in tracks.values() for pair in pairwise(track)]
        for a, b in pairs:
            if (a.start, a.end) == (b.start, b.end) and a.text != b.text:
                raise UserError(f"{b.place} and {a.place} label the same span differently.")
        # People write both 0-4, 5-9 and 0-5, 5-10. The second shows in spans that touch.
        touching = any(a.end == b.start for a, b in pairs)
        excluded = self._unit == "seconds" or (
            touching and all(s.start < s.end for s in file.spans)
        )
        self._ends = options.labels_ends or ("excluded" if excluded else "included")
        if self._ends not in ("included", "excluded"):
            raise unknown("kind of end", self._ends, ("included", "excluded"))
        if (self._unit, self._ends) == ("seconds", "included"):
            raise UserError("--labels-ends is for spans in steps. One in seconds excludes its end.")
        self._tracks = {
            key: _ended(track, self._ends == "included") for key, track in tracks.items()
        }
        endless = len(pairs) > 1 and all(span.end == math.inf for span in file.spans)
        gaps = [b.start - a.start for a, b in pairs] if endless else [math.inf]
        self._usual_gap = np.quantile(gaps, 0.75, method="lower")
        self._unmet = {span.episode: span for span in reversed(file.spans)}
        self._used: set[LabelSpan] = set()
        self._periods: list[tuple[float, float, str]] = []  # of episodes that share the labels

    def of(self, rows: Steps, count: int) -> Columns:
        """The thoughts and stacks of an episode's first `count` rows."""
        episode = rows["episode"][0]
        if column := self._file.possible_ids.get(episode):
            raise UserError(
                f"{self._file.name}: the column {column} seems to say which episode a label is "
                f"for. Add --rename {column}=episode if it does, or else --drop {column}."
            )
        key = self._file.spans[0].episode and episode
        self._unmet.pop(key, None)
        roles = [role for role in ("thought", "stack") if (key, role) in self._tracks]
        if not roles or not count:
            return {}
        clock = self._clock(rows, count)
        if key is None:
            self._periods.append((clock[0], clock[-1], episode))
        for track, reach in (self._tracks[key, role] for role in roles if key):
            # In seconds, a thought may trail off after the last step.
            stray = track[-1] if self._unit == "steps" else track[0]
            if stray.start > clock[-1] + 1 or reach[-1] < clock[0]:
                raise UserError(
                    f"{stray.place}: the span is outside episode {episode}, which runs from "
                    f"{clock[0]:g} to {clock[-1]:g} {self._unit}."
                )
        period = np.median(np.diff(clock)) if count > 1 else math.inf
        if self._unit == "seconds":  # a step at a label's start may have been rounded to before it
            latest = np.abs(rows["time"][:count]).max()
            error = ROUNDING + (latest < CALENDAR) * latest * np.finfo(np.float32).eps
            clock = clock + min(error, max(period / 4, 1e-6))
        # Where nearly every step has its own label, a step without one is unknown.
        if per_step := bool(self._usual_gap < 1.5 * period < math.inf):
            self._ends = "each label is for one step"
        return {role: self._texts(*self._tracks[key, role], clock, per_step) for role in roles}

    def _texts(
        self, track: Track, reach: list[float], clock: np.ndarray, per_step: bool
    ) -> np.ndarray:
        texts, begun = (
            np.full(len(clock), None),
            bisect_right(track, clock[-1], key=lambda s: s.start),
        )
        for span in track[bisect_right(reach, clock[0]) : begun]:
            first, stop = np.searchsorted(clock, (span.start, span.end))
            if stop > first:
                texts[first : first + 1 if per_step else stop] = span.text
                self._used.add(span)
        return texts

    def _clock(self, rows: Steps, count: int) -> np.ndarray:
        if self._unit == "steps":
            return rows["step"][:count] if "step" in rows else np.arange(count, dtype=float)
        times, first = rows["time"][:count], self._file.spans[0]
        for row in np.flatnonzero(~(np.diff(times, prepend=-np.inf) >= 0)):
            raise UserError(
                f"Labels in seconds need times that can be read and don't go back, unlike that of "
                f"episode {rows['episode'][0]}, step {row}. Write 62.5, 1:02.5 or "
                "2024-03-01T10:01:02.5."
            )
        if self._start_time is None and times[0] > CALENDAR > first.start:
            return times - (times[0] if first.episode else self._first_time)
        return times - (self._start_time or 0)

    def finish(self) -> None:
        """Refuse labels that have missed their steps."""
        name, column = self._file.name, self._file.episode_column
        for episode, span in self._unmet.items():
            named = f", which the column {column} names" if column else ""
            raise UserError(f"{span.place}: the table has no episode {episode!r}{named}.")
        for before, after in pairwise(sorted(self._periods)):
            if after[0] <= before[1]:
                raise UserError(
                    f"{name} doesn't say which episode a label is for, and episodes {before[2]} "
                    f"and {after[2]} cover the same {self._unit}. Add an episode column, or give a "
                    "folder with a subtitle file named after each episode."
                )
        if not self._used:
            raise UserError(
                f"No label in {name} covers a step. If their clock isn't the table's, give the "
                "table's time at which it starts: --labels-start SECONDS."
            )

    def summary(self) -> dict[str, Any]:
        counts = {"spans": len(self._file.spans), "spans_on_a_step": len(self._used)}
        return {"unit": self._unit, "ends": self._ends, **counts}


def _ended(track: Track, includes_end: bool) -> tuple[Track, list[float]]:
    """The spans with ends that they exclude, and the latest end of each span and those before."""
    nexts = [*(span.start for span in track[1:]), math.inf]
    ended = [
        span._replace(end=following if span.end == math.inf else span.end + includes_end / 2)
        for span, following in zip(track, nexts, strict=True)
    ]
    return ended, list(accumulate((span.end for span in ended), max))


def _choose_unit(file: LabelFile, has_times: bool, chosen: str | None) -> str:
    if chosen not in (None, "steps", "seconds"):
        raise unknown("unit", chosen, ("steps", "seconds"))
    if chosen and file.unit and chosen != file.unit:
        raise UserError(f"{file.name} is in {file.unit}, not {chosen}.")
    unit = chosen or file.unit
    if unit is None and has_times:
        raise UserError(
            f"The spans of {file.name} could be in steps or in seconds. Say which with "
            "--labels-unit, or by naming the column start_step or start_time."
        )
    if unit == "seconds" and not has_times:
        raise UserError(f"{file.name} is in seconds, so the table needs a time column.")
    return unit or "steps"
