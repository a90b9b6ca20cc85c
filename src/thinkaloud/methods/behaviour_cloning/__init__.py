"""Behaviour cloning: Thought Cloning's network and budget, without the thoughts."""

from thinkaloud.methods.thought_cloning import Cloning, presets
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe

_PAPER = PaperRecipe(learning_rate=5e-5, frames=296 * PaperRecipe.window)

METHOD = Cloning(thinks=False, presets=presets(_PAPER))
