"""Thought Cloning (Hu and Clune, 2023): think in words, then act on the thought."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.methods.thought_cloning.few_labels import FewLabelsObjective
from thinkaloud.methods.thought_cloning.migration import migrate
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.network import Network
from thinkaloud.methods.thought_cloning.objective import CloningObjective
from thinkaloud.methods.thought_cloning.paper import PaperModel
from thinkaloud.methods.thought_cloning.policy import CloningPolicy
from thinkaloud.methods.thought_cloning.posterior import InferringModel, label
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe, LayeredRecipe, PaperRecipe
from thinkaloud.methods.thought_cloning.spec import ModelSpec, survey
from thinkaloud.nets.method import Lesson, Method, Objective, Setting


class Cloning(Method):
    def __init__(self, thinks: bool, presets: Mapping[str, CloningRecipe]) -> None:
        self.thinks, self.presets = thinks, presets

    def blueprint(self, recipe: CloningRecipe, setting: Setting, lesson: Lesson) -> dict[str, Any]:
        return survey(recipe, setting, lesson, self.thinks)

    def model(
        self, recipe: CloningRecipe, setting: Setting, blueprint: Mapping[str, Any]
    ) -> Network:
        spec = ModelSpec(**blueprint)
        if isinstance(recipe, PaperRecipe):
            return PaperModel(recipe, setting, spec)
        assert isinstance(recipe, LayeredRecipe)
        return (InferringModel if spec.infers_labels else LayeredModel)(recipe, setting, spec)

    def migrate(
        self,
        recipe: Any,
        setting: Setting,
        blueprint: Mapping[str, Any],
        weights: dict[str, Tensor],
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return migrate(setting, blueprint, weights)

    def objective(
        self, recipe: CloningRecipe, setting: Setting, lesson: Lesson, model: Network
    ) -> Objective:
        if isinstance(model, InferringModel) and lesson.labelled_steps < lesson.steps:
            assert isinstance(recipe, LayeredRecipe)
            return FewLabelsObjective(recipe, lesson, model)
        return CloningObjective(recipe, lesson, model)

    def policy(self, recipe: CloningRecipe, setting: Setting, model: Network) -> Policy:
        return CloningPolicy(model, recipe.action_cutoff)

    def label(
        self, recipe: CloningRecipe, setting: Setting, model: Network, episodes: Iterable[Episode]
    ) -> Iterator[Episode]:
        if not (isinstance(model, LayeredModel) and model.clauses):
            raise UserError(
                "Labelling needs a run of --method php, or of tc with the default preset."
            )
        return label(model, episodes)


METHOD = Cloning(thinks=True, presets={"default": LayeredRecipe(), "paper": PaperRecipe()})
