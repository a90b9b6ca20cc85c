"""Choosing among the likely options, with each episode's own random numbers."""

from bisect import bisect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from thinkaloud.acting.vocabulary import END, PAD, UNKNOWN, Vocabulary

type Pick = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Chooses the next token of the texts that go on, given their logits and their rows."""

NO_STREAK, OVERDUE = (0, 0.0), (0, 1.0)


@dataclass(slots=True)
class Sampler:
    """One episode's random numbers, and what its choices remember from step to step."""

    random: Random
    state: dict[Hashable, Any] = field(default_factory=dict)
    chunk: list[Any] = field(default_factory=list)  # actions to come, unless it is interrupted
    candidates: Sequence[Any] | None = None  # the only actions that it may take at this step

    def is_overdue(self, key: Hashable) -> bool:
        return self.state.get(key, NO_STREAK)[1] >= 1


def draw(
    logits: np.ndarray, samplers: Sequence[Sampler], cutoff: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sample each row among the options at least `cutoff` times as likely as its best.

    Returns the options, and the probability of each option of each row.
    """
    odds = np.exp(logits - logits.max(1, keepdims=True))
    totals, last = np.where(odds >= cutoff, odds, 0).cumsum(1), odds.shape[1] - 1
    drawn = [
        bisect(row.data, sampler.random.random() * row.item(last), hi=last)
        for row, sampler in zip(totals, samplers, strict=True)
    ]
    return np.array(drawn), odds / odds.sum(1, keepdims=True)


def draw_in_time(
    logits: np.ndarray, samplers: Sequence[Sampler], cutoff: float, key: Hashable
) -> tuple[np.ndarray, np.ndarray]:
    """`draw`, for a choice that is made at every step.

    At each step of a pause a start is unlikely, so the cutoff alone would never allow one. While a
    choice repeats, the probability that was cut off is summed. When that reaches 1, the
    demonstrator is expected to have moved on, and another option is taken.
    """
    streaks = [sampler.state.get(key, NO_STREAK) for sampler in samplers]
    if overdue := [row for row, (_, denied) in enumerate(streaks) if denied >= 1]:
        logits = logits.copy()
        logits[overdue, [streaks[row][0] for row in overdue]] = -1e9
    drawn, probs = draw(logits, samplers, cutoff)
    if cutoff < 1:  # which asks for the likeliest option alone
        cut = (probs * (probs < cutoff * probs.max(1, keepdims=True))).sum(1).tolist()
        for row, (option, (last, denied)) in enumerate(zip(drawn.tolist(), streaks, strict=True)):
            samplers[row].state[key] = option, denied + cut[row] if option == last else 0.0
    return drawn, probs


def pick_likeliest(logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return logits.argmax(1)


def sample_words(
    step: Callable[[np.ndarray, np.ndarray], np.ndarray],
    count: int,
    pick: Pick,
    vocabulary: Vocabulary,
    longest: int,
) -> list[str]:
    """So many texts from a closed vocabulary.

    `step` takes the rows of the texts that go on, and every text's last word. It keeps its own
    state, and gives those rows' logits.
    """
    written = np.full((count, longest + 1), PAD)
    written[:, 0] = END
    going = np.arange(count)
    for position in range(longest):
        logits = step(going, written[:, position])
        logits[:, [PAD, UNKNOWN] if position else [PAD, UNKNOWN, END]] = -np.inf
        written[going, position + 1] = picked = pick(logits, going)
        going = going[picked != END]
        if not len(going):
            break
    return [vocabulary.decode(row) for row in written.tolist()]
