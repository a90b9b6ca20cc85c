"""Cutting a table's rows into episodes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.core.text import LONGEST_TEXT, split_words
from thinkaloud.data.tables.layout import Layout
from thinkaloud.data.tables.spans import Labels
from thinkaloud.data.tables.steps import Steps, read_steps
from thinkaloud.data.tables.table import Table


@dataclass(frozen=True)
class Assembly:
    table: Table
    layout: Layout
    labels: Labels | None = None
    thought_offset: int = 0  # the reasoning behind the action in row t is in row t + this
    hold: bool = False  # reasoning lasts until the next is given
    gaps: Counter[str] = field(default_factory=Counter)  # steps that missed a reading, by field
    first_gaps: dict[str, str] = field(default_factory=dict)

    def episodes(self) -> Iterator[Episode]:
        batches = (read_steps(rows, self.layout) for rows in self.table)
        for block in _blocks(batches, self.layout.block_sizes):
            block = block if self.layout.contiguous else _grouped(block)
            starts = _starts(block["episode"])
            block = self._ordered(block, starts)
            self._check_actions(block, starts)
            for start, stop in pairwise([*starts.tolist(), len(block["line"])]):
                yield self._episode({key: array[start:stop] for key, array in block.items()})
        if self.labels is not None:
            self.labels.finish()

    def describe_gaps(self) -> dict[str, str]:
        return {
            name: f"{count:,} missing, each held from the step before; the first is in "
            + self.first_gaps[name]
            for name, count in self.gaps.items()
        }

    def _ordered(self, block: Steps, starts: np.ndarray) -> Steps:
        """Each episode's rows in the order of their steps, or else as they are in the file."""
        episodes = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(block["line"])))
        same, columns = episodes[1:] == episodes[:-1], self.layout.roles.columns
        if "step" in block:
            if (same & (np.diff(block["step"]) < 0)).any():
                block = _take(block, np.lexsort((block["step"], episodes)))
            if (repeated := same & (np.diff(block["step"]) == 0)).any():
                row = int(np.argmax(repeated))
                earlier = f"{self.table.source.unit} {block['line'][row]}"
                reason = f"the episode has this step already, in {earlier}. Do two share an id?"
                raise self._fault(block, row + 1, columns["step"], reason)
        elif "time" in block and (backward := same & (np.diff(block["time"]) < 0)).any():
            # Rows out of order, or a countdown, midnight, or two episodes with one id?
            column = columns["time"]
            reason = (
                f"the time goes back. To sort the rows by it, add --rename {column}=step; to keep "
                f"their order, --kinds {column}=note."
            )
            raise self._fault(block, int(np.argmax(backward)) + 1, column, reason)
        return block

    def _check_actions(self, block: Steps, starts: np.ndarray) -> None:
        may_lack = np.zeros(len(block["line"]), bool)
        may_lack[np.roll(starts, -1) - 1] = True
        if not self.layout.description.exported:
            may_lack[starts] = False
        if (lacking := ~block["acted"] & ~may_lack).any():
            reason = "it is empty. Only the row after an episode's last step may have no action."
            raise self._fault(block, int(np.argmax(lacking)), self.layout.action.columns[0], reason)

    def _fault(self, block: Steps, row: int, column: str, reason: str) -> UserError:
        step = f"{block['step'][row]:.15g}" if "step" in block else None
        place = {"episode": block["episode"][row], "step": step}
        return self.table.fault(block["line"][row], column, reason, **place)

    def _episode(self, rows: Steps) -> Episode:
        count = len(rows["line"]) - (not rows["acted"][-1])
        notes = self._notes(rows, count)
        reasoning = self._reasoning(rows, count, notes)
        origins = np.zeros(count, np.uint8)
        if "step.origin" in rows:
            origins[:] = [origin or Origin.NONE for origin in rows["step.origin"][:count]]
        for texts in reasoning.values():
            origins[texts.astype(bool) & (origins == 0)] = Origin.TEACHER
        advised = "advised" in rows and count > 0 and rows["advised"][:count].all()
        thought_of = rows["advised.thought"][:count] if "advised.thought" in rows else None
        self._check_words(rows, "thought", reasoning.get("thought", ()))
        numbered = self.layout.description.numbered
        return Episode(
            observations={
                each.field.name: self._observed(rows, each.field)
                for each in self.layout.observations
            },
            actions=rows["action"][:count],
            rewards=_rewards(rows["reward"], count) if "reward" in rows else None,
            thoughts=reasoning.get("thought"),
            stacks=reasoning.get("stack"),
            origins=origins,
            advised_thoughts=thought_of if thought_of is not None and any(thought_of) else None,
            advised_actions=rows["advised.action"][:count] if advised else None,
            notes=notes,
            outcome=_last(rows, "episode.outcome") or Outcome.UNKNOWN,
            truncated=bool(_last(rows, "episode.truncated")),
            halt_reason=_last(rows, "episode.halt_reason"),
            halted_reasoning=_last(rows, "episode.halted_reasoning"),
            seed=_last(rows, "episode.seed"),
            id=_last(rows, "episode.name") if numbered else rows["episode"][0],
        )

    def _observed(self, rows: Steps, field: Field) -> np.ndarray:
        values = rows["observations", field.name]
        if field.kind is Kind.TEXT:
            self._check_words(rows, field.name, values)
        if not field.fill:
            return values
        for row in np.flatnonzero(np.isnan(values).reshape(len(values), -1).any(1)).tolist():
            last = values[row - 1] if row else field.fill_row
            values[row] = np.where(np.isnan(values[row]), last, values[row])
            self.gaps[field.name] += 1
            self.first_gaps.setdefault(field.name, _place(rows, row))
        return values

    def _check_words(self, rows: Steps, name: str, texts: Iterable[str | None]) -> None:
        for row, text in enumerate(texts):
            try:
                if text and len(text) > LONGEST_TEXT:
                    split_words(text)
            except UserError as error:
                place = f"{self.table.source.name}, {_place(rows, row)}"
                raise UserError(f"{place}, {name}: {error}") from error

    def _notes(self, rows: Steps, count: int) -> dict[str, np.ndarray]:
        notes = {}
        for binding in self.layout.notes:
            name = binding.field.name
            values, given = rows["notes", name], rows["noted", name]
            if name == "step" and values.tolist() == list(range(len(values))):
                continue
            if given[-1]:
                notes[name] = values
            elif given.any():
                notes[name] = values[:count]
        return notes

    def _reasoning(
        self, rows: Steps, count: int, notes: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The thoughts and stacks, if any. Those that belong to no action go into the notes."""
        reasoning = {}
        joined = {} if self.labels is None else self.labels.of(rows, count)
        for role in ("thought", "stack"):
            texts = rows.get(role)
            if texts is not None and (self.thought_offset or len(texts) > count):
                texts, spare = _aligned(texts, count, self.thought_offset)
                if any(spare):
                    notes[f"spare_{role}"] = spare
            if role in joined:
                texts = self._merged(rows, role, texts, joined[role])
            if texts is not None and any(texts):
                reasoning[role] = _held(texts) if self.hold else texts
        return reasoning

    def _merged(self, rows: Steps, role: str, own: Any, joined: np.ndarray) -> np.ndarray:
        if own is None:
            return joined
        if (differ := own.astype(bool) & joined.astype(bool) & (own != joined)).any():
            row, column = int(np.argmax(differ)), self.layout.roles.columns[role]
            reason = (
                f"{own[row]!r} is {joined[row]!r} in the labels. To use the labels alone, add "
                f"--drop {column}."
            )
            raise self._fault(rows, row, column, reason)
        return np.where(own.astype(bool), own, joined)


def _place(rows: Steps, row: int) -> str:
    return f"episode {rows['episode'][0]}, step {rows['step'][row] if 'step' in rows else row:.15g}"


def _blocks(batches: Iterator[Steps], sizes: list[int]) -> Iterator[Steps]:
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


def _grouped(steps: Steps) -> Steps:
    """The rows with the episodes in the order in which they first appear."""
    numbers: dict[str, int] = {}
    order = np.fromiter((numbers.setdefault(id, len(numbers)) for id in steps["episode"]), np.int64)
    return _take(steps, np.argsort(order, kind="stable"))


def _take(steps: Steps, rows: slice | np.ndarray) -> Steps:
    return {key: array[rows] for key, array in steps.items()}


def _starts(ids: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))


def _last(rows: Steps, role: str) -> Any:
    """The episode's value in a column that may give it in every row or in only one."""
    return next((v for v in rows[role][::-1] if v is not None), None) if role in rows else None


def _rewards(given: np.ndarray, count: int) -> np.ndarray | None:
    """An empty cell is no reward. One in the row after the last action is for that action."""
    empty = np.isnan(given)
    if len(given) == count and not empty.any():
        return given
    if empty.all():
        return None
    rewards = np.where(empty, 0.0, given)
    rewards[count - 1 : count] += rewards[count:].sum()
    return rewards[:count]


def _aligned(texts: np.ndarray, count: int, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """The text of each action, and those that are left in their rows."""
    rows = np.arange(count) + offset
    inside = (rows >= 0) & (rows < len(texts))
    aligned, spare = np.full(count, None), texts.copy()
    aligned[inside], spare[rows[inside]] = texts[rows[inside]], None
    return aligned, spare


def _held(texts: np.ndarray) -> np.ndarray:
    return texts[np.maximum.accumulate(np.arange(len(texts)) * texts.astype(bool))]
