"""95% confidence intervals. Each has some width, since no sample settles a mean."""

import math
from collections.abc import Sequence

import numpy as np

_Z = 1.959963984540054


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval for a share, which stays honest near 0 and 1."""
    share, spread = successes / trials, _Z**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(share * (1 - share) / trials + spread / (4 * trials)) / (1 + spread)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def share_interval(shares: Sequence[float], steps: int) -> tuple[float, float]:
    """For the mean of episodes' shares of their steps, of which there are `steps` in all.

    An episode's steps aren't independent, so this is Wilson's interval at the effective number of
    trials, which lies between the number of episodes and the number of steps.
    """
    mean, trials = float(np.mean(shares)), float(len(shares))
    if trials > 1:
        variance = float(np.var(shares, ddof=1)) / trials
        effective = min(steps, mean * (1 - mean) / variance) if variance else steps
        trials = max(trials, effective * (_Z / _student(len(shares) - 1)) ** 2)
    return wilson_interval(mean * trials, trials)


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's interval for a mean.

    Values that are all alike show no spread, but only bound the share of others that differ. Those
    are taken to differ by the value's own size, or by 1 if it is 0.
    """
    mean, count = float(np.mean(values)), len(values)
    if math.isclose(min(values), max(values)):
        half = wilson_interval(0, count)[1] * (abs(mean) or 1.0)
    else:
        half = _student(count - 1) * float(np.std(values, ddof=1)) / math.sqrt(count)
    return mean - half, mean + half


def reward_interval(rewards: Sequence[float]) -> tuple[float, float]:
    """Student's interval. It keeps to the rewards' sign, and to 1 at most, where they all do."""
    (low, high), least, most = mean_interval(rewards), min(rewards), max(rewards)
    if least >= 0:
        return max(low, 0.0), min(high, 1.0) if most <= 1 else high
    return low, min(high, 0.0) if most <= 0 else high


def difference_interval(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """For the mean difference between two agents' scores on the same episodes.

    Outcomes of 0 or 1 get Wald's interval with one more pair that goes each way, which stays honest
    when few differ. Other scores get Student's.
    """
    scores, differences = np.concatenate([ours, theirs]), (ours - theirs).tolist()
    if np.isin(scores, (0, 1)).all():
        padded = np.array([*differences, -1, 1])
        mean, half = float(padded.mean()), _Z * math.sqrt(padded.var() / len(padded))
        low, high = mean - half, mean + half
    else:
        low, high = mean_interval(differences)
    bound = 1.0 if scores.min() >= 0 and scores.max() <= 1 else math.inf
    return max(low, -bound), min(high, bound)


def _student(freedom: int) -> float:
    """The 97.5% quantile of Student's t, to four digits: a table, then a series in 1 / freedom."""
    if freedom <= 4:
        return (12.7062, 4.3027, 3.1824, 2.7764)[freedom - 1]
    return float(np.polyval((1.5895, 2.5558, 2.8225, 2.3723, _Z), 1 / freedom))
