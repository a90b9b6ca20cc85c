"""A few training episodes, kept with the weights so that `program` needs no data and no task."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns
from thinkaloud.methods.procedures.senses import PLAIN, Senses

MOST_EXAMPLE_STEPS = 4000


class Example(NamedTuple):
    features: Tensor  # [steps, features]
    readings: Columns  # the fields that a program can name


class Examples(nn.Module):
    features: Tensor
    readings: Tensor
    episode: Tensor  # of each step; -1 where there is none

    def __init__(self, senses: Senses, steps: int) -> None:
        super().__init__()
        self._plain = [field for field in senses.fields if field.kind in PLAIN]
        self._widths = [math.prod(field.shape) for field in self._plain]
        self.register_buffer("features", torch.zeros(steps, senses.width))
        self.register_buffer("readings", torch.zeros(steps, sum(self._widths)))
        self.register_buffer("episode", torch.full((steps,), -1, dtype=torch.int32))

    @torch.no_grad()
    def keep(self, senses: Senses, episodes: Iterable[Columns]) -> None:
        start = 0
        self.episode.fill_(-1)
        for number, observations in enumerate(episodes):
            if start == len(self.episode):
                break
            columns = {
                name: each[: len(self.episode) - start] for name, each in observations.items()
            }
            features = senses(columns, self.features.device)
            span = slice(start, start + len(features))
            self.features[span], self.episode[span] = features, number
            plain = [columns[field.name].reshape(len(features), -1) for field in self._plain]
            if plain:
                self.readings[span] = torch.from_numpy(np.hstack(plain).astype(np.float32))
            start = span.stop

    def recall(self) -> Iterator[Example]:
        for number in range(int(self.episode.max()) + 1 if len(self.episode) else 0):
            steps = self.episode == number
            parts = self.readings[steps].cpu().split(self._widths, 1) if self._plain else ()
            pairs = zip(self._plain, parts, strict=True)
            yield Example(self.features[steps], {field.name: part.numpy() for field, part in pairs})
