"""Variational inference: a posterior network q proposes the call stacks behind each trace.

Two estimators share its paths z:

- `gumbel`, the paper's: the ELBO, E_q[log p(z, trace) - log q(z)], with straight-through
  Gumbel-softmax gradients that don't cross from one decision to the next.
- `reweighted`: several paths, weighted by w = p / q, stand for the true posterior, and both p and
  q learn from them (reweighted wake-sleep; Bornschein and Bengio, 2015).

On labelled steps both are supervised learning, of the procedures and of their twins in q.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from thinkaloud.methods.procedures.exact import Estimate
from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.model import ProcedureModel, Scores
from thinkaloud.methods.procedures.networks import Networks, join_slots
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import Paths, sample_paths
from thinkaloud.methods.procedures.senses import plain_features
from thinkaloud.methods.procedures.traces import Traces

_MOST_DOUBT = 4.0  # nats; q can still propose what the procedures are sure is wrong


class Draws(NamedTuple):
    """Sampled paths, and each decision's log-probabilities as [decisions, moves]."""

    paths: Paths
    prior: Tensor  # p
    twin: Tensor  # q, given the actions
    log_weights: Tensor  # [traces, particles]: log p - log q, or -inf for a dead end


def draw_paths(
    machine: Machine, scores: Scores, traces: Traces, logits: Tensor, particles: int, seed: int
) -> Draws:
    """Sample from `logits`, [steps, slots], under the masks of the call graph and the labels."""
    paths = sample_paths(machine, traces, logits.detach().cpu().numpy(), particles, seed)
    moves = paths.first_move[:, None] + np.arange(paths.allowed.shape[1]) * paths.reaching
    slots = machine.moves["slot"][moves]
    reaching, allowed, choice, path = (
        torch.as_tensor(each, device=logits.device)
        for each in (paths.reaching, paths.allowed, paths.choice[:, None], paths.path)
    )
    table, steps = scores.table[0], paths.step[:, None]
    prior = _pick(table, slots, scores.rows[steps])
    options = _pick(logits, steps, slots)
    twin = options.masked_fill(~reaching, -torch.inf).log_softmax(1)
    proposal = options.detach().masked_fill(~allowed, -torch.inf).log_softmax(1)
    gains = (prior.detach() - proposal).gather(1, choice)[:, 0].double()
    log_weights = gains.new_zeros(paths.finished.size).index_add(0, path, gains)
    dead = torch.as_tensor(~paths.finished, device=logits.device)
    return Draws(paths, prior, twin, log_weights.view(dead.shape).masked_fill(dead, -torch.inf))


def _pick(table: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """table[rows, columns], whose backward pass is fast and repeatable."""
    places = torch.as_tensor(rows * table.shape[1] + columns, device=table.device)
    return table.reshape(-1).index_select(0, places.view(-1)).view(places.shape)


class VariationalInference(nn.Module):
    def __init__(self, model: ProcedureModel, recipe: ProcedureRecipe) -> None:
        super().__init__()
        self._machine, self._recipe, self._scales = model.machine, recipe, model.scales
        action = model.spaces.action
        inputs = model.senses.width + (sum(action.sizes) or math.prod(action.shape)) + 1
        self.past, self.future = (nn.LSTM(inputs, recipe.context) for _ in range(2))
        context = [[range(2 * recipe.context)]] * len(model.spans)
        self.twins = Networks(model.machine, context, recipe)

    def forward(self, scores: Scores, traces: Traces) -> Estimate:
        draws = self.draw(scores, traces, self._recipe.particles)
        paths, device = draws.paths, draws.prior.device
        choice = torch.as_tensor(paths.choice[:, None], device=device)
        gains = (draws.prior + draws.twin).gather(1, choice)[:, 0]
        if self._recipe.estimator == "gumbel":
            labelled = torch.as_tensor(traces.labelled[paths.step], device=device)
            gains = gains.where(labelled, self._straight_through(draws, choice))
            weights = draws.log_weights.isfinite() / self._recipe.particles
        else:
            weights = draws.log_weights.softmax(1).nan_to_num(0)
        weights = weights.where(weights > 1e-12, 0).to(gains).view(-1)[paths.path]
        bounds = draws.log_weights.logsumexp(1) - math.log(self._recipe.particles)
        return Estimate((weights * gains).sum(), np.array([bounds[bounds.isfinite()].sum().item()]))

    def draw(self, scores: Scores, traces: Traces, particles: int) -> Draws:
        context = self._context(scores, traces)
        twin: Any
        logits = join_slots([twin.decide(twin.think(context)) for twin in self.twins])[0]
        if self._recipe.estimator == "reweighted":
            # The twins only correct the procedures, whose own guess is usually right.
            logits = logits + scores.table[0].detach().clamp(min=-_MOST_DOUBT)[:, scores.rows]
        seed = int(torch.randint(2**62, ()))
        return draw_paths(self._machine, scores, traces, logits.T.contiguous(), particles, seed)

    def _context(self, scores: Scores, traces: Traces) -> Tensor:
        """b_t, [steps, 2 x context]: what came before each step, and what comes after."""
        device, field = scores.features.device, self._machine.spaces.action
        ends = torch.as_tensor(traces.symbols == self._machine.end, device=device)[:, None]
        actions = plain_features(field, traces.actions, self._scales, device) * ~ends
        steps = torch.cat([scores.features.detach()[scores.rows], actions, ends], 1)
        lengths = np.diff(traces.starts)
        pieces = steps.split(lengths.tolist())
        trace = np.repeat(np.arange(len(lengths)), lengths)
        time = np.arange(len(trace)) - traces.starts[trace]
        # Two padded passes are several times faster on a CPU than one packed, two-way pass.
        past = self.past(pad_sequence(list(pieces)))[0][time, trace]
        future = self.future(pad_sequence([piece.flip(0) for piece in pieces]))[0]
        return torch.cat([past, future[lengths[trace] - 1 - time, trace]], 1).float()

    def _straight_through(self, draws: Draws, choice: Tensor) -> Tensor:
        """Each decision's log p - log q: its sample's in value, its relaxation's in gradient."""
        possible = draws.twin.isfinite()
        twin, prior = draws.twin.where(possible, 0), draws.prior.where(possible, 0)
        noisy = draws.twin + gumbel_noise(twin.detach(), choice).where(possible, 0)
        soft = (noisy / self._recipe.temperature).softmax(1)
        sample = torch.zeros_like(soft).scatter(1, choice, 1) + soft - soft.detach()
        return (sample * (prior - twin)).sum(1)


def gumbel_noise(log_chances: Tensor, choice: Tensor) -> Tensor:
    """Gumbel noise, given that adding it to `log_chances` makes `choice` the largest.

    Drawing the choice first and then this is the same as drawing the noise first (Maddison et
    al., 2014), and it lets the sampler stay a plain loop.
    """
    waits = torch.empty_like(log_chances).exponential_().clamp(min=1e-20)
    first = waits.gather(1, choice)
    arrivals = (first + waits / log_chances.exp().clamp(min=1e-30)).scatter(1, choice, first)
    return -arrivals.log() - log_chances
