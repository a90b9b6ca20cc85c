"""Means over recorded steps, beside their baselines. Each episode has the same weight."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.evaluation.comparison import near_enough, tolerances
from thinkaloud.evaluation.measures import Baselines


class Answer(NamedTuple):
    """A symbol or a text at one step."""

    recorded: Hashable
    ours: Hashable | None  # None once the policy has ended, or where it can't know the value
    last: Hashable | None  # the value recorded before; None at first


class Accuracy(NamedTuple):
    by_episode: np.ndarray
    baselines: Baselines

    @property
    def mean(self) -> float:
        return float(self.by_episode.mean())


class SquaredError(NamedTuple):
    root_mean: float
    baselines: Baselines
    unexplained: np.ndarray  # each episode's error, as a share of the actions' variance
    tolerance: tuple[float, ...]  # within which each element matches
    flawless: np.ndarray  # whether all of each episode's actions do


def answers_at(times: Iterable[int], recorded: Any, ours: Mapping[int, Any]) -> Counter[Answer]:
    """At these steps alone, so that the last value is that of the last such step."""
    times = list(times)
    values = [recorded[t] for t in times]
    return Counter(map(Answer, values, map(ours.get, times), [None, *values], strict=False))


def accuracy(
    episodes: Sequence[Counter[Answer]],
    compare: Callable[[Any, Any], float],
    group: Callable[[Any], Hashable] = lambda value: value,
) -> Accuracy:
    """The constant baseline gives a value of the commonest `group`."""
    weights: dict[Hashable, float] = defaultdict(float)
    examples = {}
    for answers in episodes:
        steps = answers.total()
        for answer, count in answers.items():
            weights[key := group(answer.recorded)] += count / steps
            examples[key] = answer.recorded
    constant = examples[max(weights, key=weights.__getitem__)]

    def marks(recorded: Any, ours: Any, last: Any) -> list[float]:
        guesses = ours, constant, constant if last is None else last
        return [0.0 if guess is None else compare(guess, recorded) for guess in guesses]

    means = np.array(
        [np.average([marks(*x) for x in each], 0, list(each.values())) for each in episodes]
    )
    return Accuracy(means[:, 0], Baselines(*means[:, 1:].mean(axis=0).tolist()))


def squared_error(episodes: Sequence[np.ndarray]) -> SquaredError:
    """Each is [(recorded, ours, last), steps, elements], with NaN where there is no action."""
    lengths = np.array([table.shape[1] for table in episodes])
    recorded, ours, last = np.concatenate(episodes, axis=1)

    def by_episode(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, lengths.cumsum() - lengths, dtype=float) / lengths

    mean = np.average(recorded, axis=0, weights=np.repeat(1 / lengths, lengths))
    # A missing action has no error of its own, so it is given the mean action's.
    guesses = (np.where(np.isnan(rows), mean, rows) for rows in (ours, mean, last))
    errors = [by_episode(((rows - recorded) ** 2).mean(axis=1)) for rows in guesses]
    root_mean, *baselines = np.sqrt(np.mean(errors, axis=1)).tolist()
    spread = baselines[0] if np.ptp(recorded, axis=0).any() else abs(mean).max() or 1.0
    tolerance = tuple(tolerances(recorded).tolist())
    flawless = by_episode(near_enough(ours, recorded, tolerance).all(axis=1)) == 1
    return SquaredError(
        root_mean, Baselines(*baselines), errors[0] / spread**2, tolerance, flawless
    )
