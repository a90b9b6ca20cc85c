"""Datasets, runs and scores that an experiment's folder keeps, so that each is made once."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from thinkaloud.api.collect import collect
from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.train import train
from thinkaloud.core.console import log
from thinkaloud.experiments.common import sweep
from thinkaloud.experiments.reproduce import Trial

type Scores = dict[str, Any]  # the result of `evaluate`, as JSON


@dataclass(frozen=True)
class Arm:
    """One way to train."""

    data: Path
    options: Mapping[str, Any] = field(default_factory=dict)  # of `train`
    init: Callable[[int], Path] | None = None  # the run to start from, for each seed


def scaled(trial: Trial, count: int, least: int = 2) -> int:
    return max(least, round(count * trial.scale))


def demonstrations(trial: Trial, name: str, task: str, episodes: int, **options: Any) -> Path:
    path = trial.folder / "data" / name
    if not path.exists():
        log.info("Collecting %s", path)
        collect(
            task, path, episodes=episodes, workers=trial.workers, backend=trial.backend, **options
        )
    return path


def run_folder(trial: Trial, name: str, seed: int = 0) -> Path:
    return trial.folder / "runs" / f"{slug(name)}-{seed}"


def slug(name: str) -> str:
    return "-".join("".join(each if each.isalnum() else " " for each in name.lower()).split())


def scores(trial: Trial, name: str, run: str | Path, **options: Any) -> Scores:
    """One evaluation, spread over the trial's workers."""

    options |= {"workers": trial.workers, "backend": trial.backend}
    return kept(trial, name, lambda: asdict(evaluate(run, **options)))


def kept(trial: Trial, name: str, job: Callable[[], Scores]) -> Scores:
    """The result of a job, which runs in this process unless it has run before."""
    return sweep(replace(trial, workers=1, backend="local"), job, {slug(name): ()})[slug(name)]


def compare(
    trial: Trial, arms: Mapping[str, Arm], seeds: int, **evaluation: Any
) -> dict[str, list[Scores]]:
    """Train each arm with each seed, and evaluate all of them on the same levels."""
    runs = {
        name: [run_folder(trial, name, seed) for seed in range(trial.seeds or seeds)]
        for name in arms
    }
    jobs = {
        run.name: (arms[name], run, seed, evaluation)
        for name in arms
        for seed, run in enumerate(runs[name])
    }
    results = sweep(trial, _job, jobs)
    return {name: [results[run.name] for run in runs[name]] for name in arms}


def _job(arm: Arm, run: Path, seed: int, evaluation: Mapping[str, Any]) -> Scores:
    train(
        arm.data,
        run,
        seed=seed,
        resume=True,
        init=arm.init(seed) if arm.init else None,
        **arm.options,
    )
    return asdict(evaluate(run, workers=1, **evaluation))


def verdict(finding: str, holds: bool) -> str:
    return f"The finding that {finding} {'holds' if holds else 'is not borne out'} here."
