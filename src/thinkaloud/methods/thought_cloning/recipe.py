"""The settings of Thought Cloning and of behaviour cloning."""

from dataclasses import dataclass

from thinkaloud.core.errors import UserError
from thinkaloud.core.recipe import Recipe


@dataclass(frozen=True)
class CloningRecipe(Recipe):
    width: int = 128
    heads: int = 4
    glances: int = 3  # rounds of attention over things, in the level that plans
    graph_rounds: int = 6
    actor_sees: str = "auto"  # "plan", or "all": also the intention and the observed text

    frames: int = 1024  # in a batch
    window: int = 16  # steps of backpropagation through time
    epochs: float = 4.0  # the most for a run with no budget, unless that is under `least_updates`
    least_updates: int = 1500
    thought_weight: float = 2.0  # the paper's alpha
    entropy_weight: float = 0.01  # and its beta
    rehearsal: float = 0.04  # the share of unchanged thoughts that are written out all the same

    # The chance that a batch is teacher-forced is 1 at first, and then falls linearly.
    forcing_held: float = 0.3  # the share of the run before it starts to fall
    forcing_fall: float = 0.7  # and over which it falls
    last_forcing: float = 0.8
    actor_hears_own: bool = False  # in other batches, also act on the agent's own thoughts

    # When acting, options under this share of the likeliest one's probability are never taken.
    thought_cutoff: float = 0.2
    action_cutoff: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.actor_sees not in ("auto", "plan", "all"):
            raise UserError(f"actor_sees is auto, plan or all, not {self.actor_sees!r}.")
        if min(self.width, self.heads, self.glances, self.window) < 1 or self.width % 8:
            raise UserError("Sizes must be above 0, and the width a multiple of 8.")
        if self.frames < self.window:
            raise UserError(f"frames must be at least the window, {self.window}.")
        if max(self.thought_cutoff, self.action_cutoff) > 1:
            raise UserError("A cutoff is a share, from 0 to 1.")

    def forcing_at(self, progress: float) -> float:
        if progress < self.forcing_held:
            return 1.0
        fallen = (progress - self.forcing_held) / self.forcing_fall if self.forcing_fall else 1.0
        return 1 - min(fallen, 1.0) * (1 - self.last_forcing)
