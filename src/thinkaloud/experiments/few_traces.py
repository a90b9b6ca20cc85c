"""What the experiments on procedures share. Each seed has its own traces, since few vary a lot."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.label import label
from thinkaloud.api.train import train
from thinkaloud.core.stacks import same_calls
from thinkaloud.data.dataset import open_dataset
from thinkaloud.experiments.common import sweep
from thinkaloud.experiments.lab import demonstrations, run_folder, scaled, slug
from thinkaloud.experiments.reproduce import Trial
from thinkaloud.runs.folder import read_metrics

SEEDS = 5
UPDATES = 600  # what procedures take by default on all of these datasets
INTERVALS = "Percentages: the mean over seeds and, where they differ, its 95% interval."
_UNSEEN_SEED = 1_000_000  # of the traces whose stacks are inferred
_UNSEEN_TRACES = 30


@dataclass(frozen=True)
class Condition:
    task: str
    traces: int
    labelled: int
    learner: Mapping[str, Any]  # options of `train`
    tests: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # options of `evaluate`
    infers_stacks: bool = False


def procedures(trial: Trial, inference: str, **settings: Any) -> dict[str, Any]:
    """The default recipe. A scaled trial changes only its length."""
    updates = None if trial.scale == 1 else scaled(trial, UPDATES)
    return {"method": "php", "inference": inference, "updates": updates, "settings": settings}


def lstm(trial: Trial, updates: int = UPDATES, **settings: Any) -> dict[str, Any]:
    """Greedy, like the procedures. Its sizes and rates were tuned on other seeds."""
    greedy = {"action_cutoff": 1.0, "entropy_weight": 0.0, "validation_episodes": 0}
    sizes = {"width": 64, "frames": 200, "glances": 1, "graph_rounds": 1}
    return {
        "method": "bc",
        "updates": scaled(trial, updates),
        "settings": greedy | sizes | settings,
    }


def measure[Key: Hashable](
    trial: Trial, conditions: Mapping[Key, Condition]
) -> dict[Key, dict[str, list[Any]]]:
    """By condition, over seeds: each test's error, `seconds`, `curve` and maybe `stacks`."""
    jobs, keys = {}, {}
    for seed in range(trial.seeds or SEEDS):
        for key, condition in conditions.items():
            task, run = condition.task, run_folder(trial, str(key), seed)
            data = _traces(trial, task, condition.traces, condition.labelled, seed)
            unseen = None
            if condition.infers_stacks:
                count = scaled(trial, _UNSEEN_TRACES)
                unseen = [_traces(trial, task, count, kept, _UNSEEN_SEED) for kept in (0, count)]
            jobs[run.name], keys[run.name] = (condition, data, run, seed, unseen), key
    results: dict[Key, dict[str, list[Any]]] = {key: {} for key in conditions}
    for job, result in sweep(trial, _job, jobs).items():
        for name, value in result.items():
            results[keys[job]].setdefault(name, []).append(value)
    return results


def as_json(results: Mapping[Any, Any]) -> dict[str, Any]:
    return {slug(str(key)): value for key, value in results.items()}


def _traces(trial: Trial, task: str, count: int, labelled: int, seed: int) -> Path:
    name = slug(f"{task} {labelled} of {count} {seed}")
    return demonstrations(trial, name, task, count, labelled=labelled, seed=seed)


def _job(
    condition: Condition, data: Path, run: Path, seed: int, unseen: Sequence[Path] | None
) -> dict[str, Any]:
    summary = train(data, run, seed=seed, resume=True, **condition.learner)
    result: dict[str, Any] = {"seconds": summary.seconds, "curve": _validation_errors(run)}
    for name, options in condition.tests.items():
        result[name] = evaluate(run, workers=1, **options).trace_error
    if unseen is not None:
        blank, truth = unseen
        if not (run / "inferred").exists():
            label(run, blank, run / "inferred")
        inferred, true = (
            [text for e in open_dataset(path) if e.stacks is not None for text in e.stacks]
            for path in (run / "inferred", truth)
        )
        result["stacks"] = fmean(same_calls(*pair) for pair in zip(inferred, true, strict=True))
    return result


def _validation_errors(run: Path) -> list[tuple[int, float]]:
    key = "validation/success"
    return [(row["update"], 1 - row[key]) for row in read_metrics(run) if key in row]
