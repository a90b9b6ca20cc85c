"""Exact inference: the likelihood of traces with their call stacks summed out, and its gradient."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError
from thinkaloud.methods.procedures.forward_backward import Evidence, Sweep, backward, forward
from thinkaloud.methods.procedures.lattice import Lattice
from thinkaloud.methods.procedures.model import Scores
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.traces import Traces, describe

MOST_STACKS = 200_000  # for exact inference, even when it is asked for
MOST_CELLS = 50_000_000  # stacks x the steps of one trace, which forward-backward holds in memory
_LEAST_LOG_CHANCE = -60.0  # keeps a step's product of chances within floating-point range


def fits_exactly(recipe: ProcedureRecipe, stacks: int, steps: int) -> bool:
    most = MOST_STACKS if recipe.inference == "exact" else min(MOST_STACKS, recipe.largest_lattice)
    return stacks <= most and stacks * steps <= MOST_CELLS


def choose_inference(recipe: ProcedureRecipe, stacks: int, longest: int) -> str:
    inference, fits = recipe.inference, fits_exactly(recipe, stacks, longest)
    if inference == "exact" and not fits:
        raise UserError(
            f"The lattice has {stacks:,} call stacks, and the longest trace {longest:,} steps. "
            f"Exact inference takes up to {MOST_STACKS:,} stacks, and {MOST_CELLS:,} stacks x "
            "steps. Use --inference svi."
        )
    if inference == "auto":
        inference = "exact" if fits else "svi"
    log.info("Inference: %s, over %s call stacks.", inference, f"{stacks:,}")
    return inference


class Estimate(NamedTuple):
    surrogate: Tensor  # to maximise; its gradient is that of the objective
    fit: np.ndarray  # [restarts]: the traces' log-likelihood, or a bound on it


class ExactInference(nn.Module):
    """The gradient of log p(trace) is the sum of each move's expected count x d log p(move)."""

    def __init__(self, lattice: Lattice) -> None:
        super().__init__()
        self._lattice = lattice

    def forward(self, scores: Scores, traces: Traces) -> Estimate:
        chances = to_chances(scores.table)
        counts, fit = np.zeros_like(chances), np.zeros(len(chances))
        for restart in range(len(chances)):
            for evidence, sweep in sweeps(self._lattice, chances[restart], scores.rows, traces):
                backward(self._lattice, evidence, sweep, counts[restart])
                fit[restart] += np.log(sweep.scales).sum()
        return Estimate(count_weighted(scores.table, counts.swapaxes(1, 2)), fit)


def to_chances(table: Tensor) -> np.ndarray:
    """[restarts, slots, rows] of logarithms -> [restarts, rows, slots] of probabilities."""
    logarithms = table.detach().clamp(min=_LEAST_LOG_CHANCE).transpose(1, 2)
    return logarithms.to("cpu", torch.float64, memory_format=torch.contiguous_format).exp_().numpy()


def count_weighted(table: Tensor, counts: np.ndarray) -> Tensor:
    weights = torch.from_numpy(counts).to(table, memory_format=torch.contiguous_format)
    # Vanishing counts would fill the backward pass with slow subnormal numbers.
    return (table.where(weights > 1e-12, 0) * weights).sum()


def sweeps(
    lattice: Lattice, chances: np.ndarray, rows: np.ndarray, traces: Traces, best: bool = False
) -> Iterator[tuple[Evidence, Sweep]]:
    """The forward pass over each trace in turn."""
    for episode, (start, stop) in zip(traces.episodes, pairwise(traces.starts), strict=True):
        steps = slice(start, stop)
        evidence = Evidence(chances, rows[steps], traces.symbols[steps], traces.labels[steps])
        sweep = forward(lattice, evidence, best)
        if not sweep.scales.all():
            raise UserError(
                f"No execution of the call graph fits {describe(episode)}, from step "
                f"{sweep.scales.argmin()} on. Check the counters in its stacks, and that "
                'procedures that may do nothing are "optional".'
            )
        yield evidence, sweep
