"""Behaviour cloning: Thought Cloning's network and budget, without the thoughts."""

from thinkaloud.methods.thought_cloning import Cloning
from thinkaloud.methods.thought_cloning.recipe import LayeredRecipe, PaperRecipe

# The paper gives it a tenth of the learning rate. Here it has the same, so that the two compare.
METHOD = Cloning(thinks=False, presets={"default": LayeredRecipe(), "paper": PaperRecipe()})
