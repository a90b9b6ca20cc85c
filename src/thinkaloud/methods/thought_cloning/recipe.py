"""The settings of Thought Cloning and of behaviour cloning."""

from dataclasses import dataclass

from thinkaloud.core.errors import UserError
from thinkaloud.core.recipe import Recipe


@dataclass(frozen=True)
class CloningRecipe(Recipe):
    """What both architectures share."""

    frames: int = 2048  # in a batch, or fewer for a small dataset
    window: int = 32  # steps of backpropagation through time
    epochs: float = 3.0  # the most for a run with no budget, unless that is under `least_updates`
    least_updates: int = 600
    first_steps: float = 0.0  # the share of episodes of which only the first step is learned from
    thought_weight: float = 2.0  # the paper's alpha
    entropy_weight: float = 0.01  # and its beta

    # The chance that a batch is teacher-forced is 1 at first, and then falls linearly.
    forcing_held: float = 0.3  # the share of the run before it starts to fall
    forcing_fall: float = 0.7  # and over which it falls
    last_forcing: float = 0.8

    # When acting, options under this share of the likeliest one's probability are never taken.
    action_cutoff: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.window <= self.frames:
            raise UserError(f"The window must be from 1 to the {self.frames} frames of a batch.")
        for name, value in vars(self).items():
            if name.endswith(("cutoff", "first_steps")) and value > 1:
                raise UserError(f"{name} is a share, from 0 to 1.")
            if name.endswith("width") and (value % 8 or not value):
                raise UserError(f"{name} must be a positive multiple of 8.")

    def forcing_at(self, progress: float) -> float:
        if progress < self.forcing_held:
            return 1.0
        fallen = (progress - self.forcing_held) / self.forcing_fall if self.forcing_fall else 1.0
        return 1 - min(fallen, 1.0) * (1 - self.last_forcing)


@dataclass(frozen=True)
class LayeredRecipe(CloningRecipe):
    fixed_at_start = ("image_encoder", "text_encoder")

    muon: bool = True
    learning_rate: float = 3e-3
    decay_share: float = 0.6
    weight_decay: float = 0.05
    width: int = 96
    heads: int = 4
    glances: int = 3  # rounds of attention over entities, in the level that plans
    graph_rounds: int = 6
    sightings: bool = True  # remember when each symbol was last seen, where the data calls for it
    image_encoder: str = ""  # a pretrained model for cameras, by its hub name or its folder
    text_encoder: str = ""  # and one for texts and thoughts
    actor_sees: str = "auto"  # "plan", or "all": also the intention and the observed text
    actor_hears_own: bool = False  # in free batches, act on the agent's own thoughts
    rehearsal: float = 0.04  # the share of unchanged thoughts that are written out all the same
    thought_cutoff: float = 0.2
    renaming: float = 0.2  # the share of episodes in which words that are copied are made up
    hindsight_share: float = 0.35  # of the run, spent learning to infer missing thoughts; 0 is off
    call_backs: float = 0.3  # the share of subtasks in which it is taught to go back when told

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.actor_sees not in ("auto", "plan", "all"):
            raise UserError(f"actor_sees is auto, plan or all, not {self.actor_sees!r}.")
        if not (self.heads and self.glances):
            raise UserError("heads and glances must be above 0.")


@dataclass(frozen=True)
class PaperRecipe(CloningRecipe):
    """The supplement's Table 1 and schedules. Its 160 mini-epochs are shares of the run here."""

    image_width: int = 128
    text_width: int = 256
    memory_width: int = 2048
    imitates_thoughts: bool = True  # false for the ablation

    uses_memory: bool = False
    muon: bool = False
    learning_rate: float = 5e-4
    warmup_share: float = 5 / 160
    first_rate_share: float = 1e-4 / 5e-4
    decay_share: float = 40 / 160
    last_rate_share: float = 0.5
    step_decay: bool = True
    epsilon: float = 1e-5
    weight_decay: float = 0.0
    gradient_clip: float = 0.0
    frames: int = 180 * 20
    window: int = 20
    epochs: float = 160 * 51_200 / 1_000_000
    forcing_held: float = 10 / 160
    forcing_fall: float = 150 / 160
    last_forcing: float = 0.0
    action_cutoff: float = 0.0
