"""The loss: batches of labelled and unlabelled traces, late onset, and a race between restarts."""

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from thinkaloud.core.console import log
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.methods.procedures.exact import ExactInference, choose_inference
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.networks import Networks
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.traces import has_stacks
from thinkaloud.methods.procedures.variational import VariationalInference
from thinkaloud.nets.method import Lesson, Loss, Objective

MOST_LABELLED = 5000  # episodes held in memory, to fill half of each batch
PRIOR_STEPS = 1000  # added to a dataset's steps, so that the prior can't outweigh a tiny one
RACE_EDGES = 60_000  # over all restarts; it keeps a run on a large lattice short
STANDING_MEMORY = 0.95  # a restart's standing averages about 20 batches


class ProcedureObjective(Objective):
    model: ProcedureModel
    standings: Tensor  # each restart's recent penalised log-likelihood

    def __init__(self, recipe: ProcedureRecipe, lesson: Lesson, model: ProcedureModel) -> None:
        super().__init__()
        self.model, self._recipe, self._lesson = model, recipe, lesson
        self._labelled = list(islice(filter(has_stacks, lesson.episodes), MOST_LABELLED))
        for episode in self._labelled:
            model.reader.read([episode])  # so that a bad label is refused at once
        if len(self._labelled) == len(lesson.episodes):
            self._labelled = []  # nothing to mix
        self._steps = lesson.steps + len(lesson.episodes) * model.spaces.self_ending
        if not self._steps:
            raise UserError("The episodes have no steps to learn from.")
        wanted = round(recipe.batch_steps * len(lesson.episodes) / self._steps)
        self._batch = max(4, min(wanted, len(lesson.episodes)))
        updates = math.ceil(recipe.epochs * len(lesson.episodes) / self._batch)
        self.planned_updates = min(max(updates, recipe.fewest_updates), recipe.most_updates)

        restarts = 1
        self.inference: ExactInference | VariationalInference
        longest = max(map(model.reader.count_steps, lesson.episodes))
        if choose_inference(recipe, model.machine.count_stacks(), longest) == "exact":
            self.inference = ExactInference(model.lattice)
            restarts = min(recipe.restarts, RACE_EDGES // (len(model.lattice.silent) + 1))
        else:
            self.inference = VariationalInference(model, recipe)
        self.rivals = None
        if restarts > 1:
            self.rivals = Networks(model.machine, model.spans, recipe, restarts)
            with torch.no_grad():  # the first goes on from the model, which --init may have set
                pairs = zip(self.rivals.parameters(), model.networks.parameters(), strict=True)
                for rival, own in pairs:
                    rival[:1] = own
        self.register_buffer("standings", torch.zeros(max(restarts, 1), dtype=torch.float64))
        self._racing = self.rivals is not None
        self._drawn = self._drawn_labelled = 0
        self._keep_examples()

    def forward(self, progress: float) -> Loss:
        if self._racing and self.rivals is not None:
            self.model.networks.adopt(self.rivals, int(self.standings.argmax()))
            self._racing = progress < self._recipe.race
            if not self._racing:
                log.info("Going on with the likeliest of %d restarts.", len(self.standings))
        networks = self.rivals if self._racing and self.rivals else self.model.networks
        episodes = self._next_batch(progress)
        while not any(map(self.model.reader.count_steps, episodes)):
            episodes = self._next_batch(progress)
        traces = self.model.reader.read(episodes)
        surrogate, fit = self.inference(self.model.score(traces, networks), traces)
        steps = len(traces.symbols)
        penalty = networks.complexity() * (self._recipe.sparsity / (self._steps + PRIOR_STEPS))
        standing = torch.from_numpy(fit / steps).to(self.standings) - penalty.detach()
        if self._racing:
            self.standings.lerp_(standing, 1 - STANDING_MEMORY)
        loss = penalty.sum() - surrogate / steps
        # Report the leader's true objective, with the surrogate's gradient.
        value = loss - loss.detach() - standing.max().float()
        return Loss(value, steps * len(fit), {"log_likelihood": fit.max() / steps})

    def bookmark(self) -> dict[str, Tensor]:
        return {"place": torch.tensor([self._drawn, self._drawn_labelled, self._racing])}

    def return_to(self, bookmark: Mapping[str, Tensor]) -> None:
        self._drawn, self._drawn_labelled, racing = bookmark["place"].tolist()
        self._racing = bool(racing)

    def finish(self) -> None:
        if self._racing and self.rivals is not None:
            self.model.networks.adopt(self.rivals, int(self.standings.argmax()))
        self._keep_examples()

    def _next_batch(self, progress: float) -> list[Episode]:
        """Unlabelled traces start late, or they would drown the few labels."""
        labelled = 0
        if self._labelled:
            labelled = self._batch if progress < self._recipe.onset else self._batch // 2
        others = self._batch - labelled
        batch = [self._lesson.episodes[self._drawn + index] for index in range(others)]
        self._drawn += others
        if labelled:
            random = np.random.default_rng([self._lesson.seed, self._drawn_labelled])
            count = len(self._labelled)
            picks = random.choice(count, min(labelled, count), replace=False)
            batch += [self._labelled[index] for index in picks]
            self._drawn_labelled += len(picks)
        return batch

    def _keep_examples(self) -> None:
        reader = self.model.reader
        seen = (
            reader.read([e]).observations for e in self._lesson.episodes if reader.count_steps(e)
        )
        self.model.examples.keep(self.model.senses, seen)
