"""Cutting an episode into subtasks, given each step's evidence for each: inference on plain arrays.

A subtask is a row of stages, each of which lasts a geometric time, so that its duration is
negative binomial. That is a hidden semi-Markov model whose cost is linear in the episode's length.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from thinkaloud.core.spans import spans_of

STAGES = 3
_UNSEEN = 0.1  # shared among the successors that a subtask never had, as a count of spans
_EARLY = 0.01  # the chance that a stage but the last ends its subtask
_LEAST_EVIDENCE = -60.0  # keeps products of probabilities within floating-point range


class Chain(NamedTuple):
    """A hidden Markov model's probabilities. State s is a stage of the subtask s // STAGES."""

    first: np.ndarray  # [states]
    moves: np.ndarray  # [from, to]
    last: np.ndarray  # [states]: that the episode ends


def measure_order(episodes: Iterable[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """How often each subtask follows each, and its mean duration, from each step's subtask.

    The last row of the first is for an episode's start, and its last column for the end.
    """
    follows, steps = np.zeros((count + 1, count + 1)), np.zeros(count)
    for subtasks in episodes:
        order = [count, *(subtasks[start] for start, _, _ in spans_of(subtasks + 1)), count]
        np.add.at(follows, (order[:-1], order[1:]), 1)
        steps += np.bincount(subtasks, minlength=count)
    return follows, steps / follows[:-1].sum(1).clip(1)


def chain_of(follows: np.ndarray, durations: np.ndarray) -> Chain:
    count = len(durations)
    order = follows + _UNSEEN / count * (1 - np.eye(count + 1))
    order /= order.sum(1, keepdims=True)
    leaves = (STAGES / durations.clip(STAGES + 1)).repeat(STAGES)  # a stage, at each step
    ends = leaves * np.tile([*[_EARLY] * (STAGES - 1), 1], count)  # and with it the subtask
    onward = order[:-1].repeat(STAGES, 0) * ends[:, None]
    first, moves = np.zeros(len(leaves)), np.diag(1 - leaves) + np.diag((leaves - ends)[:-1], 1)
    first[::STAGES] = order[-1, :-1]
    moves[:, ::STAGES] += onward[:, :-1]
    return Chain(first, moves, onward[:, -1].copy())


def segment(chain: Chain, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's subtask on the likeliest path, and the posterior probability of each subtask.

    The evidence is [steps, subtasks] of log-likelihoods.
    """
    relative = (evidence - evidence.max(1, keepdims=True)).clip(_LEAST_EVIDENCE)
    likelihoods, backwards = np.exp(relative, dtype=float).repeat(STAGES, 1), chain.moves.T.copy()
    before, _ = _sweep(chain.first, chain.moves, likelihoods, False)
    after, _ = _sweep(chain.last, backwards, likelihoods[::-1].copy(), False)
    joint = (before * likelihoods * after[::-1]).reshape(*evidence.shape, STAGES).sum(2)
    best, sources = _sweep(chain.first, chain.moves, likelihoods, True)
    path = [(best[-1] * likelihoods[-1] * chain.last).argmax()]
    for row in sources[:0:-1]:
        path.append(row[path[-1]])
    return np.array(path[::-1]) // STAGES, joint / joint.sum(1, keepdims=True)


@njit(cache=True)
def _sweep(
    first: np.ndarray, moves: np.ndarray, likelihoods: np.ndarray, best: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The mass that reaches each state at each step, to scale, before that step's evidence.

    With `best`, that of the likeliest path alone, and the state that it came from.
    """
    steps, states = likelihoods.shape
    mass, sources = np.zeros((steps, states)), np.zeros((steps, states), np.int64)
    mass[0] = first
    for step in range(1, steps):
        total = 0.0
        for source in range(states):
            total += mass[step - 1, source] * likelihoods[step - 1, source]
        for source in range(states):
            leaving = mass[step - 1, source] * likelihoods[step - 1, source] / total
            for target in range(states):
                moved = leaving * moves[source, target]
                if not best:
                    mass[step, target] += moved
                elif moved > mass[step, target]:
                    mass[step, target], sources[step, target] = moved, source
    return mass, sources
