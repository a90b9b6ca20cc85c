"""The loss: batches of labelled and unlabelled traces, late onset, and a race between restarts."""

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.console import log
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.program import Program
from thinkaloud.methods.base import Loss, Objective, TrainingData
from thinkaloud.methods.procedures.exact import exact_likelihood
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.recipe import MOST_STACKS, ProcedureRecipe
from thinkaloud.methods.procedures.syntax import Functions
from thinkaloud.methods.procedures.synthesis import fit_to_episodes
from thinkaloud.methods.procedures.traces import has_stacks
from thinkaloud.methods.procedures.variational import Posterior

MOST_LABELLED = 5000  # episodes held in memory, to fill a share of each batch
OVERSAMPLING, SHARES = 4, (1 / 8, 1 / 2)  # that share, against theirs of the data; and its range
PRIOR_STEPS = 1000  # added to a dataset's steps, so that the prior can't outweigh a tiny one
RACE_EDGES = 60_000  # over all restarts; it keeps a run on a large lattice short
REFIT_EVERY = 200  # updates, at the least; fitting a program takes a second or two
STANDING_MEMORY = 0.95  # a restart's standing averages about 20 batches


class ProcedureObjective(Objective):
    model: ProcedureModel

    def __init__(self, recipe: ProcedureRecipe, data: TrainingData, model: ProcedureModel) -> None:
        super().__init__()
        self.model, self._recipe, self._data = model, recipe, data
        self._labelled = list(islice(filter(has_stacks, data.episodes), MOST_LABELLED))
        for episode in self._labelled:
            model.reader.read([episode])  # so that a bad label is refused at once
        if len(self._labelled) == len(data.episodes):
            self._labelled = []  # nothing to mix
        self._steps = data.steps + len(data.episodes) * model.spaces.self_ending
        if not self._steps:
            raise UserError("The episodes have no steps to learn from.")
        wanted = round(recipe.batch_steps * len(data.episodes) / self._steps)
        self._batch = max(4, min(wanted, len(data.episodes)))
        updates = math.ceil(recipe.epochs * len(data.episodes) / self._batch)
        self.planned_updates = min(max(updates, recipe.fewest_updates), recipe.most_updates)

        stacks = model.machine.stack_count
        exact = recipe.inference != "svi" and recipe.searches(stacks)
        many = "endlessly many" if model.machine.recursive else f"{stacks:,}"
        if recipe.inference == "exact" and not exact:
            raise UserError(
                f"The lattice has {many} call stacks, and exact inference takes up to "
                f"{MOST_STACKS:,}. Use --inference svi."
            )
        log.info("Inference: %s, over %s call stacks.", "exact" if exact else "svi", many)
        self.inference = exact_likelihood if exact else Posterior(model, recipe)
        count = min(recipe.restarts, RACE_EDGES // (len(model.lattice.silent) + 1)) if exact else 1
        self._racing = count > 1
        if self._racing:
            self.restarts = model.new_networks(count)
            self.restarts.adopt(model.networks, 0)  # which --init may have set
            self.standings = nn.Buffer(torch.zeros(count))  # recent penalised log-likelihoods
        self._drawn = self._drawn_labelled = self._since_fit = 0
        self._fitted: tuple[Tensor, Functions, Program] | None = None  # and to which weights

    def forward(self, progress: float) -> Loss:
        self._adopt_leader()
        self._since_fit += 1
        if self._racing and progress >= self._recipe.race:
            self._racing = False
            log.info("Going on with the likeliest of %d restarts.", len(self.standings))
        networks = self.restarts if self._racing else self.model.networks
        episodes: list[Episode] = []
        while not episodes:
            episodes = list(filter(self.model.reader.count_steps, self._next_batch(progress)))
        traces = self.model.reader.read(episodes)
        surrogate, fit = self.inference(self.model, networks, traces)
        steps = len(traces.symbols)
        penalty = networks.complexity() * (self._recipe.sparsity / (self._steps + PRIOR_STEPS))
        standing = penalty.new_tensor(fit.tolist()) / steps - penalty.detach()
        if self._racing:
            self.standings.lerp_(standing, 1 - STANDING_MEMORY)
        loss = penalty.sum() - surrogate / steps
        # Report the leader's true objective, with the surrogate's gradient.
        value = loss - loss.detach() - standing.max()
        return Loss(value, steps * len(fit), {"log_likelihood": fit.max() / steps})

    def get_state(self) -> dict[str, Tensor]:
        self._adopt_leader()
        # A save follows, and an unfinished run has a program too.
        if self.model.program is None or self._since_fit >= REFIT_EVERY:
            self.finish()
        return {"place": torch.tensor([self._drawn, self._drawn_labelled, self._racing])}

    def set_state(self, state: Mapping[str, Tensor]) -> None:
        self._drawn, self._drawn_labelled, racing = state["place"].tolist()
        self._racing = bool(racing)

    def finish(self) -> None:
        self._adopt_leader()
        self._since_fit = 0
        weights = nn.utils.parameters_to_vector(self.model.parameters()).detach()
        if self._fitted is None or not torch.equal(weights, self._fitted[0]):
            self._fitted = weights, *fit_to_episodes(self.model, self._data.episodes)
        _, self.model.functions, self.model.program = self._fitted

    def _adopt_leader(self) -> None:
        if self._racing:
            self.model.networks.adopt(self.restarts, int(self.standings.argmax()))

    def _next_batch(self, progress: float) -> list[Episode]:
        """Unlabelled traces start late, or they would drown the few labels."""
        labelled = 0
        if self._labelled:
            # A few of very many are shown less often, or they would crowd out the others.
            share = np.clip(OVERSAMPLING * len(self._labelled) / len(self._data.episodes), *SHARES)
            late = max(1, int(self._batch * share))
            labelled = self._batch if progress < self._recipe.onset else late
        others = self._batch - labelled
        batch = [self._data.episodes[self._drawn + index] for index in range(others)]
        self._drawn += others
        if labelled:
            random = np.random.default_rng([self._data.seed, self._drawn_labelled])
            count = len(self._labelled)
            picks = random.choice(count, min(labelled, count), replace=False)
            batch += [self._labelled[index] for index in picks]
            self._drawn_labelled += len(picks)
        return batch
