"""Checking inferred thoughts against the actions that they should explain.

Acting on a thought is learned from few labels long before choosing one is. So where the acting
level wouldn't have taken the recorded action, other thoughts are tried, and Bayes' rule picks one.
"""

from random import Random

import numpy as np
from torch import Tensor

from thinkaloud.methods.thought_cloning.model import LayeredModel, Moment
from thinkaloud.methods.thought_cloning.windows import Frames

_CANDIDATES = 16
_SURPRISING = 1.0  # nats more than the acting level expects


def explain_actions(
    model: LayeredModel,
    frames: Frames,
    given: np.ndarray,
    random: Random,
    rows: np.ndarray,
    thoughts: np.ndarray,
    moment: Moment,
) -> np.ndarray:
    """The thoughts for one step. The moment gets their confidence, and the memory after acting."""
    known = given[rows].astype(bool)
    thoughts = np.where(known, given[rows], thoughts)
    moment.confidence[known] = 1
    surprise, state = _act(model, frames, rows, thoughts, moment)
    doubtful = np.flatnonzero((surprise > _SURPRISING) & frames.imitated[rows] & ~known)
    if len(doubtful):
        tried = doubtful.repeat(_CANDIDATES)
        copies = moment.take(tried)
        others = np.array(model.imagine(copies, thoughts[tried].tolist(), random), object)
        remaining, states = _act(model, frames, rows[tried], others, copies)
        merit = (np.log(copies.confidence) - remaining).reshape(len(doubtful), -1)
        best = merit.argmax(1) + _CANDIDATES * np.arange(len(doubtful))
        moment.confidence[doubtful] *= np.exp(-surprise[doubtful])
        best = best[(remaining[best] < _SURPRISING) & (merit.max(1) > -surprise[doubtful])]
        thoughts[tried[best]], state[tried[best]] = others[best], states[best]
        moment.confidence[tried[best]] = copies.confidence[best]
    moment.memories = list(state.chunk(len(moment.memories), 1))
    return thoughts


def _act(
    model: LayeredModel, frames: Frames, rows: np.ndarray, thoughts: np.ndarray, moment: Moment
) -> tuple[np.ndarray, Tensor]:
    features, state = model.act(moment, thoughts.tolist())
    surprise, entropy = model.head(features, frames.actions[rows], frames.ended[rows])
    return (surprise - entropy).cpu().numpy(), state
