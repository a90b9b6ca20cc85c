"""Behaviour cloning: Thought Cloning's network and budget, without the thoughts."""

from thinkaloud.methods.thought_cloning import Cloning
from thinkaloud.methods.thought_cloning.recipe import CloningRecipe

METHOD = Cloning(thinks=False, presets={"default": CloningRecipe()})
