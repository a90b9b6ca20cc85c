"""Rerunning an experiment by name."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from thinkaloud.api.options import OptionalPath
from thinkaloud.core.errors import require_positive, unknown

# Each is a module here with `run(Trial) -> Report`.
EXPERIMENTS = (
    *("bosslevel", "thought-cloning", "teacher-forcing", "generalisation", "fine-tuning"),
    *("precrime", "few-labels", "karel", "elevator", "bubble-sort"),
)


@dataclass(frozen=True)
class Trial:
    """How to run an experiment. What its folder already holds is reused."""

    folder: Path
    seeds: int | None  # None for the experiment's own number
    scale: float  # multiplies budgets and numbers of episodes
    workers: int | None
    backend: str


@dataclass(frozen=True)
class Report:
    text: str  # ours beside the published, and whether the finding holds
    results: dict[str, Any]
    figures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"Figure: {path}" for path in self.figures)])


def reproduce(
    name: str,
    /,
    out: OptionalPath = None,
    *,
    seeds: int | None = None,
    scale: float = 1.0,
    workers: int | None = None,
    backend: str = "local",
) -> Report:
    """Rerun an experiment, and set its results beside the published ones.

    Args:
        name: bosslevel, thought-cloning, teacher-forcing, generalisation, fine-tuning, precrime,
            few-labels, karel, elevator or bubble-sort.
        out: A folder for its data, runs and figures; runs/NAME by default. Running again with the
            same folder goes on where it stopped.
        seeds: How many times to repeat each training run.
        scale: Shrinks or grows the budgets, for a quick look or a closer one.
        workers: Processes to use; all the cores by default.
        backend: local or ray.
    """
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    require_positive(seeds=seeds, scale=scale, workers=workers)
    folder = Path(out or Path("runs") / name)
    if scale != 1:
        folder /= f"scale-{scale:g}"
    folder.mkdir(parents=True, exist_ok=True)
    experiment = import_module(f"{__package__}.{name.replace('-', '_')}")
    return experiment.run(Trial(folder, seeds, scale, workers, backend))
