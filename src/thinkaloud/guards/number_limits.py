"""What a vector of readings ordinarily does: its range, its size and how it moves.

Each limit is what nearly all training episodes stayed within, plus a margin. The most extreme
episode is left out, so that one wild reading moves nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FEWEST_EPISODES, FOLDS = 10, 5
RELATED = 32  # how many of the numbers are predicted from one another
AGES = (8, 16, 32, 64)  # the steps by which a number must have reached some size
CODES = (0, -1)  # what failed sensors read
MOST_REPEATS = 10
WHOLE_RANGE = 2.0  # residuals are measured in radii

RANGE_MARGIN, FEW_MARGIN = 1.0, 25.0  # in widths of the range; the second is shared among episodes
RESIDUAL_MARGIN, LEAST_RESIDUAL = 2.5, 0.05  # a factor, and a share of the range
SIZE_MARGIN = 6.0  # a factor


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
    radius: np.ndarray  # [D], the farthest that a number may lie from its centre
    least: np.ndarray  # [AGES, D], the size that it must have reached
    restless: np.ndarray  # [D], whether it hardly ever repeats, so that it can be called stuck
    weights: np.ndarray  # [2R + 1, R], from these numbers, the previous and 1 to the residuals
    tolerance: np.ndarray  # [R], of the residuals
    code_tolerance: np.ndarray  # [R], where the number is one of CODES

    def faults(self, history: History, numbers: np.ndarray) -> np.ndarray:
        """Whether each number is unfamiliar."""
        previous, count = history.previous, len(self.tolerance)
        scaled = (numbers - self.centre) / self.radius
        faults = np.abs(scaled) > 1
        history.steps += 1
        history.previous = None if faults.any() else scaled  # a wild number predicts nothing
        history.largest = np.maximum(history.largest, np.abs(numbers))
        if previous is not None and history.previous is not None:
            history.repeats = (history.repeats + 1) * (scaled == previous)
            faults = self.restless & (history.repeats > MOST_REPEATS)
            residuals = np.concatenate((scaled[:count], previous[:count], (1.0,))) @ self.weights
            tolerance = np.where(_is_code(numbers[:count]), self.code_tolerance, self.tolerance)
            excess = np.abs(residuals) / tolerance
            worst = excess.argmax()  # one fault disturbs the others' residuals too
            faults[worst] |= excess[worst] > 1
        if age := sum(history.steps >= each for each in AGES):
            faults |= history.largest < self.least[age - 1]
        return faults


def fit_limits(episodes: list[np.ndarray], follows: np.ndarray) -> NumberLimits:
    """From each episode's [steps, D], and whether each of all their rows follows the one before."""
    rows, groups = np.concatenate(episodes), _groups(episodes)
    low, high = usual_range(episodes)
    rare = high <= low  # constant, but for events that can't be told from faults
    low, high = np.where(rare, rows.min(0), low), np.where(rare, rows.max(0), high)
    width = np.where(high > low, high - low, 0.02 * np.abs(high) + 1e-6)
    radius = rounded((0.5 + RANGE_MARGIN + FEW_MARGIN / len(groups)) * width)
    centre = np.round((low + high) / 2 / radius, 2) * radius

    least = np.zeros((len(AGES), len(centre)))
    for index, age in enumerate(AGES):
        sizes = np.array([np.abs(each[:age]).max(0) for each in episodes if len(each) >= age])
        if len(sizes) >= FEWEST_EPISODES:
            small, usual = sizes.min(0), np.median(sizes, axis=0) + 1e-300
            least[index] = small * (small / usual) / SIZE_MARGIN  # lower where sizes vary widely
    repeated = (rows == np.roll(rows, 1, axis=0))[follows]
    restless = repeated.sum(0) < 0.01 * len(repeated)

    related = ((rows - centre) / radius)[:, :RELATED]
    inputs = np.hstack([related, np.roll(related, 1, axis=0), np.ones((len(rows), 1))])
    usable = follows & (np.abs(inputs) <= 1).all(1)
    group = np.repeat(range(len(groups)), [len(each) for each in groups])[usable]
    weights, tolerance, code_tolerance = _fit_residuals(
        inputs[usable], group, _is_code(rows[usable, :RELATED]), (width / radius)[:RELATED]
    )
    least = rounded(np.maximum.accumulate(least))
    return NumberLimits(centre, radius, least, restless, weights, tolerance, code_tolerance)


def _fit_residuals(
    inputs: np.ndarray, group: np.ndarray, is_code: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares for each number given the other inputs, and limits on its held-out errors."""
    count = len(width)
    _, starts, group = np.unique(group, return_index=True, return_inverse=True)
    if len(starts) < FOLDS:
        return np.zeros((inputs.shape[1], count)), np.ones(count), np.ones(count)

    def solve(rows: np.ndarray) -> np.ndarray:
        precision = np.linalg.inv(rows.T @ rows / len(rows) + 1e-7 * np.eye(rows.shape[1]))
        return (precision / precision.diagonal())[:, :count]

    errors = np.empty(is_code.shape)
    for fold in range(FOLDS):
        held = group % FOLDS == fold
        errors[held] = np.abs(inputs[held] @ solve(inputs[~held]))
    anywhere, at_codes = (
        RESIDUAL_MARGIN * top(np.maximum.reduceat(each, starts))
        for each in (errors, errors * is_code)
    )
    tolerance = np.maximum(anywhere, LEAST_RESIDUAL * width)
    tolerance[tolerance > width] = WHOLE_RANGE  # what can't be predicted is left to its range
    # A code is suspect already, so it need only be further off than most steps are.
    code_tolerance = np.maximum(at_codes, np.quantile(errors, 0.95, axis=0) + 0.002 * width)
    return rounded(solve(inputs), 5), rounded(tolerance), rounded(code_tolerance)


def _is_code(numbers: np.ndarray) -> np.ndarray:
    return (numbers == CODES[0]) | (numbers == CODES[1])


def _groups(episodes: list[np.ndarray]) -> list[np.ndarray]:
    """The episodes, or their rows in shorter pieces if they are too few to compare."""
    if len(episodes) >= FEWEST_EPISODES:
        return episodes
    rows = np.concatenate(episodes)
    return np.array_split(rows, min(len(rows), FEWEST_EPISODES))


def top(extremes: Any) -> np.ndarray:
    """The value that all episodes but one, or but 1%, stay within."""
    return np.quantile(np.asarray(extremes, float), 0.99, axis=0, method="lower")


def usual_range(episodes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    groups = _groups(episodes)
    return -top([-rows.min(0) for rows in groups]), top([rows.max(0) for rows in groups])


def rounded(values: Any, digits: int = 2) -> np.ndarray:
    """Short to store, and too coarse to give away a row."""
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"), otypes=[float])(values)
