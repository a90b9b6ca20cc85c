"""What the data says about chunks of continuous actions: their length, and what they follow."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from thinkaloud.acting.choosing import Chunking
from thinkaloud.acting.scaling import Scale, Standardiser
from thinkaloud.core.spaces import Columns
from thinkaloud.nets.encoders import Encoder, NumberEncoder

_MEASURED_STEPS = 50_000
_MOST_FEATURES = 256  # read directly; a larger field is an embedding or a scan
_MOST_EXECUTED = 8
_LOOKAHEAD = 4  # a chunk's length, over the part that is executed
_CHUNKS_PER_EPISODE = 4
_AUTOCORRELATION = 0.93  # of actions that are as far apart as the executed part is long
_UNEXPLAINED = 0.25  # the most variance that a linear fit may leave, if it is to be used
_LEAST_SPREAD, _FARTHEST = 0.02, 8
_WRAP, _FEWEST_WRAPS, _SECTORS = 0.8, 3, 12  # a wrap is a move by this share of the range


def chunks_of(actions: np.ndarray, horizon: int) -> np.ndarray:
    """[steps, horizon, ...]: the actions from each step on. The last one is held."""
    steps = np.arange(len(actions))[:, None] + np.arange(horizon)
    return actions[steps.clip(max=len(actions) - 1)]


def measure_chunking(
    episodes: Iterable[tuple[Columns, np.ndarray]], encoders: Iterable[Encoder], action_scale: Scale
) -> Chunking | None:
    """From each episode's inputs and actions. None unless the actions change slowly."""
    plain = [each for each in encoders if 0 < (each.size or 0) <= _MOST_FEATURES]
    numeric = [each for each in plain if isinstance(each, NumberEncoder)]
    numbers, actions, steps = [], [], 0
    for inputs, taken in episodes:
        columns = [each.collate(inputs[each.field.name]).numpy() for each in numeric]
        numbers.append(np.column_stack([*columns, np.ones(len(taken))]))
        actions.append(Standardiser(action_scale)(taken))
        if (steps := steps + len(taken)) >= _MEASURED_STEPS:
            break
    executed = _steady_steps(actions)
    if executed == 1:
        return None
    horizon, observed = _LOOKAHEAD * executed, np.concatenate(numbers)
    fit = offset_fit(observed, np.concatenate(actions)).round(4)
    chunks = np.concatenate([chunks_of(each, horizon) for each in actions])
    left = (chunks - (observed @ fit)[:, None]).reshape(steps, -1)
    spread = np.maximum(left.std(0), abs(left).max(0) / _FARTHEST).clip(_LEAST_SPREAD).round(3)
    reads = [each.field.name for each in dict.fromkeys([*numeric, *plain])]
    size, periods = sum(each.size or 0 for each in plain), _periods(numbers)
    return Chunking(horizon, executed, reads, size, periods, fit.tolist(), spread.tolist())


def _periods(episodes: Sequence[np.ndarray]) -> list[tuple[int, float]]:
    """An angle takes values all round, and moves by small steps, but for jumps from end to end."""
    values = np.concatenate(episodes)
    moves = np.concatenate([abs(np.diff(each, axis=0)) for each in episodes])
    ranges = np.ptp(values, axis=0)
    wraps = (moves > _WRAP * ranges).sum(0)
    leaps = (moves > (1 - _WRAP) * ranges).sum(0) - wraps
    return [
        (at, round(ranges[at].item(), 3))
        for at in np.flatnonzero(wraps >= _FEWEST_WRAPS + 4 * leaps).tolist()
        if np.histogram(values[:, at], _SECTORS)[0].all()
    ]


def _steady_steps(episodes: Sequence[np.ndarray]) -> int:
    """For how many steps actions stay much the same, within a small part of an episode."""
    length = np.median([len(each) for each in episodes]) if episodes else 0
    most = min(_MOST_EXECUTED, math.floor(length / (_LOOKAHEAD * _CHUNKS_PER_EPISODE)))
    for lag in range(2, most + 1):
        changes = np.concatenate([each[lag:] - each[:-lag] for each in episodes])
        variance = np.concatenate(episodes).var(0).sum()
        if np.square(changes).mean(0).sum() >= 2 * variance * (1 - _AUTOCORRELATION):
            return lag - 1
    return max(most, 1)


def offset_fit(inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Finds, for example, that an action is a target near the present position.

    Each element follows one number at most, so that a wild reading elsewhere can't move it.
    """
    centred, fit = inputs - inputs.mean(0), np.zeros((inputs.shape[1], actions.shape[1]))
    slopes = centred.T @ actions / np.square(centred).sum(0).clip(1e-9)[:, None]
    explained = slopes**2 * centred.var(0)[:, None]
    for element, best in enumerate(explained.argmax(0)):
        if explained[best, element] > (1 - _UNEXPLAINED) * actions[:, element].var():
            fit[best, element] = slopes[best, element]
    fit[-1] = (actions - inputs @ fit).mean(0)
    return fit
