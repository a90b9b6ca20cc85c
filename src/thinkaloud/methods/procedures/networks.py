"""One small network for each procedure, which scores all its situations on many inputs at once.

Every weight has a leading axis of restarts: independent copies that train side by side.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.transitions import NONE

_COUNTER_SCALE = 2.0
_BIAS = 3.0  # as large as other inputs get, so that thresholds move as fast as slopes
_IN_USE = 0.3  # the norm of weights at which an input starts to count as used
_OUTPUT_COST = 0.15


class ProcedureNetwork(nn.Module):
    """(argument, counter, last operation, inputs) -> log-probabilities of the operations."""

    code: Tensor  # [inputs, situations]
    seen: Tensor  # which features it reads
    groups: Tensor  # [inputs, groups]: a field's weights are kept or dropped together
    forbidden: Tensor  # [operations, situations, 1]: 0, or -inf

    def __init__(
        self,
        machine: Machine,
        number: int,
        spans: Sequence[range],
        recipe: ProcedureRecipe,
        restarts: int,
    ) -> None:
        super().__init__()
        self.gain = recipe.gain
        code = _encode_situations(machine, number, recipe.one_hot_counters)
        sizes = torch.tensor([1] * len(code) + [len(span) for span in spans])
        legal = torch.from_numpy(machine.legal(number))
        constants = {
            "code": code,
            "seen": torch.tensor([index for span in spans for index in span], dtype=torch.int64),
            "groups": torch.eye(len(sizes)).repeat_interleave(sizes, dim=0),
            "forbidden": torch.where(legal, 0, -torch.inf)[..., None],
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

        def weights(rows: int, columns: int, spread: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(restarts, rows, columns) * spread / self.gain)

        operations, hidden = len(machine.operations[number]), recipe.hidden
        self.inputs = weights(hidden, int(sizes.sum()), 0.3)
        with torch.no_grad():  # start nearly blind, so that only what helps gets looked at
            self.inputs[..., len(code) :] *= 0.2
        self.outputs = weights(operations, hidden, 0.5 / hidden**0.5)
        self.bias = weights(operations, 1, 0.0)

    def forward(self, features: Tensor) -> Tensor:
        return self.decide(self.think(features))

    def think(self, features: Tensor) -> Tensor:
        """[rows, features] -> the hidden layer, [restarts, hidden, situations, rows]."""
        own, observed = (self.gain * self.inputs).split([len(self.code), len(self.seen)], -1)
        seeing = observed @ features[:, self.seen].T
        return ((own @ self.code)[..., None] + seeing[:, :, None]).relu_()

    def decide(self, hidden: Tensor) -> Tensor:
        """-> [restarts, operations, situations, rows]."""
        logits = torch.baddbmm(
            self.bias, self.outputs, hidden.flatten(2), alpha=self.gain, beta=self.gain
        )
        return (logits.float().unflatten(2, hidden.shape[2:]) + self.forbidden).log_softmax(1)

    def complexity(self) -> Tensor:
        """A prior, [restarts], that charges for each input in use more than for its weights' size.

        A plain group lasso would let needless inputs in, wherever they let others' weights shrink.
        """
        inputs = self._norms(self.inputs.square().sum(1) @ self.groups[:, 1:])  # 0 is the bias
        outputs = self._norms(self.outputs.square().sum(1))
        return (inputs / _IN_USE).log1p().sum(1) + _OUTPUT_COST * outputs.sum(1)

    def _norms(self, squares: Tensor) -> Tensor:
        return (self.gain**2 * squares.float() + 1e-4).sqrt()  # smooth at zero


def _encode_situations(machine: Machine, number: int, one_hot_counters: bool) -> Tensor:
    arguments, counters, lasts = np.transpose(machine.situations[number])
    rows = [np.full(len(counters), _BIAS), counters / _COUNTER_SCALE]
    for values in (arguments, lasts, counters) if one_hot_counters else (arguments, lasts):
        rows += [values == value for value in np.unique(values[values != NONE])]
    return torch.tensor(np.array(rows, np.float32))


class Networks(nn.ModuleList):
    """`spans` gives each procedure the features that it reads."""

    def __init__(
        self,
        machine: Machine,
        spans: Sequence[Sequence[range]],
        recipe: ProcedureRecipe,
        restarts: int = 1,
    ) -> None:
        super().__init__(
            ProcedureNetwork(machine, number, each, recipe, restarts)
            for number, each in enumerate(spans)
        )

    def complexity(self) -> Tensor:
        return torch.stack([network.complexity() for network in self]).sum(0)  # type: ignore[operator]

    @torch.no_grad()
    def adopt(self, restarts: Networks, number: int) -> None:
        for own, theirs in zip(self.parameters(), restarts.parameters(), strict=True):
            own.copy_(theirs[number : number + 1])


def join_slots(blocks: Sequence[Tensor]) -> Tensor:
    """Each procedure's [restarts, operations, situations, rows] -> [restarts, slots, rows]."""
    return torch.cat([block.flatten(1, 2) for block in blocks], 1)
