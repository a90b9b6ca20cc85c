"""One small network for each procedure, which scores all its situations on many inputs at once.

Every weight has a leading axis of restarts: independent copies that train side by side.
"""

from collections.abc import Mapping
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.machine import WIDEST_GAP, Machine
from thinkaloud.acting.transitions import NONE
from thinkaloud.methods.procedures.features import CountedField
from thinkaloud.methods.procedures.recipe import ProcedureRecipe

_COUNTER_SCALE = 2.0
_BIAS = 3.0  # as large as other inputs get, so that thresholds move as fast as slopes
_IN_USE = 0.3  # the norm of weights at which an input starts to count as used
_OUTPUT_COST = 0.15
_COUNTED_COST = 10.0
_constant = partial(nn.Buffer, persistent=False)


class ProcedureNetwork(nn.Module):
    """(argument, counter, last operation, inputs) -> log-probabilities of the operations.

    One that `counts` also reads how far its counter, in laps of each length, is from each of those
    numbers. That gap is the same near the end of a loop of 5 or of 500.
    """

    def __init__(
        self,
        machine: Machine,
        number: int,
        spans: list[range],
        counted: list[CountedField],
        recipe: ProcedureRecipe,
        count: int,
    ) -> None:
        super().__init__()
        self.gain = recipe.gain
        self.feeds_head = not machine.names_actions and machine.procedures[number].actions != ()
        self.code = _constant(_encode_situations(machine, number, recipe.one_hot_counters))
        self.seen = _constant(torch.tensor([*chain(*spans)], dtype=torch.int64))
        self.counters = _constant(torch.tensor(machine.situations[number])[:, 1:2].float())
        self.gaps = list(product(machine.factors[number], [x.column for x in counted]))
        # Of the groups of inputs whose weights are kept or dropped together. The bias is first.
        self.sizes = [1] * (len(self.code) + len(self.gaps)) + [*map(len, spans)]
        # A gap and the number itself can stand in for another gap, but only over a short range.
        costs = [_COUNTED_COST if any(x.span == span for x in counted) else 1.0 for span in spans]
        self.costs = [0.0] + [1.0] * (len(self.sizes) - len(spans) - 1) + costs
        self.mask = _constant(torch.tensor(machine.legal(number)).float().log()[..., None])

        def weights(rows: int, columns: int, spread: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(count, rows, columns) * spread / self.gain)

        operations, hidden = len(machine.operations[number]), recipe.hidden
        self.inputs = weights(hidden, sum(self.sizes), 0.3)
        with torch.no_grad():  # start nearly blind, so that only what helps gets looked at
            self.inputs[..., len(self.code) :] *= 0.2
        self.outputs = weights(operations, hidden, 0.5 / hidden**0.5)
        self.bias = weights(operations, 1, 0.0)

    def forward(self, features: Tensor, beyond: int = 0) -> tuple[Tensor, Tensor]:
        """[rows, features] -> [restarts, operations or hidden units, situations, rows].

        `beyond` is how far the true count is above the frame's.
        """
        widths = [len(self.code), len(self.gaps), len(self.seen)]
        own, compared, observed = (self.gain * self.inputs).split(widths, -1)
        seeing = observed @ features[:, self.seen].T
        hidden = (own @ self.code)[..., None] + seeing[:, :, None]
        if self.gaps:
            gaps = [(self.counters + beyond) / lap - features[:, at] for lap, at in self.gaps]
            clipped = torch.stack(gaps).clamp(-WIDEST_GAP, WIDEST_GAP).flatten(1)
            hidden = hidden + (compared @ clipped).view(hidden.shape)
        hidden = hidden.relu_()
        logits = torch.baddbmm(
            self.bias, self.outputs, hidden.flatten(2), alpha=self.gain, beta=self.gain
        )
        return (logits.float().unflatten(2, hidden.shape[2:]) + self.mask).log_softmax(1), hidden


def _encode_situations(machine: Machine, number: int, one_hot_counters: bool) -> Tensor:
    """[inputs, situations]"""
    arguments, counters, lasts = np.transpose(machine.situations[number])
    counters = counters.clip(max=machine.graph[machine.names[number]].counter)
    rows = [np.full(len(counters), _BIAS), counters / _COUNTER_SCALE]
    for values in (arguments, lasts, counters) if one_hot_counters else (arguments, lasts):
        rows += [values == value for value in np.unique(values[values != NONE])]
    return torch.tensor(np.array(rows, np.float32))


class ProcedureNetworks(nn.ModuleList):
    """`spans` gives each procedure the features that it reads, and `counted` its numbers' own."""

    def __init__(
        self,
        machine: Machine,
        spans: list[list[range]],
        recipe: ProcedureRecipe,
        restarts: int = 1,
        counted: Mapping[str, CountedField] | None = None,
    ) -> None:
        columns = [[counted[x] for x in each.counts if counted] for each in machine.procedures]
        super().__init__(
            ProcedureNetwork(machine, number, each, columns[number], recipe, restarts)
            for number, each in enumerate(spans)
        )
        self.restarts, self._gain = restarts, recipe.gain
        networks: list[Any] = list(self)
        sizes = torch.tensor([size for each in networks for size in each.sizes])
        outputs = torch.tensor([len(each) for each in machine.operations])
        # Each input's group and each output's procedure, so that the prior takes few operations.
        self.groups, self.owners = (_constant(torch.repeat_interleave(x)) for x in (sizes, outputs))
        self.costs = _constant(torch.tensor([cost for each in networks for cost in each.costs]))
        # About what a forward and a backward pass hold for each row.
        units = recipe.hidden * sum(map(len, machine.situations))
        self.row_bytes = restarts * (8 * units + 32 * int(machine.slots.max()))

    def forward(self, features: Tensor, beyond: int = 0) -> tuple[Tensor, Tensor | None]:
        """Log-probabilities, [restarts, slots, rows], which are -inf where a move is illegal.

        Also what a head reads, if there is one: [restarts, action slots, rows, hidden].
        """
        blocks, layers = zip(*(network(features, beyond) for network in self), strict=True)
        read = [layer for layer, network in zip(layers, self, strict=True) if network.feeds_head]
        hidden = torch.cat([layer.movedim(1, -1) for layer in read], 1) if read else None
        return torch.cat([block.flatten(1, 2) for block in blocks], 1), hidden

    def complexity(self) -> Tensor:
        """A prior, [restarts], that charges for each input in use more than for its weights' size.

        A plain group lasso would let needless inputs in, wherever they let others' weights shrink.
        """
        networks: list[Any] = list(self)
        inputs = torch.cat([each.inputs for each in networks], 2).square().sum(1)
        outputs = torch.cat([each.outputs for each in networks], 1).square()
        used = self._norms(inputs, self.groups, len(self.costs))
        units = self._norms(outputs, self.owners, len(self))
        return ((used / _IN_USE).log1p() * self.costs).sum(1) + _OUTPUT_COST * units.sum((1, 2))

    def _norms(self, squares: Tensor, groups: Tensor, count: int) -> Tensor:
        sums = squares.new_zeros(len(squares), count, *squares.shape[2:])
        return (self._gain**2 * sums.index_add(1, groups, squares) + 1e-4).sqrt()  # smooth at zero

    @torch.no_grad()
    def adopt(self, other: ProcedureNetworks, restart: int) -> None:
        """Make the first restart a copy of one of the other's."""
        for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
            own[0] = theirs[restart]
