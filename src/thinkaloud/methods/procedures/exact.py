"""Exact inference: the likelihood of traces with their call stacks summed out, and its gradient.

The forward pass keeps only the mass that enters each chunk, and is repeated on the way back.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.transitions import NONE
from thinkaloud.core.errors import UserError
from thinkaloud.methods.procedures.lattice import Evidence, Sweep, backtrack, backward, forward
from thinkaloud.methods.procedures.model import Chunks, ProcedureModel
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.traces import Traces, describe

_LEAST_LOG_PROB = -60.0  # keeps a step's product of probabilities within floating-point range
_NODE_BYTES = 9  # of a sweep, at each step


def exact_likelihood(
    model: ProcedureModel, networks: ProcedureNetworks, traces: Traces
) -> tuple[Tensor, np.ndarray]:
    """A surrogate to maximise, and each restart's log-likelihood.

    The gradient of log p(trace) is the sum of each move's expected count x d log p(move).
    """
    lattice, nodes = model.lattice, len(model.lattice.depths)
    chunks = Chunks(model, networks, traces, _NODE_BYTES * nodes)
    sweeps = _sweeps_in_reverse(model, chunks, traces, networks.restarts, best=False)
    later, fit = np.ones((networks.restarts, nodes)), np.zeros(networks.restarts)

    def count_weighted(span: slice) -> Tensor:
        table = chunks.score(span).table
        counts = np.zeros(table.mT.shape)
        for restart in range(networks.restarts):
            backward(lattice, sweep := next(sweeps), later[restart], counts[restart])
            fit[restart] += np.log(sweep.scales).sum()
        weights = torch.as_tensor(counts.mT.astype(np.float32, "C"), device=table.device)
        # Vanishing counts would fill the backward pass with slow subnormal numbers.
        return (table.where(weights > 1e-12, 0) * weights).sum()

    return chunks.surrogate(count_weighted), fit


def likeliest_execution(model: ProcedureModel, traces: Traces) -> tuple[list[int], np.ndarray]:
    """One trace's likeliest moves, and the posterior probability of each step's calls."""
    lattice, nodes = model.lattice, len(model.lattice.depths)
    chunks = Chunks(model, model.networks, traces, 2 * _NODE_BYTES * nodes)
    maxima, sums = (_sweeps_in_reverse(model, chunks, traces, 1, best) for best in (True, False))
    node, later, moves, confidence = NONE, np.ones(nodes), [], []
    for best, sweep in zip(maxima, sums, strict=True):
        made, path, node = backtrack(lattice, best, node)
        posterior = backward(lattice, sweep, later, np.zeros_like(sweep.evidence.probs))
        moves += made
        confidence.append(posterior.sum(1, where=lattice.chains == lattice.chains[path, None]))
    return moves[::-1], np.concatenate(confidence[::-1])


def _sweeps_in_reverse(
    model: ProcedureModel, chunks: Chunks, traces: Traces, restarts: int, best: bool
) -> Iterator[Sweep]:
    """The forward pass of each restart over each chunk, from the last chunk to the first."""
    entering = {0: [np.zeros(len(model.lattice.depths))] * restarts}

    def sweep_chunk(span: slice) -> Iterator[Sweep]:
        table, rows, _ = chunks.score(span)
        for scores, mass in zip(table.detach().cpu(), entering[span.start], strict=True):
            probs = scores.T.contiguous().double().clamp_(min=_LEAST_LOG_PROB).exp_().numpy()
            steps = (each[span] for each in (traces.times, traces.symbols, traces.labels))
            sweep = forward(model.lattice, Evidence(probs, rows, *steps), mass, best)
            if not sweep.scales.all():
                step = span.start + sweep.scales.argmin()
                raise UserError(
                    "No execution of the call graph fits "
                    f"{describe(traces.episodes[traces.owners[step]])}, from step "
                    f"{traces.times[step]} on. Check the counters in its stacks, and that "
                    'procedures that may do nothing are "optional".'
                )
            yield sweep

    for span in chunks.spans[:-1]:
        entering[span.stop] = [sweep.mass[-1].copy() for sweep in sweep_chunk(span)]
    for span in reversed(chunks.spans):
        yield from sweep_chunk(span)
