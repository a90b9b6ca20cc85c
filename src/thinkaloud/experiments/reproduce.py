"""Rerunning an experiment by name."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from thinkaloud.api.options import OptionalPath
from thinkaloud.core.errors import require_positive, unknown
from thinkaloud.experiments.common import Experiment

# Each experiment is a function of its name, in the module given here.
EXPERIMENTS = {
    **dict.fromkeys(("bosslevel", "generalisation", "precrime"), "bosslevel"),
    **dict.fromkeys(("thought-cloning", "teacher-forcing", "fine-tuning", "few-labels"), "cloning"),
    **dict.fromkeys(("karel", "karel-gumbel", "elevator", "bubble-sort"), "procedures"),
    **dict.fromkeys(("from-tables", "without-labels", "any-size"), "programs"),
    "push-t": "robots",
    "subtasks": "subtasks",
    "alfworld": "alfworld",
}


@dataclass(frozen=True)
class ExperimentReport:
    text: str  # ours beside the published, and whether the finding holds
    results: dict[str, Any]
    figures: list[str]

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"Figure: {path}" for path in self.figures)])


def reproduce(
    name: str,
    /,
    out: OptionalPath = None,
    *,
    data: OptionalPath = None,
    seeds: int | None = None,
    scale: float = 1.0,
    workers: int | None = None,
    backend: str = "local",
) -> ExperimentReport:
    """Rerun an experiment, and set its results beside the published ones.

    Args:
        name: bosslevel, thought-cloning, teacher-forcing, generalisation, fine-tuning, precrime,
            few-labels, karel, karel-gumbel, elevator, bubble-sort, from-tables, without-labels,
            any-size, push-t, subtasks or alfworld.
        out: A folder for its data, runs and figures; runs/NAME by default. Running again with the
            same folder goes on where it stopped.
        data: For push-t: the folder of Diffusion Policy's Zarr replay buffer. For alfworld: that of
            its download, if it isn't in the usual place.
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
    (folder / "results").mkdir(parents=True, exist_ok=True)
    run = getattr(import_module(f"{__package__}.{EXPERIMENTS[name]}"), name.replace("-", "_"))
    parallel = {"workers": workers, "backend": backend}
    found = run(Experiment(folder, seeds, scale, parallel, Path(data) if data else None))
    verdicts = [
        f"The finding that {finding} {'holds' if holds else 'is not borne out'} here."
        for finding, holds in found.verdicts.items()
    ]
    figures = [str(folder / f"{name}.png")] if found.axes else []
    for path in figures:
        found.axes.figure.savefig(path)
    return ExperimentReport("\n\n".join([*found.paragraphs, *verdicts]), found.results, figures)
