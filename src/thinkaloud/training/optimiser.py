"""AdamW, with Muon for the weight matrices if the recipe asks for it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from thinkaloud.core.recipe import Recipe
from thinkaloud.runs.checkpoint import with_prefix

_SMALLEST_SIDE = 32
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., 2024
_ITERATIONS = 4


def orthogonalised(matrices: Tensor) -> Tensor:
    """A batch of wide matrices, with their singular values brought near 1."""
    a, b, c = _NEWTON_SCHULZ
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class _AdamState(NamedTuple):
    step: Tensor
    exp_avg: Tensor
    exp_avg_sq: Tensor


class Optimiser:
    """PyTorch's own Muon works in bfloat16 even where that is emulated, as on most laptops.

    There an update takes nearly twice as long with it: see benchmarks/optimiser.py.
    """

    def __init__(self, module: nn.Module, recipe: Recipe, bfloat16: bool) -> None:
        self.recipe, self.dtype = recipe, torch.bfloat16 if bfloat16 else torch.float32
        self.parameters = [each for each in module.parameters() if each.requires_grad]
        tables = {each.weight for each in module.modules() if isinstance(each, nn.Embedding)}
        self.matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        self.others: list[Tensor] = []
        for each in self.parameters:
            sides = (len(each), each[0].numel()) if each.ndim in (2, 4) else (0,)  # or a kernel
            is_matrix = min(sides) >= _SMALLEST_SIDE and each not in tables
            (self.matrices[each.shape] if is_matrix and recipe.muon else self.others).append(each)
        self.momenta = [
            torch.zeros_like(torch.stack(group).detach()) for group in self.matrices.values()
        ]
        self.moments = [
            _AdamState(each.new_zeros(()), torch.zeros_like(each), torch.zeros_like(each))
            for each in self.others
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._adam_step(rate)
        self._muon_step(rate)

    def _adam_step(self, rate: float) -> None:
        """By the function: the AdamW class takes over a second to import PyTorch's compiler."""
        used = {
            w: moments
            for w, moments in zip(self.others, self.moments, strict=True)
            if w.grad is not None
        }
        adamw(
            params=list(used),
            grads=[weight.grad for weight in used],  # type: ignore[misc]
            exp_avgs=[each.exp_avg for each in used.values()],
            exp_avg_sqs=[each.exp_avg_sq for each in used.values()],
            max_exp_avg_sqs=[],
            state_steps=[each.step for each in used.values()],
            fused=True,
            amsgrad=False,
            beta1=self.recipe.beta1,
            beta2=self.recipe.beta2,
            lr=rate,
            weight_decay=self.recipe.weight_decay,
            eps=self.recipe.epsilon,
            maximize=False,
        )

    def _muon_step(self, rate: float) -> None:
        for (shape, group), momentum in zip(self.matrices.items(), self.momenta, strict=True):
            gradients = torch.stack(
                [torch.zeros_like(x) if x.grad is None else x.grad for x in group]
            )
            momentum.lerp_(gradients, 1 - self.recipe.momentum)
            ahead = gradients.lerp_(momentum, self.recipe.momentum).to(self.dtype).flatten(2)
            rows, columns = ahead.shape[1:]
            tall = rows > columns
            steps = orthogonalised(ahead.mT.contiguous()).mT if tall else orthogonalised(ahead)
            # Scaled to the size of a typical AdamW step, so that one learning rate serves both.
            for weight, step in zip(group, steps, strict=True):
                if weight.grad is not None:
                    weight.mul_(1 - rate * self.recipe.weight_decay)
                    weight.add_(step.view(shape), alpha=-rate * 0.2 * max(rows, columns) ** 0.5)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"muon/{index}": each for index, each in enumerate(self.momenta)}
        for index, moments in enumerate(self.moments):
            tensors |= with_prefix(f"adam/{index}", moments._asdict())
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        own = self.state()
        for name, stored in tensors.items():
            own[name].copy_(stored)
