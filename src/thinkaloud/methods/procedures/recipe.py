"""Settings of hierarchical procedures."""

from dataclasses import dataclass

from thinkaloud.core.errors import UserError, require_positive, unknown
from thinkaloud.core.recipe import Recipe

MOST_STACKS = 200_000  # for exact inference, even when it is asked for
_CHOICES = {
    "inference": ("auto", "exact", "svi"),
    "estimator": ("reweighted", "gumbel"),
    "graph_from": ("auto", "labels", "tree"),
}


@dataclass(frozen=True)
class ProcedureRecipe(Recipe):
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    mixed_precision: bool = False
    validation_episodes: int = 0  # a teacher's extra traces would spoil learning from few

    inference: str = "auto"
    largest_lattice: int = 100_000  # stacks, for `auto` to choose exact inference

    graph_from: str = "auto"  # --graph or the task; else the labels; else a tree
    tree_branching: int = 5
    tree_depth: int = 2

    hidden: int = 32
    field_width: int = 64  # of an encoded image, grid or text
    one_hot_counters: bool = True  # as well as the counter's value
    ordered_categories: bool = True  # read a Discrete observation's value, as well as its one-hot
    gain: float = 7.0  # how much faster the procedures learn than the encoders
    sparsity: float = 3.0  # about the nats that an input costs, against the whole dataset

    batch_steps: int = 200  # or four traces, if they are longer
    epochs: int = 8  # a run with no budget takes this many, within the next two limits
    fewest_updates: int = 600
    most_updates: int = 5000
    onset: float = 0.1  # the share of the run that uses labelled traces only

    restarts: int = 4  # the most; exact inference makes fewer on a large lattice
    race: float = 0.4  # the share of the run after which only the best restart goes on

    estimator: str = "reweighted"
    particles: int = 16  # paths drawn for each trace
    context: int = 32  # units in each direction of the posterior's LSTM
    temperature: float = 1.0  # of the Gumbel-softmax

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(name, getattr(self, name), choices)
        sizes = "tree_branching tree_depth hidden field_width gain batch_steps most_updates"
        for name in (*sizes.split(), "restarts", "particles", "context", "temperature"):
            require_positive(**{name: getattr(self, name)})
        if self.onset > 1 or self.race >= 1:
            raise UserError("onset and race are shares of the run, below 1.")

    def searches(self, stacks: float) -> bool:
        """Whether a lattice is small enough for exact inference."""
        asked = self.inference == "exact"
        return stacks <= MOST_STACKS and (asked or stacks <= self.largest_lattice)


PRESETS = {
    "default": ProcedureRecipe(),
    # Unlabelled traces start after 50,000 traces, at Elevator's ten or so to a batch.
    "paper": ProcedureRecipe(
        learning_rate=1e-3,
        inference="svi",
        estimator="gumbel",
        particles=8,
        hidden=256,
        one_hot_counters=False,
        ordered_categories=False,
        gain=1.0,
        sparsity=0.0,
        batch_steps=43,
        fewest_updates=10_000,
        most_updates=10_000,
        onset=0.5,
    ),
}
