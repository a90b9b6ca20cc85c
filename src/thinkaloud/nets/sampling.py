"""Choosing among the likely options, with each episode's own random numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np


@dataclass(slots=True)
class Streak:
    """A run of one choice, and the probability that the cutoff has denied the others during it.

    Once that reaches 1, the demonstrator is expected to have moved on, and a change is overdue.
    Otherwise an agent would never end a pause, since at each step of one a start is unlikely.
    """

    option: int = 0
    denied: float = 0.0

    @property
    def overdue(self) -> bool:
        return self.denied >= 1


def draw(
    logits: np.ndarray, randoms: Sequence[Random], cutoff: float, streaks: Sequence[Streak] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Sample each row among the options at least `cutoff` times as likely as its best.

    Returns the options, and the probability that the logits gave each. `streaks` are updated.
    """
    odds = np.exp(logits - logits.max(1, keepdims=True))
    total = odds.sum(1)
    allowed = odds * (odds >= cutoff)
    denied = 1 - allowed.sum(1) / total
    for row, streak in enumerate(streaks):
        if streak.overdue and (others := np.delete(odds[row], streak.option)).any():
            allowed[row] = odds[row] * (odds[row] >= cutoff * others.max())
            allowed[row, streak.option] = 0
    totals = allowed.cumsum(1)
    luck = np.array([random.random() for random in randoms])
    drawn = (totals <= (luck * totals[:, -1])[:, None]).sum(1)
    if cutoff < 1:  # which asks for the likeliest option alone
        for streak, option, share in zip(streaks, drawn.tolist(), denied.tolist(), strict=False):
            streak.denied = streak.denied + share if option == streak.option else 0.0
            streak.option = option
    return drawn, odds[np.arange(len(odds)), drawn] / total
