"""Cutting a table's rows into episodes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.images import IMAGE_SIZE, shrunk_shape
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.text import LONGEST_TEXT, split_words
from thinkaloud.data.checks import placed
from thinkaloud.importing.tables.roles import PER_EPISODE
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.spans import LabelJoiner
from thinkaloud.importing.tables.steps import Steps, read_steps
from thinkaloud.importing.tables.table import FILE_ROWS, EpisodeRows


@dataclass(frozen=True)
class EpisodeReader:
    schema: TableSchema
    labels: LabelJoiner | None = None
    thought_offset: int = 0  # the reasoning behind the action in row t is in row t + this
    hold: bool = False  # reasoning lasts until the next is given
    image_size: int | None = IMAGE_SIZE  # the most pixels on the shorter side of a camera's frames
    self_ending: bool = False  # so an episode may be done before its first action
    _cameras: dict[str, Field] = field(default_factory=dict)  # as their first frames show them
    _gaps: Counter[str] = field(default_factory=Counter)  # steps that missed a reading, by field
    _first_gaps: dict[str, str] = field(default_factory=dict)

    def read(self) -> tuple[Spaces, Iterator[Episode]]:
        episodes, spaces = self._episodes(), self.schema.spaces
        first = next(episodes)
        fields = tuple(self._cameras.get(each.name, each) for each in spaces.observation)
        return replace(spaces, observation=fields), chain([first], episodes)

    def _episodes(self) -> Iterator[Episode]:
        batches = (read_steps(batch, self.schema) for batch in self.schema.table)
        for block in _blocks(batches, self.schema.block_sizes):
            numbers = pa.array(block["episode"], pa.string()).dictionary_encode().indices.to_numpy()
            keys = (block["step"], numbers) if "step" in block else (numbers,)
            if not self.schema.contiguous or _in_episode(np.diff(keys[0]) < 0, numbers).any():
                block, numbers = _take(block, np.lexsort(keys)), np.sort(numbers)
            self._check_rows(block, numbers)
            for start, stop in pairwise([0, *np.bincount(numbers).cumsum().tolist()]):
                yield self._episode(_take(block, slice(start, stop)))
        if self.labels is not None:
            self.labels.finish()

    def describe_gaps(self) -> dict[str, str]:
        text = "{:,} missing, each held from the step before; the first is in {}"
        return {name: text.format(self._gaps[name], at) for name, at in self._first_gaps.items()}

    def _check_rows(self, block: Steps, numbers: np.ndarray) -> None:
        columns = self.schema.roles.columns
        table, lines = self.schema.table, block["line"]
        same = np.diff(block["step"]) == 0 if "step" in block else np.ones(len(lines) - 1, bool)
        if (twice := _in_episode(same & (np.diff(lines // FILE_ROWS) != 0), numbers)).any():
            reason = (
                f"the episode is in {table.locate(lines[twice.argmax() - 1])[0]} too. If each file "
                "numbers its own, add --ids-per-file; if it goes on here, number its steps."
            )
            self._refuse(block, twice, columns["episode"], reason)
        if "step" in block:
            repeated = _in_episode(same, numbers)
            _, earlier = table.locate(lines[repeated.argmax() - 1])
            reason = f"the episode has this step already, in {earlier}. Do two share an id?"
            self._refuse(block, repeated, columns["step"], reason)
        elif column := columns.get("time"):
            # Rows out of order, or a countdown, midnight, or two episodes with one id?
            reason = (
                f"the time goes back. To sort the rows by it, add --rename {column}=step; to keep "
                f"their order, --kinds {column}=note."
            )
            self._refuse(block, _in_episode(np.diff(block["time"]) < 0, numbers), column, reason)
        is_first = np.diff(numbers, prepend=-1) > 0
        may_lack = np.roll(is_first, -1) & (
            ~is_first | self.schema.metadata.exported | self.self_ending
        )
        reason = "it is empty. Only the row after an episode's last step may have no action."
        self._refuse(block, ~block["acted"] & ~may_lack, self.schema.action.columns[0], reason)

    def _refuse(self, rows: Steps, wrong: np.ndarray, column: str, reason: str) -> None:
        for row in np.flatnonzero(wrong):
            step = f"{rows['step'][row]:.15g}" if "step" in rows else None
            keys = {"episode": rows["episode"][row], "step": step}
            raise UserError(
                f"{self.schema.table.place(rows['line'][row], column, **keys)}: {reason}"
            )

    def _episode(self, rows: Steps) -> Episode:
        count = len(rows["line"]) - (not rows["acted"][-1])
        notes = self._notes(rows, count)
        reasoning = self._reasoning(rows, count, notes)
        if "thought" in reasoning:
            self._check_words(rows, "thought", reasoning["thought"])
        if self.schema.spaces.action.kind is Kind.TEXT:
            self._check_words(rows, "action", rows["action"][:count])
        origins = np.zeros(count, np.uint8)
        if "step.origin" in rows:
            origins[:] = [origin or Origin.NONE for origin in rows["step.origin"][:count]]
        for texts in reasoning.values():
            origins[texts.astype(bool) & (origins == 0)] = Origin.TEACHER
        facts: dict[str, Any] = {  # a column may give its episode's value in every row, or in one
            name: value
            for name in PER_EPISODE
            for value in rows.get(f"episode.{name}", ())
            if value is not None
        }
        name = facts.pop("name", None)
        if "advised" in rows and count and rows["advised"][:count].all():
            facts["advised_actions"] = rows["advised.action"][:count]
        if "advised.thought" in rows and any(rows["advised.thought"][:count]):
            facts["advised_thoughts"] = rows["advised.thought"][:count]
        return Episode(
            observations={f.name: self._observed(rows, f, c) for f, c in self.schema.observations},
            actions=rows["action"][:count],
            rewards=_rewards(rows["reward"], count) if "reward" in rows else None,
            thoughts=reasoning.get("thought"),
            stacks=reasoning.get("stack"),
            origins=origins,
            notes=notes,
            id=name if self.schema.metadata.numbered else rows["episode"][0],
            **facts,
        )

    def _observed(self, rows: Steps, field: Field, columns: tuple[str, ...]) -> np.ndarray:
        if columns[0] in self.schema.cameras:
            return self._frames(rows, field, columns[0])
        values = rows["observations", field.name]
        if field.kind is Kind.TEXT:
            self._check_words(rows, field.name, values)
        if not (field.fill and (gaps := np.isnan(values)).any()):
            return values
        missed = np.flatnonzero(gaps.reshape(len(gaps), -1).any(1))
        self._gaps[field.name] += len(missed)
        self._first_gaps.setdefault(field.name, _place(rows, missed[0]))
        return field.filled(_held(values, ~gaps), None)

    def _frames(self, rows: Steps, field: Field, column: str) -> np.ndarray:
        """A camera's frames, made small one by one, exactly as an agent will make them."""
        name, times = field.name, rows.get("time")
        times = None if times is None or np.isnan(times).any() else times
        told = EpisodeRows(rows["episode"][0], rows["line"], times, rows["observations", name])
        frames = []
        try:
            for frame in self.schema.cameras[column](told):
                if name not in self._cameras:
                    shape = shrunk_shape(frame.shape, self.image_size)
                    self._cameras[name] = replace(field, shape=shape)
                frames.append(self._cameras[name].encode([frame]))
        except UserError as error:
            raise UserError(
                f"{self.schema.table.name}, episode {told.episode}: {error} To leave this camera "
                f"out, add --drop {column}."
            ) from error
        return np.concatenate(frames)

    def _check_words(self, rows: Steps, name: str, texts: np.ndarray) -> None:
        for row, text in enumerate(texts.tolist()):
            if text and len(text) > LONGEST_TEXT:
                with placed(f"{self.schema.table.name}, {_place(rows, row)}, {name}"):
                    split_words(text)

    def _notes(self, rows: Steps, count: int) -> Columns:
        notes = {}
        for note, _ in self.schema.notes:
            values, given = rows["notes", note.name], rows["noted", note.name]
            usual = note.name == "step" and values.tolist() == list(range(len(values)))
            if not usual and given.any():
                notes[note.name] = values if given[-1] else values[:count]
        if (missing := self._missing(rows)).any():
            notes.setdefault("missing", missing)
        return notes

    def _missing(self, rows: Steps) -> np.ndarray:
        """For each row, the fields whose readings are filled in, so that none passes for real."""
        names = np.full(len(rows["line"]), None)
        for name in (each.name for each, _ in self.schema.observations if each.fill):
            gaps = np.isnan(rows["observations", name]).reshape(len(names), -1).any(1)
            names[gaps] = [f"{before}, {name}" if before else name for before in names[gaps]]
        return names

    def _reasoning(self, rows: Steps, count: int, notes: Columns) -> Columns:
        """The thoughts and stacks, if any. Those that belong to no action go into the notes."""
        reasoning = {} if self.labels is None else self.labels.of(rows, count)
        for role in (role for role in ("thought", "stack") if role in rows):
            texts, column = rows[role], self.schema.roles.columns[role]
            if self.thought_offset or len(texts) > count:
                texts, spare = _aligned(texts, count, self.thought_offset)
                if any(spare):
                    notes[f"spare_{role}"] = spare
            if (joined := reasoning.get(role)) is not None:
                differ = texts.astype(bool) & joined.astype(bool) & (texts != joined)
                reason = (
                    f"{texts[differ.argmax()]!r} is {joined[differ.argmax()]!r} in the labels. To "
                    f"use the labels alone, add --drop {column}."
                )
                self._refuse(rows, differ, column, reason)
                texts = np.where(texts.astype(bool), texts, joined)
            reasoning[role] = texts
        return {
            role: _held(texts, texts.astype(bool)) if self.hold else texts
            for role, texts in reasoning.items()
            if any(texts)
        }


def _blocks(batches: Iterator[Steps], sizes: Iterable[int]) -> Iterator[Steps]:
    """The same rows in blocks of these sizes, each filled in place so that no row is held twice."""
    steps = next(batches)
    for size in sizes:
        block = {key: np.empty((size, *a.shape[1:]), a.dtype) for key, a in steps.items()}
        start = 0
        while start < size:
            steps = steps if len(steps["line"]) else next(batches)
            count = min(size - start, len(steps["line"]))
            for key, array in steps.items():
                block[key][start : start + count] = array[:count]
            steps, start = _take(steps, slice(count, None)), start + count
        yield block


def _take(steps: Steps, rows: slice | np.ndarray) -> Steps:
    return {key: array[rows] for key, array in steps.items()}


def _in_episode(between: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each row, what holds between it and the row before, if they are of one episode."""
    return np.concatenate([[False], between & (np.diff(numbers) == 0)])


def _place(rows: Steps, row: int) -> str:
    return f"episode {rows['episode'][0]}, step {rows['step'][row] if 'step' in rows else row:.15g}"


def _rewards(given: np.ndarray, count: int) -> np.ndarray | None:
    """An empty cell is no reward. One in the row after the last action is for that action."""
    empty = np.isnan(given)
    if len(given) == count and not empty.any():
        return given
    rewards = np.where(empty, 0.0, given)
    rewards[count - 1 : count] += rewards[count:].sum()
    return None if empty.all() else rewards[:count]


def _aligned(texts: np.ndarray, count: int, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """The text of each action, and those that are left in their rows."""
    rows = np.arange(count) + offset
    inside = (rows >= 0) & (rows < len(texts))
    aligned, spare = np.full(count, None), texts.copy()
    aligned[inside], spare[rows[inside]] = texts[rows[inside]], None
    return aligned, spare


def _held(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Each entry that isn't given as the last above it that is."""
    rows = (given.T * np.arange(len(values), dtype=np.int32)).T
    return np.take_along_axis(values, np.maximum.accumulate(rows), 0)
