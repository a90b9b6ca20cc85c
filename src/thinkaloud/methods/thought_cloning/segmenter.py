"""Marking an episode's subtasks, having learned from a few labelled ones.

A small classifier weighs each step by how things change around it, which says more about a new
episode than where things are. The subtasks' usual order and durations then decide among the ways
to cut the episode. It trains in about a second, and a deployed agent never calls it.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.scaling import Standardiser
from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.spaces import Spaces
from thinkaloud.methods.thought_cloning.segmentation import chain_of, measure_order, segment
from thinkaloud.methods.thought_cloning.subtasks import Subtasks, readings

_LAGS = 0.03, 0.13, 0.4  # before and after a step, in median spans, so that any rate will do
_WITNESSES = 18  # a span's steps are much alike, and count as this many independent ones
_LEAST_LOG_PROB = -8.0
_WIDTH, _DROPOUT = 64, 0.5
_BATCH, _EPOCHS, _UPDATES = 128, 20, (150, 1500)  # the fewest updates, and the most
_RATE = 0.3
_MEASURED_ROWS, _LEAST_SPREAD, _FARTHEST = 2000, 0.01, 5.0
_UNKNOWN = -1


class Segmenter(nn.Module):
    centre: Tensor
    spread: Tensor
    follows: Tensor
    durations: Tensor

    def __init__(self, spaces: Spaces, subtasks: Subtasks) -> None:
        super().__init__()
        self.spaces, self.subtasks, count = spaces, subtasks, len(subtasks.names)
        self._numbers = {name: number for number, name in enumerate(subtasks.names)}
        self._standardise = Standardiser(subtasks.scale)
        lags = [max(1, round(share * subtasks.span)) for share in _LAGS]
        self._lags = torch.tensor([*lags, *(-lag for lag in lags)])
        size = len(subtasks.scale[0]) * (1 + 2 * (len(self._lags) + 1))
        self.classifier = nn.Sequential(
            nn.Linear(size, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, count)
        ).requires_grad_(False)
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))
        self.register_buffer("follows", torch.zeros(count + 1, count + 1))
        self.register_buffer("durations", torch.zeros(count))

    def fit(self, episodes: Iterable[Episode]) -> None:
        """Episodes that show none of its subtasks leave it as it is."""
        pairs = ((episode, self._given(episode)) for episode in episodes)
        examples = [(self._read(e), given) for e, given in pairs if (given != _UNKNOWN).any()]
        if not examples:
            return
        sequences = (given[given != _UNKNOWN] for _, given in examples)
        follows, durations = measure_order(sequences, len(self.durations))
        self.follows.copy_(torch.from_numpy(follows))
        self.durations.copy_(torch.from_numpy(durations))

        steps = torch.cat([each for each, _ in examples])
        around = torch.cat([self._around(len(each)) for each, _ in examples])
        lengths = torch.tensor([len(each) for each, _ in examples])
        around += (lengths.cumsum(0) - lengths).repeat_interleave(lengths)[:, None]
        labels = torch.from_numpy(np.concatenate([given for _, given in examples]))
        self._learn(steps, around[labels != _UNKNOWN], labels[labels != _UNKNOWN])

    def _learn(self, steps: Tensor, around: Tensor, labels: Tensor) -> None:
        sample = _context(steps, around[:: 1 + len(around) // _MEASURED_ROWS])
        self.centre.copy_(sample.mean(0))
        self.spread.copy_(sample.std(0, correction=0) + _LEAST_SPREAD)
        updates = int(np.clip(_EPOCHS * len(labels) // _BATCH, *_UPDATES))
        weights = list(self.classifier.requires_grad_().parameters())
        for update, rows in enumerate(torch.randint(len(labels), (updates, _BATCH))):
            inputs = self._inputs(steps, around[rows])
            kept = (torch.rand(inputs.shape) > _DROPOUT).to(inputs)  # by the CPU's generator
            logits = self.classifier(inputs * kept / (1 - _DROPOUT))
            nn.functional.cross_entropy(logits, labels[rows].to(logits.device)).backward()
            nn.utils.clip_grad_norm_(weights, 1.0)
            for weight in weights:
                assert weight.grad is not None
                weight.detach().sub_(weight.grad, alpha=_RATE * (1 - update / updates))
            self.classifier.zero_grad()
        self.classifier.requires_grad_(False)

    def classify(self, episode: Episode) -> np.ndarray:
        """[steps, subtasks]: log-probabilities, from each step's surroundings alone."""
        with torch.autocast(self.centre.device.type, enabled=False):
            inputs = self._inputs(self._read(episode), self._around(len(episode)))
            return self.classifier(inputs).log_softmax(1).cpu().numpy()

    def infer(self, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
        """Each step's subtask and its probability, given those that the episode has."""
        weight = min(1, _WITNESSES / self.subtasks.span)
        evidence = weight * self.classify(episode).clip(_LEAST_LOG_PROB)
        given = self._given(episode)
        known = np.flatnonzero(given != _UNKNOWN)
        evidence[known] = -np.inf
        evidence[known, given[known]] = 0
        chain = chain_of(*(each.cpu().double().numpy() for each in (self.follows, self.durations)))
        path, posterior = segment(chain, evidence)
        return np.array(self.subtasks.names, object)[path], posterior[np.arange(len(path)), path]

    def _given(self, episode: Episode) -> np.ndarray:
        if episode.thoughts is None:
            return np.full(len(episode), _UNKNOWN)
        numbers = np.array([self._numbers.get(each, _UNKNOWN) for each in episode.thoughts], int)
        return np.where(episode.origins == Origin.NOISE, _UNKNOWN, numbers)

    def _read(self, episode: Episode) -> Tensor:
        return torch.from_numpy(
            self._standardise(readings(self.spaces, self.subtasks.words, episode))
        )

    def _around(self, length: int) -> Tensor:
        """For each step of an episode: itself, those at each lag, and the first."""
        own = torch.arange(length)[:, None]
        return torch.cat([own, (own + self._lags).clamp(0, length - 1), 0 * own], 1)

    def _inputs(self, steps: Tensor, around: Tensor) -> Tensor:
        context = _context(steps, around).to(self.centre.device)
        return ((context - self.centre) / self.spread).clamp(-_FARTHEST, _FARTHEST)


def _context(steps: Tensor, around: Tensor) -> Tensor:
    """A step's readings, how others differ from them, and the sizes of those differences."""
    own = steps[around[:, :1]]
    changes = steps[around[:, 1:]] - own
    return torch.cat([own, changes, changes.abs().sqrt()], 1).flatten(1)
