"""Variational inference: a posterior network q proposes the call stacks z behind each trace.

- `gumbel`, the paper's estimator, climbs the ELBO, E_q[log p(z, trace) - log q(z)], with
  straight-through Gumbel-softmax gradients that don't cross from one decision to the next.
- `reweighted` weights many paths by p / q, resampling them on the way, so that they stand for the
  true posterior. Both p and q learn from them, as in reweighted wake-sleep.

On labelled traces both are supervised learning, of the procedures and of their twins in q.
"""

import math
from functools import partial

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from thinkaloud.methods.procedures.exact import Estimate
from thinkaloud.methods.procedures.model import ProcedureModel, Scores
from thinkaloud.methods.procedures.networks import Networks, join_slots
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import MOST_DOUBT, Paths, sample_paths
from thinkaloud.methods.procedures.senses import plain_features
from thinkaloud.methods.procedures.traces import Traces, has_stacks


class VariationalInference(nn.Module):
    def __init__(self, model: ProcedureModel, recipe: ProcedureRecipe) -> None:
        super().__init__()
        self._machine, self._recipe, self._scales = model.machine, recipe, model.scales
        self._reweights = recipe.estimator == "reweighted"
        action = model.spaces.action
        inputs = model.senses.width + (sum(action.sizes) or math.prod(action.shape)) + 1
        self.past, self.future = (nn.LSTM(inputs, recipe.context) for _ in range(2))
        context = [[range(2 * recipe.context)]] * len(model.spans)
        self.twins = Networks(model.machine, context, recipe)

    def forward(self, scores: Scores, traces: Traces) -> Estimate:
        paths, logits = self.draw(scores, traces)
        particles, log_weights = self._recipe.particles, paths.log_weights
        totals = logsumexp(log_weights, axis=1, keepdims=True)
        explained = np.isfinite(totals)
        # Labels leave some moves open, such as calls that do nothing, so they too need weights.
        weighted = np.array([self._reweights or has_stacks(each) for each in traces.episodes])
        weights = np.exp(log_weights - np.where(explained, totals, 0))
        weights[~weighted] = np.isfinite(log_weights[~weighted]) / particles
        shares = paths.shares(weights)
        made = shares > 1e-8  # resampling leaves most decisions with no share
        decisions, reaching = paths.decisions[made], paths.reaching[made].T

        # The moves of each decision's frame, as [moves, decisions].
        on_device = partial(torch.as_tensor, device=logits.device)
        steps, first = decisions["step"], self._machine.frames["first_move"][decisions["frame"]]
        slots = self._machine.moves["slot"][first + np.arange(len(reaching))[:, None] * reaching]
        choice = on_device(decisions["move"] - first)[None]
        prior = _pick(scores.table[0], slots, scores.rows[steps])
        twin = _pick(logits, slots, steps).where(on_device(reaching), -torch.inf).log_softmax(0)
        gains = (prior + twin).gather(0, choice)[0]
        if not weighted.all():
            relaxed = straight_through(prior, twin, choice, self._recipe.temperature)
            gains = gains.where(on_device(weighted.repeat(np.diff(traces.starts))[steps]), relaxed)
        bound = (totals[explained] - math.log(particles)).sum()
        return Estimate((gains * on_device(shares[made]).float()).sum(), np.array([bound]))

    def draw(self, scores: Scores, traces: Traces) -> tuple[Paths, Tensor]:
        """Paths from q, and the twins' logits, [slots, steps]."""
        context, prior = self._context(scores, traces), scores.table[0].detach()[:, scores.rows]
        logits = join_slots([twin(context) for twin in self.twins])[0]
        proposals = [logits]
        if self._reweights:
            # The twins only correct the procedures, whose own guess is usually right. Half of
            # the moves follow that guess alone, in case the twins have overfitted the labels.
            logits = logits + prior.clamp(min=-MOST_DOUBT)
            proposals = [logits, prior]
        tables = torch.stack([prior, *proposals]).detach().mT.contiguous().cpu().numpy()
        seed, particles = int(torch.randint(2**62, ())), self._recipe.particles
        paths = sample_paths(
            self._machine, traces, tables[0], tables[1:], particles, seed, self._reweights
        )
        return paths, logits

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


def _pick(table: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """table[rows, columns], with a backward pass that is fast and repeatable."""
    places = torch.as_tensor(rows * table.shape[1] + columns, device=table.device)
    return table.reshape(-1).index_select(0, places.reshape(-1)).view(places.shape)


def straight_through(prior: Tensor, twin: Tensor, choice: Tensor, temperature: float) -> Tensor:
    """Each decision's log p - log q: its sample's in value, its relaxation's in gradient."""
    possible = twin.isfinite()
    log_p, log_q = prior.where(possible, 0), twin.where(possible, 0)
    soft = ((twin + gumbel_noise(log_q.detach(), choice)) / temperature).softmax(0)
    sample = torch.zeros_like(soft).scatter(0, choice, 1) + soft - soft.detach()
    return (sample * (log_p - log_q)).sum(0)


def gumbel_noise(log_chances: Tensor, choice: Tensor) -> Tensor:
    """Gumbel noise, given that adding it to `log_chances` makes `choice` the largest.

    Drawing the choice first and then this is the same as drawing the noise first (Maddison et
    al., 2014), and it lets the sampler stay a plain loop.
    """
    waits = torch.empty_like(log_chances).exponential_().clamp(min=1e-20)
    first = waits.gather(0, choice)
    arrivals = (first + waits / log_chances.exp().clamp(min=1e-30)).scatter(0, choice, first)
    return -arrivals.log() - log_chances
