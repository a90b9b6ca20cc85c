"""Variational inference: a posterior network q proposes the call stacks z behind each trace.

- `gumbel`, the paper's estimator, climbs the ELBO, E_q[log p(z, trace) - log q(z)], with
  straight-through Gumbel-softmax gradients that don't cross from one decision to the next.
- `reweighted` weights many paths by p / q, resampling them on the way, so that they stand for the
  true posterior. Both p and q learn from them, as in reweighted wake-sleep.

On labelled traces both are supervised learning, of the procedures and of the posterior.
"""

import math
from collections import Counter
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import same_calls
from thinkaloud.methods.procedures.exact import likeliest_execution
from thinkaloud.methods.procedures.features import FieldFeatures
from thinkaloud.methods.procedures.model import Chunks, ProcedureModel
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import MOST_DOUBT, decision_shares, sample_paths
from thinkaloud.methods.procedures.traces import Traces, describe, has_stacks

_VOTERS = 64


class Posterior(nn.Module):
    """A two-way LSTM over the trace, and for each procedure a network that reads its context."""

    def __init__(self, model: ProcedureModel, recipe: ProcedureRecipe) -> None:
        super().__init__()
        self._recipe, self._reweights = recipe, recipe.estimator == "reweighted"
        self.actions = FieldFeatures([model.spaces.action], model.spec["encoders"], recipe)
        inputs = model.features.width + self.actions.width + 1
        self.past, self.future = (nn.LSTM(inputs, recipe.context) for _ in range(2))
        context = [[range(2 * recipe.context)]] * len(model.spans)
        self.networks = ProcedureNetworks(model.machine, context, recipe)

    def forward(
        self, model: ProcedureModel, networks: ProcedureNetworks, traces: Traces
    ) -> tuple[Tensor, np.ndarray]:
        """A surrogate to maximise, and the log of an unbiased estimate of the likelihood, [1]."""
        machine, particles = model.machine, self._recipe.particles
        chunks = Chunks(model, networks, traces, 2 * self.networks.row_bytes)
        context = self._context(model, chunks, traces)

        @lru_cache(maxsize=1)
        def tables(span: slice) -> list[Tensor]:
            """log p, then the logits of q, and then of any other proposal, as [slots, steps]."""
            table, rows, _ = chunks.score(span)
            prior, logits = table[0].detach()[:, rows], self.networks(context[span])[0][0]
            # Reweighted, q only corrects the procedures, whose own guess is usually right. Half
            # of the moves follow that guess alone, in case q has overfitted the labels.
            corrected = [prior, logits + prior.clamp(min=-MOST_DOUBT), prior]
            return corrected if self._reweights else [prior, logits]

        seed, proposals = int(torch.randint(2**62, ())), map(tables, chunks.spans)
        paths = sample_paths(machine, traces, proposals, particles, seed, self._reweights)
        totals = np.logaddexp.reduce(paths.log_weights, 1, keepdims=True)
        explained = np.isfinite(totals)
        # Labels leave some moves open, such as calls that do nothing, so they too need weights.
        weighted = np.array([self._reweights or has_stacks(each) for each in traces.episodes])
        weights = np.exp(paths.log_weights - np.where(explained, totals, 0))
        weights[~weighted] = np.isfinite(paths.log_weights[~weighted]) / particles
        shares = decision_shares(paths, weights)
        made = np.flatnonzero(shares > 1e-8)  # resampling leaves most decisions with no share
        made_at = paths.decisions["step"][made]
        on_device = partial(torch.as_tensor, device=context.device)

        def gain(span: slice) -> Tensor:
            own = made[(span.start <= made_at) & (made_at < span.stop)]
            decisions, allowed = paths.decisions[own], paths.allowed[own].T
            # The moves of each decision's frame, as [moves, decisions].
            first = machine.frames["first_move"][decisions["frame"]]
            slots = machine.slots[first + np.arange(len(allowed))[:, None] * allowed]
            steps, choice = decisions["step"] - span.start, on_device(decisions["move"] - first)
            table, rows, _ = chunks.score(span)
            log_p = _pick(table[0], slots, rows[steps])
            logits = _pick(tables(span)[1], slots, steps)
            log_q = logits.where(on_device(allowed), -torch.inf).log_softmax(0)
            gains = (log_p + log_q).gather(0, choice := choice.long()[None])[0]
            if not weighted.all():
                relaxed = straight_through(log_p, log_q, choice, self._recipe.temperature)
                gains = gains.where(on_device(weighted[traces.owners[span][steps]]), relaxed)
            return (gains * on_device(shares[own].astype(np.float32))).sum()

        bound = (totals[explained] - math.log(particles)).sum()
        return chunks.surrogate(gain, context, *self.networks.parameters()), np.array([bound])

    def _context(self, model: ProcedureModel, chunks: Chunks, traces: Traces) -> Tensor:
        """b_t, [steps, 2 x context]: what came before each step, and what comes after."""
        scores = map(chunks.score, chunks.spans)
        seen = torch.cat([each.features.detach()[each.rows] for each in scores])
        taken = {model.spaces.action.name: traces.at_steps([e.actions for e in traces.episodes])}
        actions = self.actions(self.actions.collate(taken, seen.device))
        ends = torch.as_tensor(~traces.acts, device=seen.device)[:, None]
        times, owners, lengths = traces.times, traces.owners, np.bincount(traces.owners)
        pieces = torch.cat([seen, actions * ~ends, ends], 1).split(lengths.tolist())
        # Two padded passes are several times faster on a CPU than one packed, two-way pass.
        past = self.past(pad_sequence(list(pieces)))[0][times, owners]
        future = self.future(pad_sequence([piece.flip(0) for piece in pieces]))[0]
        return torch.cat([past, future[lengths[owners] - 1 - times, owners]], 1).float()


def sampled_execution(model: ProcedureModel, traces: Traces) -> tuple[list[int], np.ndarray]:
    """As `likeliest_execution`, by a vote of paths that the procedures themselves propose."""
    chunks = Chunks(model, model.networks, traces, model.networks.row_bytes)
    priors = (table[0][:, rows] for table, rows, _ in map(chunks.score, chunks.spans))
    tables = ([prior, prior, prior.clamp(min=-MOST_DOUBT)] for prior in priors)
    paths = sample_paths(model.machine, traces, tables, _VOTERS, seed=0, resample=True)
    finished = np.isfinite(log_weights := paths.log_weights[0])
    if not finished.any():
        raise UserError(f"No sampled execution fits the stacks of {describe(traces.episodes[0])}.")
    votes: Counter[tuple[int, ...]] = Counter()
    for last, log_weight in zip(paths.lasts[0, finished], log_weights[finished], strict=True):
        votes[tuple(paths.moves(last))] += np.exp(log_weight - log_weights.max())
    best = votes.most_common(1)[0][0]
    texts = model.machine.narrate(best)
    alike = [list(map(same_calls, model.machine.narrate(x), texts, strict=True)) for x in votes]
    return list(best), np.average(alike, 0, list(votes.values()))


def infer_execution(model: ProcedureModel, traces: Traces) -> tuple[list[int], np.ndarray]:
    exact = model.recipe.searches(model.machine.stack_count)
    return (likeliest_execution if exact else sampled_execution)(model, traces)


def _pick(table: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """table[rows, columns], with a backward pass that is fast and repeatable."""
    places = torch.as_tensor(rows * table.shape[1] + columns, device=table.device)
    return table.reshape(-1).index_select(0, places.reshape(-1)).view(places.shape)


def straight_through(log_p: Tensor, log_q: Tensor, choice: Tensor, temperature: float) -> Tensor:
    """Each decision's log p - log q: its sample's in value, its relaxation's in gradient."""
    possible = log_q.isfinite()
    noise = gumbel_noise(log_q.detach().where(possible, 0), choice)
    soft = ((log_q + noise) / temperature).softmax(0)
    sample = torch.zeros_like(soft).scatter(0, choice, 1) + soft - soft.detach()
    return (sample * (log_p.where(possible, 0) - log_q.where(possible, 0))).sum(0)


def gumbel_noise(log_probs: Tensor, choice: Tensor) -> Tensor:
    """Gumbel noise, given that adding it to `log_probs` makes `choice` the largest.

    Drawing the choice first and then this is the same as drawing the noise first (Maddison et
    al., 2014), and it lets the sampler stay a plain loop.
    """
    waits = torch.empty_like(log_probs).exponential_().clamp(min=1e-20)
    first = waits.gather(0, choice)
    arrivals = (first + waits / log_probs.exp().clamp(min=1e-30)).scatter(0, choice, first)
    return -arrivals.log() - log_probs
