"""What a vector of readings ordinarily does: its range, its size and how it moves.

Each limit is what nearly all training episodes stayed within, plus a margin that shrinks as they
grow in number. The most extreme episode is left out, so that one wild reading moves nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FEWEST_EPISODES, MOST_FITTED, FOLDS = 10, 200, 5
RELATED, MULTIPLIED = 32, 6  # how many numbers predict one another, and how many by their products
AGES = np.array([8, 16, 32, 64])  # the steps by which a number must have reached some size
CODES = np.array([[0], [-1]])  # what failed sensors read
MOST_REPEATS, RIDGE, LEAST_RESIDUAL = 10, 1e-7, 0.003


@dataclass(slots=True)
class History:
    """What one episode's numbers have done so far."""

    steps: int = 0
    previous: np.ndarray | None = None
    largest: np.ndarray | float = 0.0
    repeats: np.ndarray | int = 0


class NumberLimits(NamedTuple):
    """For D numbers, of which the first R are related."""

    centre: np.ndarray  # [D]
    width: np.ndarray  # [D], of the range: the unit of `reach` and `tolerance`
    reach: np.ndarray  # [], how far a number may lie from its centre
    least: np.ndarray  # [AGES, D], the size that it must have reached
    restless: np.ndarray  # [D], whether it hardly ever repeats, so that it can be called stuck
    unlikely: np.ndarray  # [CODES, D], whether it hardly ever reads exactly that code
    factors: np.ndarray  # [2, terms], each term's two entries in a row, the one before it and 1
    weights: np.ndarray  # [terms, 2R], to the residuals of the numbers and of their squares
    tolerance: np.ndarray  # [2, R], of those residuals

    def faults(self, history: History, numbers: np.ndarray) -> np.ndarray:
        """Whether each number is unfamiliar."""
        previous, scaled = history.previous, (numbers - self.centre) / self.width
        faults = np.abs(scaled) > self.reach
        if history.steps:  # a first step may be at rest, or typed by hand
            faults |= ((numbers == CODES) & self.unlikely).any(0)
        history.steps += 1
        history.previous = None if faults.any() else scaled  # a wild number predicts nothing
        history.largest = np.maximum(history.largest, np.abs(numbers))
        if previous is not None and history.previous is not None:
            history.repeats = (history.repeats + 1) * (scaled == previous)
            faults = self.restless & (history.repeats > MOST_REPEATS)
            pairs = np.array([(scaled, previous)])[..., :RELATED]
            excess = (_residuals(pairs, self.factors, self.weights)[0] / self.tolerance).max(0)
            faults[excess.argmax()] |= excess.max() > 1  # one fault disturbs other residuals too
        if age := AGES.searchsorted(history.steps, "right"):
            faults |= history.largest < self.least[age - 1]
        return faults


def fit_limits(episodes: list[np.ndarray]) -> NumberLimits:
    """From each episode's [steps, 2, D]: a row, and the one before it or NaN."""
    pairs, groups = np.concatenate(episodes), _groups(episodes)
    rows, (low, high) = pairs[:, 0], usual_range([each[:, 0] for each in groups])
    rare = high <= low  # constant, but for events that can't be told from faults
    low, high = np.where(rare, rows.min(0), low), np.where(rare, rows.max(0), high)
    width = rounded(np.where(high > low, high - low, 0.02 * np.abs(high) + 1e-6))
    centre, reach = np.round((low + high) / 2 / width, 2) * width, rounded(1.5 + 25 / len(groups))

    least = np.zeros((len(AGES), len(centre)))
    for index, age in enumerate(AGES):
        sizes = [np.abs(each[:age, 0]).max(0) for each in episodes if len(each) >= age]
        if len(sizes) >= FEWEST_EPISODES:
            first, fifth = np.sort(sizes, axis=0)[[0, 4]]  # far apart where some keep it small
            least[index] = rounded(first * (first / (fifth + 1e-300)) / (12 if age < 32 else 6))
    least = np.maximum.accumulate(least)
    restless = (rows == pairs[:, 1]).sum(0) < 0.01 * (len(rows) - len(episodes))
    groups = groups[:MOST_FITTED]
    unlikely = np.array([_unlikely_codes(groups, column) for column in range(len(centre))]).T
    scaled = [((each - centre) / width)[..., :RELATED] for each in groups]
    usable = [each[(np.abs(each) <= reach).all((1, 2))] for each in scaled]
    regression = _regress([each for each in usable if len(each)], rare[:RELATED])
    return NumberLimits(centre, width, reach, least, restless, unlikely, *regression)


def _unlikely_codes(groups: list[np.ndarray], column: int) -> np.ndarray:
    """Those beyond a number's readings, or among readings so fine that episodes share none."""
    values = np.concatenate([np.unique(each[:, 0, column]) for each in groups])
    near = np.sort(values[np.abs(values - CODES).argsort()[:, :200]])
    shared = ((np.diff(near) == 0).sum(1) + 1) / near.shape[1] / len(groups)
    beyond = np.abs(near - CODES).min(1) > 0.1 * np.ptp(values)
    beyond[1] |= values.min() >= 0
    return ((shared < 0.001) | beyond) & ~np.isclose(near, CODES, rtol=1e-4, atol=0).any(1)


def _regress(groups: list[np.ndarray], rare: np.ndarray) -> tuple[np.ndarray, ...]:
    """Least squares for each number given the other terms, and for its square given the rest of
    its row, with limits on their errors in episodes that were held out."""
    count = len(rare)
    left, right = factors = np.array(np.triu_indices(2 * count + 1))
    single, square = right == 2 * count, (left == right) & (left < count)
    left, right = factors = factors[:, single | square | (factors % count < MULTIPLIED).all(0)]
    if len(groups) < FOLDS:
        return factors, np.zeros((len(left), 2 * count)), np.ones((2, count))

    def solve(moments: np.ndarray) -> np.ndarray:
        weights, ridged = [], moments / moments[-1, -1] + RIDGE * np.eye(len(left))
        for squared, number in np.ndindex(2, count):
            target = (left == number) & (right == (number if squared else 2 * count))
            used = ((factors != number) & ((factors // count != 1) | (not squared))).all(0)
            weights.append(1.0 * target)
            weights[-1][used] = -np.linalg.solve(ridged[used][:, used], ridged[used] @ target)
        return np.transpose(weights)

    moments = np.zeros((FOLDS, len(left), len(left)))
    for index, pairs in enumerate(groups):
        terms = _terms(pairs * ~rare, factors)  # a rare event would be fitted by heart
        moments[index % FOLDS] += terms.T @ terms
    folds = [solve(moments.sum(0) - held) for held in moments]
    errors = [_residuals(each, factors, folds[i % FOLDS]).max(0) for i, each in enumerate(groups)]
    tolerance = (3 + 30 / len(groups)) * np.maximum(top(errors), LEAST_RESIDUAL)
    tolerance[:, rare] = tolerance[1, tolerance[1] > 0.25] = 1e9  # these have only their range
    return factors, solve(moments.sum(0)).round(4), rounded(tolerance)


def _terms(pairs: np.ndarray, factors: np.ndarray) -> np.ndarray:
    entries = np.concatenate((pairs[:, 0], pairs[:, 1], np.ones((len(pairs), 1))), axis=1)
    return entries[:, factors[0]] * entries[:, factors[1]]


def _residuals(pairs: np.ndarray, factors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[steps, 2, R], discounted as the numbers that predict them leave their ranges."""
    beyond = np.maximum(4 * pairs**2 - 1, 0)
    doubt = 1 + beyond.sum((1, 2), keepdims=True) - beyond[:, :1]
    return np.abs(_terms(pairs, factors) @ weights).reshape(pairs.shape) / doubt


def _groups(episodes: list[np.ndarray]) -> list[np.ndarray]:
    """The episodes, or their rows in shorter pieces if they are too few to compare."""
    if len(episodes) >= FEWEST_EPISODES:
        return episodes
    rows = np.concatenate(episodes)
    return np.array_split(rows, min(len(rows), FEWEST_EPISODES))


def top(extremes: Any) -> np.ndarray:
    """The value that all episodes but one, or but 1%, stay within."""
    return np.quantile(np.asarray(extremes, float), 0.99, axis=0, method="lower")


def usual_range(episodes: list[np.ndarray]) -> np.ndarray:
    return top([(-rows.min(0), rows.max(0)) for rows in _groups(episodes)]) * [[-1], [1]]


def rounded(values: Any) -> np.ndarray:
    """Short to store, and too coarse to give away a row."""
    return np.vectorize(lambda value: float(f"{value:.2g}"), otypes=[float])(values)
