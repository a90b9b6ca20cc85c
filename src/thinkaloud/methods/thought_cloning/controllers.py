"""Teaching an agent to keep to a subtask, or go back to it, when it is told to.

In demonstrations the situation gives the subtask away, so the acting level learns to do without the
thought. Here it also hears a subtask that is already over, and is taught what a linear controller,
fitted to that subtask's steps, would do there. That leads back to where the subtask ends.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from thinkaloud.acting.scaling import Standardiser, measure_scale
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.spans import spans_of
from thinkaloud.methods.thought_cloning.windows import Frames
from thinkaloud.nets.chunking import offset_fit
from thinkaloud.nets.heads import Head

_MOST_STEPS = 20_000
_MOST_NUMBERS = 256  # of a field; a larger one is an embedding or a scan
_RIDGE = 1e-3
_UNEXPLAINED = 0.4  # the most of the actions' variance that a controller in use may leave
_COVERED = 0.999  # the share of demonstrated actions within the leeway; the rest may be glitches


def controlled_fields(spaces: Spaces) -> list[str]:
    """The numbers that a controller reads. There are none unless the action is continuous."""
    fields = spaces.observation if spaces.action.kind is Kind.NUMBER else ()
    return [f.name for f in fields if f.kind is Kind.NUMBER and math.prod(f.shape) <= _MOST_NUMBERS]


class Controllers:
    def __init__(self, spaces: Spaces, episodes: Iterable[Episode]) -> None:
        self._names, rows, steps = controlled_fields(spaces), [], 0
        for episode in (each for each in episodes if each.thoughts is not None):
            actions = episode.actions.reshape(-1, math.prod(spaces.action.shape)).astype(float)
            rows.append((self._numbers(episode), actions, episode.thoughts))
            if (steps := steps + len(episode)) > _MOST_STEPS:
                break
        numbers, actions, thoughts = map(np.concatenate, zip(*rows, strict=True))
        self._standardise = Standardiser(measure_scale(numbers))
        self._range = actions.min(0), actions.max(0)
        inputs = self._standardise(numbers).astype(float)
        fit = offset_fit(np.column_stack([inputs, np.ones(len(inputs))]), actions)
        self._offset = weights, bias = fit[:-1], fit[-1]
        self._leeway = np.quantile(abs(inputs @ weights + bias - actions), _COVERED, axis=0)
        self._fits, spread = {}, actions.std(0) + 1e-12
        for subtask in set(thoughts) - {None}:
            seen, taken = inputs[thoughts == subtask], actions[thoughts == subtask]
            weights, bias = _ridge(seen, taken)
            if np.square((seen @ weights + bias - taken) / spread).mean() < _UNEXPLAINED:
                self._fits[subtask] = weights, bias

    def actions(self, subtask: str, episode: Episode) -> np.ndarray:
        """What the subtask's controller would do at each step, within the demonstrators' range.

        A target position also stays as near the present one as theirs did, or it would be a jump.
        """
        inputs = self._standardise(self._numbers(episode))
        fits = self._fits[subtask], self._offset
        actions, offset = (inputs @ weights + bias for weights, bias in fits)
        actions = actions.clip(offset - self._leeway, offset + self._leeway).clip(*self._range)
        return actions.reshape(episode.actions.shape)

    def called_back(
        self, frames: Frames, episode: Episode, head: Head, share: float, random: Random
    ) -> Frames:
        """The frames, with the later part of a share of the spans given to the subtask before."""
        heard, history = frames.heard.copy(), frames.history.copy()
        targets = frames.action_targets.copy()
        spans = spans_of(frames.heard[: len(episode)])
        for (_, _, before), (start, stop, _) in pairwise(spans):
            if before in self._fits and random.random() < share:
                start += random.randrange((stop - start + 1) // 2)
                heard[start:stop] = history[start + 1 : stop + 1] = before
                # The recorded future isn't where these lead, so a chunk holds its first action.
                actions = self.actions(before, episode)[start:stop, None]
                targets[start:stop] = np.concatenate([head.targets(each) for each in actions])
        return replace(frames, heard=heard, history=history, action_targets=targets)

    def _numbers(self, episode: Episode) -> np.ndarray:
        columns = (episode.observations[name][: len(episode)] for name in self._names)
        return np.hstack([each.reshape(-1, math.prod(each.shape[1:])) for each in columns])


def _ridge(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred, penalty = inputs - inputs.mean(0), _RIDGE * len(inputs) * np.eye(inputs.shape[1])
    weights = np.linalg.solve(centred.T @ centred + penalty, centred.T @ outputs)
    return weights, outputs.mean(0) - inputs.mean(0) @ weights
