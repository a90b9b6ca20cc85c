"""Thought Cloning (Hu and Clune, 2023): think in words, then act on the thought."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.methods.base import Exported, Method, Objective, RunSize, TaskInfo, TrainingData
from thinkaloud.methods.thought_cloning.exporting import export_layered, export_paper
from thinkaloud.methods.thought_cloning.few_labels import FewLabelsObjective, SubtasksObjective
from thinkaloud.methods.thought_cloning.migration import migrate
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.network import Network
from thinkaloud.methods.thought_cloning.objective import CloningObjective
from thinkaloud.methods.thought_cloning.paper import PaperModel
from thinkaloud.methods.thought_cloning.policy import CloningPolicy
from thinkaloud.methods.thought_cloning.posterior import InferringModel, SegmentingModel, label
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe, LayeredRecipe, PaperRecipe
from thinkaloud.methods.thought_cloning.sizing import short_run_settings
from thinkaloud.methods.thought_cloning.spec import ModelSpec, survey


class Cloning(Method):
    def __init__(self, thinks: bool, presets: Mapping[str, CloningRecipe]) -> None:
        self.thinks, self.presets = thinks, presets
        self.title = "Thought Cloning" if thinks else "Behaviour cloning"

    def sized_settings(self, size: RunSize) -> dict[str, Any]:
        return short_run_settings(size)

    def model_spec(
        self, recipe: CloningRecipe, info: TaskInfo, data: TrainingData
    ) -> dict[str, Any]:
        return survey(recipe, info, data, self.thinks)

    def model(
        self, recipe: CloningRecipe, info: TaskInfo, model_spec: Mapping[str, Any]
    ) -> Network:
        spec = ModelSpec(**model_spec)
        if isinstance(recipe, PaperRecipe):
            return PaperModel(recipe, info, spec)
        assert isinstance(recipe, LayeredRecipe)
        if spec.subtasks:
            return SegmentingModel(recipe, info, spec)
        return (InferringModel if spec.infers_labels else LayeredModel)(recipe, info, spec)

    def migrate(
        self,
        recipe: Any,
        info: TaskInfo,
        model_spec: Mapping[str, Any],
        weights: dict[str, Tensor],
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return migrate(info, model_spec, weights)

    def objective(
        self, recipe: CloningRecipe, info: TaskInfo, data: TrainingData, model: Network
    ) -> Objective:
        if isinstance(model, SegmentingModel):
            assert isinstance(recipe, LayeredRecipe)
            return SubtasksObjective(recipe, data, model)
        if isinstance(model, InferringModel) and data.labelled_steps < data.steps:
            assert isinstance(recipe, LayeredRecipe)
            return FewLabelsObjective(recipe, data, model)
        return CloningObjective(recipe, data, model)

    def policy(self, recipe: CloningRecipe, info: TaskInfo, model: Network) -> Policy:
        return CloningPolicy(model, recipe.action_cutoff)

    def export(self, recipe: CloningRecipe, info: TaskInfo, model: Any) -> Exported:
        if isinstance(model, PaperModel):
            return export_paper(model, recipe.action_cutoff)
        return export_layered(model)

    def label(
        self, recipe: CloningRecipe, info: TaskInfo, model: Network, episodes: Iterable[Episode]
    ) -> Iterator[Episode]:
        if not (isinstance(model, LayeredModel) and model.clauses):
            raise UserError(
                "Labelling needs a run of --method php, or of tc with the default preset."
            )
        return label(model, episodes)


def presets(paper: PaperRecipe) -> dict[str, CloningRecipe]:
    """The paper fine-tunes on batches of 40 episodes, with the agent's own thoughts alone."""
    free = {"forcing_held": 0.0, "forcing_fall": 0.0}
    tuning = paper.with_settings({"frames": 40 * paper.window, **free})
    return {"default": LayeredRecipe(), "paper": paper, "paper-fine-tuning": tuning}


METHOD = Cloning(thinks=True, presets=presets(PaperRecipe()))
