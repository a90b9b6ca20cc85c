"""Thought Cloning (Hu and Clune, 2023): think in words, then act on the thought."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.methods.thought_cloning.blueprint import Blueprint, survey
from thinkaloud.methods.thought_cloning.model import LayeredModel
from thinkaloud.methods.thought_cloning.network import Network
from thinkaloud.methods.thought_cloning.objective import CloningObjective
from thinkaloud.methods.thought_cloning.policy import CloningPolicy
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe
from thinkaloud.nets.method import Lesson, Method, Objective, Setting


class Cloning(Method):
    def __init__(self, thinks: bool, presets: Mapping[str, CloningRecipe]) -> None:
        self.thinks, self.presets = thinks, presets

    def blueprint(self, recipe: CloningRecipe, setting: Setting, lesson: Lesson) -> dict[str, Any]:
        return survey(recipe, setting, lesson, self.thinks)

    def model(
        self, recipe: CloningRecipe, setting: Setting, blueprint: Mapping[str, Any]
    ) -> Network:
        return LayeredModel(recipe, setting, Blueprint(**blueprint))

    def objective(
        self, recipe: CloningRecipe, setting: Setting, lesson: Lesson, model: Network
    ) -> Objective:
        return CloningObjective(recipe, setting, lesson, model)

    def policy(self, recipe: CloningRecipe, setting: Setting, model: Network) -> Policy:
        return CloningPolicy(model, setting, recipe.action_cutoff)

    def label(
        self, recipe: CloningRecipe, setting: Setting, model: Network, episodes: Iterable[Episode]
    ) -> Iterator[Episode]:
        raise UserError("This agent can't label steps.")


METHOD = Cloning(thinks=True, presets={"default": CloningRecipe()})
