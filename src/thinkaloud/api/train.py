"""Training an agent on a dataset."""

import time
from typing import Annotated

import tyro

from thinkaloud.api.options import OptionalPath, Pairs, PathLike
from thinkaloud.training.summary import TrainingSummary


def train(
    data: PathLike,
    /,
    out: PathLike,
    *,
    method: str = "tc",
    minutes: float | None = None,
    updates: int | None = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Annotated[Pairs, tyro.conf.arg(name="set")] = None,
    inference: str | None = None,
    graph: OptionalPath = None,
    task: str | None = None,
    precision: str = "auto",
    init: OptionalPath = None,
    dagger: bool = False,
    resume: bool = False,
    checkpoint_every: int | None = None,
    device: str = "auto",
) -> TrainingSummary:
    """Train an agent. With neither minutes nor updates, training stops by itself.

    Args:
        data: The dataset's folder.
        out: The new run's folder.
        method: tc (Thought Cloning), php (hierarchical procedures) or bc (no reasoning).
        minutes: Time for the whole call, validation included.
        updates: How many updates to make.
        seed: Fixes the first weights and the order of the data.
        preset: A named recipe of the method, such as paper.
        settings: Changes to the recipe.
        inference: For php: exact or svi. By default, exact where it fits.
        graph: For php: a call graph, as a JSON file.
        task: The environment to validate in; by default the dataset's. With none, a random tenth of
            the episodes is held out.
        precision: auto, bf16 or fp32.
        init: A run whose weights and recipe to start from.
        dagger: Also learn from the teacher's corrections of the agent's own episodes.
        resume: Go on with the interrupted run in `out`. Give the same options as before.
        checkpoint_every: Updates between checkpoints; by default, one a minute.
        device: auto, cpu, cuda or another torch device.
    """
    options = {**locals(), "started": time.monotonic()}
    from thinkaloud.training.job import TrainingJob

    return TrainingJob(**options).run()
