"""The head of continuous actions: a mixture of Gaussians, so that different ways stay apart.

It draws a component, and acts at the nearest mode of the density, without the demonstrators' noise.

Where actions change slowly, a component is a chunk of the coming actions, of which the first few
are taken in a row (Chi et al., 2023). The head is then a network of its own, which also reads the
observed numbers directly.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field
from thinkaloud.nets.chunking import Chunking, chunks_of
from thinkaloud.nets.heads import NumericHead, register_head
from thinkaloud.nets.layers import FeedForward, FullPrecisionLinear
from thinkaloud.nets.sampling import Sampler, draw_in_time

_COMPONENTS = 8
_LEAST_STD = 0.05
_NEAREST_SHARE, _ERROR_WEIGHT = 0.2, 8.0
_SMOOTHING = 1.5  # widens the components, so that those that share one way share one mode
_MODE_ITERATIONS = 6
_BLOCKS = 3
_FREQUENCIES = (1.0, 2.0, 4.0)
_INPUT_NOISE = 0.02
_FEATURE_DROPOUT = 0.5  # of whole rows, since a recurrent state can learn episodes by heart
_FEATURE_GAIN = 0.25  # there are many more features than numbers
_CHANGE_GAIN, _MOST_CHANGE = 2.5, 3.0  # to about unit scale; an angle that wraps round jumps


class Mixture(NamedTuple):
    """Its means and deviations are of (chunk - offset) / the head's `spread`."""

    log_weights: Tensor  # [rows, components]
    means: Tensor  # [rows, components, elements of a chunk]
    stds: Tensor  # [rows, components]
    offset: Tensor  # [rows, elements of a chunk]


@register_head("mixture")
class MixtureHead(NumericHead):
    spread: Tensor
    fit: Tensor
    frequencies: Tensor

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        chunking = Chunking(**config.get("chunking", {}))
        self.horizon, self.executed = chunking.horizon, chunking.executed
        self.reads = chunking.reads
        self.width, size = width, self.horizon * math.prod(field.shape)
        self.register_buffer("spread", torch.tensor(chunking.spread), persistent=False)
        self.register_buffer("fit", torch.tensor(chunking.fit), persistent=False)
        self.register_buffer("frequencies", torch.tensor(_FREQUENCIES), persistent=False)
        if self.horizon > 1:
            inputs = width + (len(self.fit) - 1) * (2 + 2 * len(_FREQUENCIES))
            width *= 2
            self.input, self.norm = nn.Linear(inputs, width), nn.LayerNorm(width)
            self.blocks = nn.ModuleList(FeedForward(width) for _ in range(_BLOCKS))
        self.output = FullPrecisionLinear(width, _COMPONENTS * (2 + size))

    def targets(self, actions: np.ndarray) -> np.ndarray:
        return chunks_of(actions, self.horizon)

    def forward(self, features: Tensor, texts: Sequence[Any] = ()) -> Mixture:
        count = len(self.fit) - 1
        features, numbers, change = features.split([self.width, count, count], 1)
        if self.horizon > 1:
            features = self._encode(features, numbers, change)
        outputs = self.output(features).unflatten(1, (_COMPONENTS, -1))
        with torch.autocast(features.device.type, enabled=False):
            offset = (numbers.float() @ self.fit[:-1] + self.fit[-1]).repeat(1, self.horizon)
        stds = _LEAST_STD + nn.functional.softplus(outputs[..., 1])
        return Mixture(outputs[..., 0].log_softmax(1), outputs[..., 2:], stds, offset)

    def _encode(self, features: Tensor, numbers: Tensor, change: Tensor) -> Tensor:
        change = change * self.executed
        if self.training and self.reads:
            numbers = numbers + _INPUT_NOISE * torch.randn_like(numbers)
            change = change + _INPUT_NOISE * self.executed * torch.randn_like(change)
            features = features * (torch.rand_like(numbers[:, :1]) > _FEATURE_DROPOUT)
        angles = (numbers[..., None] * self.frequencies).flatten(1)
        change = (_CHANGE_GAIN * change).clamp(-_MOST_CHANGE, _MOST_CHANGE)
        parts = [_FEATURE_GAIN * features, numbers, change, angles.sin(), angles.cos()]
        hidden = self.input(torch.cat(parts, 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.norm(hidden.float())

    def loss(self, outputs: Mixture, targets: Tensor) -> Tensor:
        """The negative log-likelihood of a chunk, for each of its steps, less a constant."""
        points = (targets - outputs.offset) / self.spread
        if self.training:
            return _training_loss(outputs, points, self.horizon) / self.horizon
        return -_log_joint(outputs, _distances(outputs, points)).logsumexp(1) / self.horizon

    def entropy(self, outputs: Mixture) -> Tensor:
        """An upper bound, in the units of `loss`, that is exact for components far apart."""
        log_weights, means, stds, _ = outputs
        each = means.shape[2] * (stds.log() + 0.5) - log_weights
        return (log_weights.exp() * each).sum(1) / self.horizon

    def choose(self, outputs: Mixture, samplers: Sequence[Sampler], cutoff: float) -> list[Choice]:
        if rows := [row for row, sampler in enumerate(samplers) if not sampler.chunk]:
            mixture = Mixture(*(each[rows].cpu() for each in outputs))
            free = [samplers[row] for row in rows]
            drawn, _ = draw_in_time(mixture.log_weights.numpy(), free, cutoff, "component")
            modes = _nearest_modes(mixture, mixture.means[range(len(rows)), drawn])
            chunks = (mixture.offset + self.spread.cpu() * modes).unflatten(1, (self.horizon, -1))
            for sampler, chunk in zip(free, chunks.numpy(), strict=True):
                sampler.chunk.extend(chunk[: self.executed if cutoff < 1 else 1])
        return self.decode(np.stack([sampler.chunk.pop(0) for sampler in samplers]))


def _distances(mixture: Mixture, points: Tensor) -> Tensor:
    """[rows, components]: squared, from each row's point."""
    return (points[:, None] - mixture.means).square().sum(2)


def _log_joint(mixture: Mixture, distances: Tensor) -> Tensor:
    """[rows, components]: log weight + log density, less a constant."""
    log_weights, means, stds, _ = mixture
    return log_weights - 0.5 * distances / stds.square() - means.shape[2] * stds.log()


def _training_loss(mixture: Mixture, points: Tensor, horizon: int) -> Tensor:
    """An upper bound on the negative log-likelihood, with a gradient that avoids its two traps.

    The likelihood often settles on one wide component between two ways. So a share of each target
    goes to the nearest component, whatever its weight.

    It also perfects the easy steps, and puts the hard ones down to noise. So a mean's gradient is
    scaled by its deviation (as in beta-NLL), and that of the squared error of the
    next action's overall mean is added. Neither changes the value.
    """
    log_weights, means, stds, _ = mixture
    scaled = mixture._replace(means=means.detach().lerp(means, stds.detach()[..., None]))
    distances = _distances(scaled, points)
    log_joint = _log_joint(scaled, distances)
    nearest = log_joint.gather(1, distances.argmin(1, keepdim=True))[:, 0]
    bound = -log_joint.logsumexp(1).lerp(nearest, _NEAREST_SHARE)

    size = points.shape[1] // horizon
    mean = (log_weights.exp()[..., None] * means[..., :size]).sum(1)
    error = _ERROR_WEIGHT * (mean - points[:, :size]).square().sum(1)
    return bound + (error - error.detach())


def _nearest_modes(mixture: Mixture, points: Tensor) -> Tensor:
    """Climb the density by mean shift."""
    mixture = mixture._replace(stds=_SMOOTHING * mixture.stds)
    for _ in range(_MODE_ITERATIONS):
        log_joint = _log_joint(mixture, _distances(mixture, points))
        shares = (log_joint - 2 * mixture.stds.log()).softmax(1)
        points = (shares[:, None] @ mixture.means)[:, 0]
    return points
