"""The experiments on hierarchical procedures. Each seed has its own traces: few vary a lot."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.label import label
from thinkaloud.api.train import train
from thinkaloud.core.stacks import same_calls
from thinkaloud.data.dataset import open_dataset
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, slug, table
from thinkaloud.runs.folder import read_metrics
from thinkaloud.tasks.karel import WIDTH

SEEDS = 5
UPDATES = 600  # what procedures take by default on all of these datasets
INTERVALS = "Percentages: the mean over seeds and, where they differ, its 95% interval."
_UNSEEN_SEED = 1_000_000  # of the traces whose stacks are inferred
_UNSEEN_TRACES = 30


class Condition(NamedTuple):
    task: str
    traces: int
    labelled: int
    learner: Mapping[str, Any]  # options of `train`
    tests: Mapping[str, Mapping[str, Any]]  # options of `evaluate`
    infers_stacks: bool = False


def karel(experiment: Experiment) -> Findings:
    """The paper's Table 1, and harder programs tested on wider worlds."""
    few, most, harder = 8, 64, ("sweep", "columns", "patrol")
    columns = [(few, 8), (few, 16), (few, 32), (few, most), (most, most)]
    usual = {"error": {"episodes": experiment.scaled(200)}}
    wide = {"error": {**usual["error"], "task_options": {"width": 3 * WIDTH}}}
    php = {name: php_options(experiment, name) for name in ("exact", "svi")}
    # The LSTM fits the paper's short traces in half the updates, and has no use for labels.
    learners = php | {"LSTM": _lstm(experiment, UPDATES // 2)}
    conditions = {
        (program, name, some, total): Condition(f"karel:{program}", total, some, learner, usual)
        for (name, learner), program in product(learners.items(), published.KAREL)
        for some, total in (columns if name in php else columns[:-1])
    }
    for program, (name, learner) in product(harder, (php | {"LSTM": _lstm(experiment)}).items()):
        condition = Condition(f"karel:{program}", most, few, learner, wide, name in php)
        conditions[program, name, few, most] = condition
    results = _measure(experiment, conditions)
    right = {key: Percentages(1 - e for e in each["error"]) for key, each in results.items()}
    cells = {key: each.with_interval() for key, each in right.items()}

    rows: list[list[object]] = []
    for letter, (program, theirs) in zip("ABC", published.KAREL.items(), strict=True):
        rows.append([f"{letter}: {program}", "published", *theirs, ""])
        for name in learners:
            rows.append(["", name, *(cells.get((program, name, *each), "") for each in columns)])
    harder_rows = [
        [program]
        + [cells[program, name, few, most] for name in learners]
        + [_cell(results[program, name, few, most], "stacks") for name in php]
        for program in harder
    ]
    matched = all(
        right[program, "exact", *column].mean >= theirs
        for program, row in published.KAREL.items()
        for column, theirs in zip(columns[:-1], row, strict=True)
    )
    text = [
        f"Test traces reproduced exactly. {INTERVALS}",
        table(["Program", "Method", *(f"{some} of {total}" for some, total in columns)], rows),
        f"Harder programs, {few} labelled of {most}, on worlds three times as wide:",
        table(["Program", *learners, "Stacks right, exact", "Stacks right, svi"], harder_rows),
    ]
    verdicts = {"exact inference is at or above every published cell": matched}
    return Findings(text, verdicts, {slug(key): each for key, each in results.items()})


def karel_gumbel(experiment: Experiment) -> Findings:
    """The paper's own estimator, beside the same labels alone."""
    few, most, tests = 8, 64, {"error": {"episodes": experiment.scaled(200)}}
    programs = "diagonal", "step-diagonal"  # the third has only one sequence of actions
    learners = {name: (most, each) for name, each in _gumbel(experiment).items()}
    learners = {"labelled alone": (few, learners["gumbel"][1]), **learners}
    conditions = {
        (program, name): Condition(f"karel:{program}", total, few, learner, tests)
        for program, (name, (total, learner)) in product(programs, learners.items())
    }
    results = _measure(experiment, conditions)
    right = {key: Percentages(1 - e for e in each["error"]) for key, each in results.items()}
    rows = [
        [name, f"{few} of {total}", *(right[x, name].with_interval() for x in programs)]
        for name, (total, _) in learners.items()
    ]
    text = [
        f"Test traces reproduced exactly. {INTERVALS}",
        table(["Method", "Labelled", *programs], rows),
    ]
    return Findings(text, {}, {slug(key): each for key, each in results.items()})


def elevator(experiment: Experiment) -> Findings:
    """The paper's Figure 1: unlabelled traces cut the error on MNIST Elevator."""
    few, total = experiment.scaled(100), experiment.scaled(3000)
    # Validation draws the curves. Its patience outlasts the run, so every run has the same length.
    watched = {"validation_episodes": experiment.scaled(100), "validations": 5, "patience": 5}
    learners = {
        "exact": (total, few, php_options(experiment, "exact", **watched)),
        "svi": (total, few, php_options(experiment, "svi", **watched)),
        "all labelled": (total, total, php_options(experiment, "exact", **watched)),
        "LSTM": (total, few, _lstm(experiment, **watched)),
        **{name: (total, few, each) for name, each in _gumbel(experiment, **watched).items()},
    }
    # So few traces may be overfitted. Each seed's run has whichever length validates best.
    lengths = [f"labelled alone, {UPDATES // share} updates" for share in (1, 4)]
    for name, share in zip(lengths, (1, 4), strict=True):
        updates = experiment.scaled(UPDATES // share)
        learners[name] = (
            few,
            few,
            php_options(experiment, "exact", **watched) | {"updates": updates},
        )
    tests = {"error": {"episodes": experiment.scaled(500)}}
    conditions = {
        name: Condition("mnist-elevator", *each, tests, name in ("exact", "svi"))
        for name, each in learners.items()
    }
    results = _measure(experiment, conditions)
    seeds = zip(
        *(zip(results[x]["curve"], results[x]["error"], strict=True) for x in lengths), strict=True
    )
    stopped = [min(each, key=lambda run: run[0][-1][1])[1] for each in seeds]
    rows = [["labelled alone, stopped early", f"{few} of {few}", _cell({"": stopped}, ""), ""]]
    bases = dict.fromkeys(name.partition(", ")[0] for name in results)
    (axes,), colours = figures.panels(), dict(zip(bases, (*figures.COLOURS, "grey"), strict=True))
    for name, result in results.items():
        labelled = f"{conditions[name].labelled:,} of {conditions[name].traces:,}"
        rows.append([name, labelled, _cell(result, "error"), _cell(result, "stacks")])
        updates, errors = np.transpose(result["curve"])  # each [validations, seeds]
        base, dotted = name.partition(", ")[0], name == lengths[1] or name.endswith("onset")
        style = {"label": name, "color": colours[base], "linestyle": ":" if dotted else "-"}
        figures.band(axes, updates[:, 0], list(map(Percentages, errors)), **style)
    axes.set(title="MNIST Elevator", xlabel="updates", ylabel="validation trace error, %")
    axes.set_ylim(0, 100)
    figures.legend_beside(axes)
    text = [
        f"Test traces not reproduced exactly. {INTERVALS}",
        table(["Method", "Labelled", "Error", "Stacks right"], rows),
        "The paper gives curves but no figures.",
    ]
    exact, svi = (fmean(results[x]["error"]) for x in ("exact", "svi"))
    verdicts = {"unlabelled traces cut the error": max(exact, svi) < fmean(stopped)}
    return Findings(text, verdicts, {slug(key): each for key, each in results.items()}, axes)


def bubble_sort(experiment: Experiment) -> Findings:
    """Bubble sort from unlabelled traces, given the call graph (Fox et al., 2019)."""
    sizes, most = (10, 20, 80), 80
    learners = {
        "exact": php_options(experiment, "exact"),
        "exact, one-hot digits": php_options(experiment, "exact", ordered_categories=False),
        "svi": php_options(experiment, "svi"),
        "LSTM": _lstm(experiment, frames=512, window=64, learning_rate=1e-2),
    }
    usual: dict[str, Any] = {"error": {"episodes": experiment.scaled(200)}}
    longer = {"shortest": 10, "longest": 16}  # than the 2 to 9 digits of training
    both = {**usual, "longer": {"episodes": experiment.scaled(40), "task_options": longer}}
    conditions = {}
    for (name, learner), size in product(learners.items(), sizes):
        tests, stacks = (both, name != "LSTM") if size == most else (usual, False)
        conditions[name, size] = Condition("bubble-sort", size, 0, learner, tests, stacks)
    results = _measure(experiment, conditions)

    (axes,) = figures.panels()
    for name, colour, marker in zip(learners, figures.COLOURS, figures.MARKERS, strict=False):
        errors = [Percentages(results[name, size]["error"]) for size in sizes]
        figures.band(axes, sizes, errors, label=name, color=colour, marker=marker)
    axes.axhline(published.BUBBLE_SORT_ERROR, color="grey", linestyle="--", label="published")
    axes.set(title="Bubble sort", xlabel="unlabelled traces", ylabel="trace error, %")
    axes.set(xscale="log", ylim=(-2, 102))
    axes.set_xticks(sizes, [str(size) for size in sizes])
    axes.minorticks_off()
    figures.legend_beside(axes)
    columns = [*((size, "error") for size in sizes), (most, "longer"), (most, "stacks")]
    rows = [
        [name, *(_cell(results[name, size], measure) for size, measure in columns)]
        for name in learners
    ]
    slowest = max(max(results["exact", size]["seconds"]) for size in sizes)
    text = [
        f"Test traces not reproduced exactly. {INTERVALS}",
        table(["Method", *(f"{n} traces" for n in sizes), "Longer lists", "Stacks right"], rows),
        f"The last two columns are from {most} traces. Published: {published.BUBBLE_SORT_ERROR}% "
        f"error, with one-hot digits. The slowest exact run took {slowest:.0f} s.",
    ]
    return Findings(text, {}, {slug(key): each for key, each in results.items()}, axes)


def php_options(experiment: Experiment, inference: str, **settings: Any) -> dict[str, Any]:
    """The default recipe. A scaled experiment changes only its length."""
    updates = None if experiment.scale == 1 else experiment.scaled(UPDATES)
    return {"method": "php", "inference": inference, "updates": updates, "settings": settings}


def _gumbel(experiment: Experiment, **settings: Any) -> dict[str, dict[str, Any]]:
    """The paper's estimator in the default recipe. Late onset and paths are the paper preset's."""
    onsets = {"gumbel": 0.5, "gumbel, no late onset": 0.0}
    settings |= {"estimator": "gumbel", "particles": 8}
    return {
        name: php_options(experiment, "svi", onset=onset, **settings)
        for name, onset in onsets.items()
    }


def _lstm(experiment: Experiment, updates: int = UPDATES, **changes: Any) -> dict[str, Any]:
    """Greedy, like the procedures. Its sizes and rates were tuned on other seeds."""
    greedy = {"action_cutoff": 1.0, "entropy_weight": 0.0, "validation_episodes": 0}
    settings = greedy | {"width": 64, "frames": 200, "glances": 1, "graph_rounds": 1} | changes
    return {"method": "bc", "updates": experiment.scaled(updates), "settings": settings}


def _measure[Key](experiment: Experiment, conditions: Mapping[Key, Condition]) -> dict[Key, Scores]:
    """By condition, over seeds: each test's error, `seconds`, `curve` and maybe `stacks`."""

    def job(key: Key, run: Path, seed: int) -> Scores:
        data, *unseen = datasets[key, seed]
        summary = train(data, run, seed=seed, resume=True, **conditions[key].learner)
        validated = [row for row in read_metrics(run) if "validation/success" in row]
        curve = [(row["update"], 1 - row["validation/success"]) for row in validated]
        result: Scores = {"seconds": summary.seconds, "curve": curve}
        for name, options in conditions[key].tests.items():
            result[name] = evaluate(run, workers=1, **options).trace_error
        return result | ({"stacks": _stacks_right(run, *unseen)} if unseen else {})

    def traces(task: str, count: int, labelled: int, seed: int) -> Path:
        name = slug(f"{task} {labelled} of {count} {seed}")
        return experiment.dataset(name, task, count, labelled=labelled, seed=seed)

    datasets, count = {}, experiment.scaled(_UNSEEN_TRACES)
    for seed, (key, each) in product(range(experiment.seeds or SEEDS), conditions.items()):
        datasets[key, seed] = [traces(each.task, each.traces, each.labelled, seed)]
        if each.infers_stacks:
            datasets[key, seed] += [traces(each.task, count, n, _UNSEEN_SEED) for n in (0, count)]
    return {
        key: {name: [run[name] for run in runs] for name in runs[0]}
        for key, runs in experiment.sweep(job, conditions, SEEDS).items()
    }


def _stacks_right(run: Path, unlabelled: Path, labelled: Path) -> float:
    if not (run / "inferred").exists():
        label(run, unlabelled, run / "inferred")
    inferred, true = (
        [stack for each in open_dataset(path) if each.stacks is not None for stack in each.stacks]
        for path in (run / "inferred", labelled)
    )
    return fmean(same_calls(*pair) for pair in zip(inferred, true, strict=True))


def _cell(result: Scores, measure: str) -> str:
    return Percentages(result[measure]).with_interval() if measure in result else ""
