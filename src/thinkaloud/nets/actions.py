"""Distributions over discrete, multi-discrete and continuous actions."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.nets.sampling import Sampler, draw
from thinkaloud.nets.scaling import Scale, Scales, standardise

_LEAST_LOG_SPREAD = -2.5


class ActionHead(nn.Module):
    """A self-ending agent has one more output: whether it is done."""

    def __init__(self, spaces: Spaces, scales: Scales, width: int) -> None:
        super().__init__()
        self.field, self.self_ending = spaces.action, spaces.self_ending
        self.continuous = self.field.kind is Kind.NUMBER
        self.sizes = [math.prod(self.field.shape)] if self.continuous else list(self.field.sizes)
        self.output = nn.Linear(width, sum(self.sizes) + self.self_ending)
        if self.continuous:
            self.scale = Scale(*scales[self.field.name]).for_targets()
            self.log_spread = nn.Parameter(torch.zeros(self.sizes[0]))

    def forward(
        self, features: Tensor, actions: np.ndarray, ended: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Each row's negative log-likelihood and entropy. Where `ended`, the action is ignored."""
        outputs = self._outputs(features)
        device = outputs.device
        if self.continuous:
            log_spread = self.log_spread.clamp(min=_LEAST_LOG_SPREAD)
            error = standardise(actions, self.scale).to(device) - outputs[:, : self.sizes[0]]
            surprise = (0.5 * (error / log_spread.exp()) ** 2 + log_spread).sum(1)
            entropy = log_spread.sum().expand_as(surprise)
        else:
            taken = torch.tensor(actions.reshape(len(actions), -1), device=device).long()
            parts = [
                each.log_softmax(1) for each in outputs[:, : sum(self.sizes)].split(self.sizes, 1)
            ]
            chosen = [part.gather(1, taken[:, [index]]) for index, part in enumerate(parts)]
            surprise = -torch.cat(chosen, 1).sum(1)
            entropy = -torch.cat([part.exp() * part for part in parts], 1).sum(1)
        if self.self_ending:
            done = torch.tensor(ended, dtype=torch.float32, device=device)
            ending = nn.functional.binary_cross_entropy_with_logits(
                outputs[:, -1], done, reduction="none"
            )
            surprise, entropy = surprise * (1 - done) + ending, entropy * (1 - done)
        return surprise, entropy

    def _outputs(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 has under 3 digits
            return self.output(features.float())

    def choose(
        self,
        features: Tensor,
        randoms: Sequence[Random],
        cutoff: float,
    ) -> list[Choice]:
        """Sample discrete actions as `draw` does, and take the mean of continuous ones."""
        outputs = self._outputs(features).cpu().numpy()
        values = outputs[:, : sum(self.sizes)]
        probabilities: Sequence[np.ndarray | None] = [None] * len(outputs)
        if self.continuous:
            actions = values * self.scale[1] + np.array(self.scale[0])
            if self.field.low:
                actions = actions.clip(self.field.low, self.field.high)
            if np.dtype(self.field.dtype).kind != "f":
                actions = actions.round()
        elif len(self.sizes) == 1:
            odds = np.exp(values - values.max(1, keepdims=True))
            probabilities = list(odds / odds.sum(1)[:, None])
            actions = draw(values, list(map(Sampler, randoms)), cutoff)[0]
        else:
            parts = np.split(values, np.cumsum(self.sizes)[:-1], axis=1)
            actions = np.stack(
                [draw(part, list(map(Sampler, randoms)), cutoff)[0] for part in parts],
                1,
            )
        done = (outputs[:, -1] > 0) & self.self_ending
        rows = zip(actions.reshape(-1, *self.field.shape), probabilities, done, strict=True)
        return [Choice(None if ends else self.field.decode(row), each) for row, each, ends in rows]
