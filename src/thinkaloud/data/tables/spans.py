"""Joining spans of reasoning to the steps that they cover."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.data.tables.label_files import LabelFile, LabelSpan
from thinkaloud.data.tables.schema import TableSchema
from thinkaloud.data.tables.steps import Steps

CALENDAR = 1e8  # so many seconds are a date, and not the time since a recording began
ROUNDING = 5.1e-4  # seconds; subtitles round to a thousandth


class LabelJoiner:
    """Where spans overlap, the one that starts later wins. Gaps stay unknown."""

    def __init__(
        self,
        file: LabelFile,
        schema: TableSchema,
        unit: str | None,
        ends: str | None,
        start: float | None,
    ) -> None:
        self._file, self._first_time, self._start_time = file, schema.first_time, start
        self.unit = _choose_unit(file, "time" in schema.roles.columns, unit)
        grouped: dict[tuple[str | None, str], list[LabelSpan]] = {}
        for span in sorted(file.spans, key=lambda span: (span.start, -span.end)):
            grouped.setdefault((span.episode, span.role), []).append(span)
        self.includes_end = _includes_end(self.unit, list(grouped.values()), ends)
        self._tracks = {key: _Track(spans, self.includes_end) for key, spans in grouped.items()}
        self._shared = file.spans[0].episode is None
        self._unmet = {span.episode: span for span in reversed(file.spans)}
        gaps = [b.start - a.start for spans in grouped.values() for a, b in pairwise(spans)]
        endless = len(gaps) > 1 and all(span.end == math.inf for span in file.spans)
        self._usual_gap = np.quantile(gaps, 0.75, method="lower") if endless else math.inf
        self._per_step = False
        self._periods: list[tuple[float, float, str]] = []

    def of(self, rows: Steps, count: int) -> dict[str, np.ndarray]:
        """The thoughts and stacks of an episode's first `count` rows."""
        episode = rows["episode"][0]
        key = None if self._shared else episode
        self._unmet.pop(key, None)
        if column := self._file.possible_ids.get(episode):
            raise UserError(
                f"{self._file.name}: the column {column} seems to say which episode a label is "
                f"for. Add --rename {column}=episode if it does, or else --drop {column}."
            )
        tracks = {r: self._tracks[key, r] for r in ("thought", "stack") if (key, r) in self._tracks}
        if not tracks or not count:
            return {}
        clock = self._clock(rows, count)
        if self._shared:
            self._periods.append((clock[0], clock[-1], episode))
        for track in () if self._shared else tracks.values():
            # In seconds, a thought may trail off after the last step.
            stray = track.spans[-1] if self.unit == "steps" else track.spans[0]
            if stray.start > clock[-1] + 1 or track.reach[-1] < clock[0]:
                raise UserError(
                    f"{stray.place}: the span is outside episode {episode}, which runs from "
                    f"{clock[0]:g} to {clock[-1]:g} {self.unit}."
                )
        period = np.median(np.diff(clock)) if count > 1 else math.inf
        # Where nearly every step has its own label, a step without one is unknown.
        per_step = self._usual_gap < 1.5 * period < math.inf
        self._per_step |= bool(per_step)
        if self.unit == "seconds":  # a step at a label's start may have been rounded to before it
            times = np.abs(rows["time"][:count])
            error = ROUNDING + np.where(times < CALENDAR, times * np.finfo(np.float32).eps, 0)
            clock = clock + np.minimum(error.max(), max(period / 4, 1e-6))
        return {role: track.texts(clock, per_step) for role, track in tracks.items()}

    def _clock(self, rows: Steps, count: int) -> np.ndarray:
        if self.unit == "steps":
            return rows["step"][:count] if "step" in rows else np.arange(count, dtype=float)
        times = rows["time"][:count]
        if np.isnan(times).any() or (np.diff(times) < 0).any():
            row = int(np.argmax(np.isnan(times) | (np.diff(times, prepend=-np.inf) < 0)))
            raise UserError(
                f"Labels in seconds need times that can be read and don't go back, unlike that of "
                f"episode {rows['episode'][0]}, step {row}. Write 62.5, 1:02.5 or "
                "2024-03-01T10:01:02.5."
            )
        if self._start_time is not None:
            return times - self._start_time
        if times[0] > CALENDAR > self._file.spans[0].start:
            return times - (self._first_time if self._shared else times[0])
        return times

    def finish(self) -> None:
        """Refuse labels that have missed their steps."""
        name = self._file.name
        for episode, span in self._unmet.items():
            column = self._file.episode_column
            named = f", which the column {column} names" if column else ""
            raise UserError(f"{span.place}: the table has no episode {episode!r}{named}.")
        for before, after in pairwise(sorted(self._periods)):
            if after[0] <= before[1]:
                raise UserError(
                    f"{name} doesn't say which episode a label is for, and episodes {before[2]} "
                    f"and {after[2]} cover the same {self.unit}. Add an episode column, or give a "
                    "folder with a subtitle file named after each episode."
                )
        if not self.summary()["spans_on_a_step"]:
            raise UserError(
                f"No label in {name} covers a step. If their clock isn't the table's, give the "
                "table's time at which it starts: --labels-start SECONDS."
            )

    def summary(self) -> dict[str, Any]:
        ends = "included" if self.includes_end else "excluded"
        return {
            "unit": self.unit,
            "ends": "each label is for one step" if self._per_step else ends,
            "spans": len(self._file.spans),
            "spans_on_a_step": sum(int(track.used.sum()) for track in self._tracks.values()),
        }


class _Track:
    """One episode's thoughts, or its stacks, in the order of their starts."""

    def __init__(self, spans: list[LabelSpan], includes_end: bool) -> None:
        for before, after in pairwise(spans):
            if before[1:3] == after[1:3] and before.text != after.text:
                raise UserError(
                    f"{after.place} and {before.place} label the same span differently."
                )
        self.spans = spans
        self._starts = [span.start for span in spans]
        nexts = [*self._starts[1:], math.inf]
        self._ends = [
            following if span.end == math.inf else span.end + includes_end / 2
            for span, following in zip(spans, nexts, strict=True)
        ]
        self.reach = list(accumulate(self._ends, max))
        self.used = np.zeros(len(spans), bool)

    def texts(self, clock: np.ndarray, per_step: bool) -> np.ndarray:
        texts = np.full(len(clock), None)
        for at in range(bisect_right(self.reach, clock[0]), bisect_right(self._starts, clock[-1])):
            first, stop = np.searchsorted(clock, (self._starts[at], self._ends[at]))
            stop = min(stop, first + 1) if per_step else stop
            texts[first:stop] = self.spans[at].text
            self.used[at] |= stop > first
        return texts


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


def _includes_end(unit: str, tracks: list[list[LabelSpan]], chosen: str | None) -> bool:
    """People write both 0-4, 5-9 and 0-5, 5-10. The second shows in spans that touch."""
    if chosen not in (None, "included", "excluded"):
        raise unknown("kind of end", chosen, ("included", "excluded"))
    if unit == "seconds" and chosen == "included":
        raise UserError("--labels-ends is for spans in steps. One in seconds excludes its end.")
    if unit == "seconds" or chosen:
        return chosen == "included"
    touching = any(a.end == b.start for spans in tracks for a, b in pairwise(spans))
    return not touching or any(span.start == span.end for spans in tracks for span in spans)
