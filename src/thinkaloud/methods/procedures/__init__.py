"""Parametrized hierarchical procedures (Fox, Shin et al., 2018), with exact inference too.

machine, transitions         a call graph's frames and legal moves
senses, networks, model      the procedures' scores of those moves
lattice, forward_backward    exact inference, on plain arrays
sampling, variational        the paper's inference
objective                    batches, late onset and restarts
executor, labelling, pseudocode   acting, inferring stacks, and reading the result
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor

from thinkaloud.core.episode import Episode
from thinkaloud.core.program import Program
from thinkaloud.core.task import Task
from thinkaloud.methods.procedures.blueprint import draw_up
from thinkaloud.methods.procedures.executor import ProcedurePolicy
from thinkaloud.methods.procedures.labelling import label_episodes
from thinkaloud.methods.procedures.migration import from_format_1
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.objective import ProcedureObjective
from thinkaloud.methods.procedures.pseudocode import read_program
from thinkaloud.methods.procedures.recipe import PRESETS, ProcedureRecipe
from thinkaloud.nets.method import Lesson, Method, Setting


class Procedures(Method):
    presets = PRESETS

    def blueprint(
        self, recipe: ProcedureRecipe, setting: Setting, lesson: Lesson
    ) -> dict[str, Any]:
        return draw_up(recipe, setting.spaces, lesson)

    def model(
        self, recipe: ProcedureRecipe, setting: Setting, blueprint: Mapping[str, Any]
    ) -> ProcedureModel:
        return ProcedureModel(recipe, setting.spaces, blueprint)

    def migrate(
        self,
        recipe: ProcedureRecipe,
        setting: Setting,
        blueprint: Mapping[str, Any],
        weights: dict[str, Tensor],
    ) -> tuple[Mapping[str, Any], dict[str, Tensor]]:
        blueprint = {key: value for key, value in blueprint.items() if key != "example_steps"}
        return blueprint, from_format_1(self.model(recipe, setting, blueprint), weights)

    def objective(
        self, recipe: ProcedureRecipe, setting: Setting, lesson: Lesson, model: ProcedureModel
    ) -> ProcedureObjective:
        return ProcedureObjective(recipe, lesson, model)

    def policy(
        self, recipe: ProcedureRecipe, setting: Setting, model: ProcedureModel
    ) -> ProcedurePolicy:
        return ProcedurePolicy(model)

    def label(
        self,
        recipe: ProcedureRecipe,
        setting: Setting,
        model: ProcedureModel,
        episodes: Iterable[Episode],
    ) -> Iterator[Episode]:
        return label_episodes(recipe, model, episodes)

    def program(self, model: ProcedureModel, task: Task | None) -> Program | None:
        return read_program(model, task)


METHOD = Procedures()
