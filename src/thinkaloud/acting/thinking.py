"""Choosing a thought: each level keeps its clause, unless its gate opens and it writes another."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np

from thinkaloud.acting.sampling import OVERDUE, Pick, Sampler, draw, draw_in_time
from thinkaloud.core.text import SEPARATOR, split_thought

type Thoughts = Sequence[str | None] | np.ndarray

_ALTERNATIVES = 32
_LOOSE_CUTOFF = 0.01  # for words, when the aim is another thought
_LOOSE_TEMPERATURE = 1.5


class ThoughtCache(Protocol):
    """What a network holds of a step, with a row for each frame."""

    confidence: np.ndarray  # the probability of the choices that made each thought

    def take(self, rows: np.ndarray) -> Self:
        """Copies of some frames, with their confidence reset."""


def copied_clauses(blank: Any, above: Sequence[Any], previous: Any = None) -> tuple[Any, Any]:
    """The two that a level may copy from, given those above it and, if it speaks, its own last."""
    outer, nearest = [blank, blank, *above][-2:]
    return nearest, outer if previous is None else previous


class Thinker[Cache: ThoughtCache](ABC):
    """A subclass runs the networks, in `_gate` and `_decode`."""

    clauses: int

    @abstractmethod
    def _gate(self, depth: int, cache: Cache, clauses: np.ndarray) -> np.ndarray:
        """Run a level, whose own clause is still the last step's: the log-odds that it changes."""

    @abstractmethod
    def _decode(self, depth: int, cache: Cache, rows: np.ndarray, pick: Pick) -> list[str]:
        """A clause for each of these rows, from the level that has just run."""

    def split(self, thoughts: Thoughts) -> np.ndarray:
        """[clauses, thoughts]"""
        texts = [each or "" for each in thoughts]
        return np.array(
            [*zip(*map(split_thought, texts), strict=True)] if self.clauses == 2 else [texts],
            object,
        )

    def choose_thoughts(
        self, cache: Cache, history: Thoughts, samplers: Sequence[Sampler], cutoff: float
    ) -> list[str | None]:
        if not self.clauses:
            return [None] * len(samplers)
        clauses = self.split(history)
        for depth in range(self.clauses):
            gate = self._gate(depth, cache, clauses)
            self._renew(depth, gate, cache, clauses[depth], samplers, cutoff)
        return [SEPARATOR.join(each) for each in clauses.T]

    def _renew(
        self,
        depth: int,
        gate: np.ndarray,
        cache: Cache,
        clauses: np.ndarray,
        samplers: Sequence[Sampler],
        cutoff: float,
    ) -> None:
        """Rewrite the clauses whose gate opens."""
        key, logits = ("gate", depth), np.zeros((len(clauses), 2), np.float32)
        logits[:, 1:] = gate
        if not all(clauses):
            logits[clauses == "", 0] = -np.inf  # there is nothing to keep
        was_overdue = [sampler.is_overdue(key) for sampler in samplers]
        opens, probs = draw_in_time(logits, samplers, cutoff, key)
        cache.confidence *= opens.choose(probs.T)
        if len(rows := opens.nonzero()[0]):
            overdue = np.array(was_overdue)
            cutoffs = np.where(overdue, _LOOSE_CUTOFF, cutoff)
            written = self._write(depth, cache, rows, samplers, cutoffs)
            for row in rows[overdue[rows] & (clauses[rows] == written)]:
                samplers[row].state[key] = OVERDUE  # it only repeated itself
            clauses[rows] = written

    def _write(
        self,
        depth: int,
        cache: Cache,
        rows: np.ndarray,
        samplers: Sequence[Sampler],
        cutoffs: np.ndarray,
        temperature: float = 1.0,
    ) -> list[str]:
        writers, limits = [samplers[row] for row in rows.tolist()], cutoffs[rows, None]
        sure = cache.confidence[rows].tolist()

        def pick(logits: np.ndarray, going: np.ndarray) -> np.ndarray:
            own = [writers[at] for at in going.tolist()]
            words, probs = draw(logits / temperature, own, limits.take(going, 0))
            for row, (at, word) in enumerate(zip(going.tolist(), words.tolist(), strict=True)):
                sure[at] *= probs.item(row, word)
            return words

        written = self._decode(depth, cache, rows, pick)
        cache.confidence[rows] = np.maximum(sure, sys.float_info.min)  # a long text underflows
        return written

    def other_plans(self, cache: Cache, thoughts: Thoughts, sampler: Sampler) -> list[str]:
        """Each frame's thought with another plan, sampled more freely than the agent would."""
        clauses, count = self.split(thoughts), len(thoughts)
        loosely = [sampler] * count, np.full(count, _LOOSE_CUTOFF), _LOOSE_TEMPERATURE
        clauses[-1] = self._write(self.clauses - 1, cache, np.arange(count), *loosely)
        return [SEPARATOR.join(each) for each in clauses.T]

    def alternatives(self, cache: Cache, row: int, thought: str, sampler: Sampler) -> list[str]:
        copies = cache.take(np.full(_ALTERNATIVES, row))
        return list(dict.fromkeys(self.other_plans(copies, [thought] * _ALTERNATIVES, sampler)))
