"""The head of continuous actions: a mixture of Gaussians, so that different ways stay apart.

It draws a component, and acts at the nearest mode of the density, without the demonstrators' noise.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from thinkaloud.acting.choosing import draw_components
from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field
from thinkaloud.nets.heads import NumericHead, register_head
from thinkaloud.nets.layers import FullPrecisionLinear

_COMPONENTS = 8
_LEAST_STD = 0.05
_NEAREST_SHARE, _ERROR_WEIGHT = 0.2, 8.0
_SMOOTHING = 1.5  # widens the components, so that those that share one way share one mode
_MODE_ITERATIONS = 6


class Mixture(NamedTuple):
    log_weights: Tensor  # [rows, components]
    means: Tensor  # [rows, components, elements]
    stds: Tensor  # [rows, components]


@register_head("mixture")
class MixtureHead(NumericHead):
    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.output = FullPrecisionLinear(width, _COMPONENTS * (2 + math.prod(field.shape)))

    def forward(self, features: Tensor, texts: Any = ()) -> Mixture:
        outputs = self.output(features).unflatten(1, (_COMPONENTS, -1))
        stds = _LEAST_STD + nn.functional.softplus(outputs[..., 1])
        return Mixture(outputs[..., 0].log_softmax(1), outputs[..., 2:], stds)

    def loss(self, outputs: Mixture, targets: Tensor) -> Tensor:
        """The negative log-likelihood, less a constant."""
        if self.training:
            return _training_loss(outputs, targets)
        return -_log_joint(outputs, _distances(outputs, targets)).logsumexp(1)

    def entropy(self, outputs: Mixture) -> Tensor:
        """An upper bound, in the units of `loss`, that is exact for components far apart."""
        log_weights, means, stds = outputs
        return (log_weights.exp() * (means.shape[2] * (stds.log() + 0.5) - log_weights)).sum(1)

    def choose(self, outputs: Mixture, samplers: Sequence[Sampler], cutoff: float) -> list[Choice]:
        mixture = Mixture(*(each.cpu() for each in outputs))
        drawn = draw_components(mixture.log_weights.numpy(), samplers, cutoff)
        return self.decode(_nearest_modes(mixture, mixture.means[range(len(drawn)), drawn]).numpy())

    def modes(self, outputs: Mixture) -> Tensor:
        """[components, elements]: where each component of one row leads."""
        copies = Mixture(*(each.expand(_COMPONENTS, *each.shape[1:]) for each in outputs))
        return _nearest_modes(copies, outputs.means[0])


def _distances(mixture: Mixture, points: Tensor) -> Tensor:
    """[rows, components]: squared, from each row's point."""
    return (points[:, None] - mixture.means).square().sum(2)


def _log_joint(mixture: Mixture, distances: Tensor) -> Tensor:
    """[rows, components]: log weight + log density, less a constant."""
    log_weights, means, stds = mixture
    return log_weights - 0.5 * distances / stds.square() - means.shape[2] * stds.log()


def _training_loss(mixture: Mixture, points: Tensor) -> Tensor:
    """An upper bound on the negative log-likelihood, with a gradient that avoids its two traps.

    The likelihood often settles on one wide component between two ways. So a share of each target
    goes to the nearest component, whatever its weight.

    It also perfects the easy steps, and puts the hard ones down to noise. So a mean's gradient is
    scaled by its deviation (as in beta-NLL), and that of the squared error of the overall
    mean is added. Neither changes the value.
    """
    log_weights, means, stds = mixture
    scaled = mixture._replace(means=means.detach().lerp(means, stds.detach()[..., None]))
    distances = _distances(scaled, points)
    log_joint = _log_joint(scaled, distances)
    nearest = log_joint.gather(1, distances.argmin(1, keepdim=True))[:, 0]
    bound = -log_joint.logsumexp(1).lerp(nearest, _NEAREST_SHARE)

    mean = (log_weights.exp()[..., None] * means).sum(1)
    error = _ERROR_WEIGHT * (mean - points).square().sum(1)
    return bound + (error - error.detach())


def _nearest_modes(mixture: Mixture, points: Tensor) -> Tensor:
    """Climb the density by mean shift."""
    mixture = mixture._replace(stds=_SMOOTHING * mixture.stds)
    for _ in range(_MODE_ITERATIONS):
        log_joint = _log_joint(mixture, _distances(mixture, points))
        shares = (log_joint - 2 * mixture.stds.log()).softmax(1)
        points = (shares[:, None] @ mixture.means)[:, 0]
    return points
