"""What an action head is, and those of discrete and continuous actions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.choosing import choose_symbols, decode_numbers
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.scaling import Scale, Standardiser, measure_scale, sample_rows
from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.layers import FullPrecisionLinear
from thinkaloud.nets.registry import Registry

HEADS = Registry("head")
register_head = HEADS.register
_LEAST_LOG_STD = -2.5


def choose_head(field: Field, episodes: Iterable[Episode]) -> dict[str, Any]:
    spec = HEADS.choose(field)
    return spec | {"config": HEADS.find(spec).measure(field, episodes)}


class Head(nn.Module):
    """`forward(features, texts)` is pure, and gives the outputs that `loss` and `choose` take.

    The features are [rows, width]. `texts` are those that the acting level reads, encoded.
    """

    horizon = 1  # the actions that it predicts at each step
    reads: Sequence[str] = ()  # fields whose plain features follow its own, as do their changes

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__()
        self.field, self.config = field, config

    @classmethod
    def accepts(cls, field: Field) -> bool:
        """Whether it should give this action."""
        raise NotImplementedError

    @staticmethod
    def measure(field: Field, episodes: Iterable[Episode]) -> Any:
        """Its config, as JSON, from the training episodes."""

    def targets(self, actions: np.ndarray) -> np.ndarray:
        """What to predict at each step, from all of an episode's actions."""
        return actions

    def collate(self, targets: np.ndarray) -> Tensor:
        """Rows of targets, as `loss` takes them."""
        return torch.tensor(
            targets, dtype=torch.float32 if targets.dtype.kind == "f" else torch.long
        )

    def loss(self, outputs: Any, targets: Tensor) -> Tensor:
        """[rows]: the negative log-likelihood, or what stands in for it."""
        raise NotImplementedError

    def nll(self, outputs: Any, targets: np.ndarray) -> Tensor:
        """`loss`, from rows of targets that are yet to be collated."""
        return self.loss(outputs, self.collate(targets).to(next(self.parameters()).device))

    def entropy(self, outputs: Any) -> Tensor | float:
        """[rows], or one value for all."""
        return 0.0

    def choose(self, outputs: Any, samplers: Sequence[Sampler], cutoff: float) -> list[Choice]:
        """An action for each episode. A cutoff of 1 asks for the likeliest."""
        raise NotImplementedError


@register_head("categorical")
class CategoricalHead(Head):
    """A softmax for each element of the action."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.output = FullPrecisionLinear(width, sum(field.sizes))

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return bool(field.sizes)

    def forward(self, features: Tensor, texts: Any = ()) -> list[Tensor]:
        logits = self.output(features).split(self.field.sizes, -1)
        return [each.log_softmax(-1) for each in logits]

    def loss(self, outputs: list[Tensor], targets: Tensor) -> Tensor:
        taken = targets.reshape(len(targets), -1).expand(*outputs[0].shape[:-1], -1)
        pairs = zip(outputs, taken.split(1, -1), strict=True)
        return -torch.cat([each.gather(-1, index) for each, index in pairs], -1).sum(-1)

    def entropy(self, outputs: list[Tensor]) -> Tensor:
        return -torch.cat([each.exp() * each for each in outputs], -1).sum(-1)

    def choose(
        self, outputs: list[Tensor], samplers: Sequence[Sampler], cutoff: float
    ) -> list[Choice]:
        logits = [each.cpu().numpy() for each in outputs]
        return choose_symbols(self.field, logits, samplers, cutoff)


class NumericHead(Head):
    """It works in standardised units."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.scale = Scale(*config["scale"]).for_targets()

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.NUMBER

    @staticmethod
    def measure(field: Field, episodes: Iterable[Episode]) -> Any:
        sample = sample_rows([field], ({field.name: each.actions} for each in episodes))
        return {"scale": list(measure_scale(sample[field.name]))}

    def collate(self, targets: np.ndarray) -> Tensor:
        actions = targets.reshape(-1, *self.field.shape)
        return torch.from_numpy(Standardiser(self.scale)(actions)).reshape(len(targets), -1)

    def decode(self, standard: np.ndarray) -> list[Choice]:
        return decode_numbers(self.field, self.scale, standard)


@register_head("gaussian")
class GaussianHead(NumericHead):
    """The head of checkpoints of format 1. It acts with its mean."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.output = FullPrecisionLinear(width, math.prod(field.shape))
        self.log_std = nn.Parameter(torch.zeros(math.prod(field.shape)))

    def forward(self, features: Tensor, texts: Sequence[Any] = ()) -> Tensor:
        return self.output(features)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        errors = (targets - outputs) / self.log_std.clamp(min=_LEAST_LOG_STD).exp()
        return 0.5 * errors.square().sum(-1) + self.entropy(outputs)

    def entropy(self, outputs: Tensor) -> Tensor:
        return self.log_std.clamp(min=_LEAST_LOG_STD).sum()

    def choose(self, outputs: Tensor, samplers: Sequence[Sampler], cutoff: float) -> list[Choice]:
        return self.decode(outputs.cpu().numpy())
