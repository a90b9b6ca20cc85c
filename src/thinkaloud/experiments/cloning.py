"""Thought Cloning's comparisons, on levels that are small enough to train on many times."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from thinkaloud.api.evaluate import evaluate
from thinkaloud.api.train import train
from thinkaloud.core.episode import Origin
from thinkaloud.core.task import TaskSpec
from thinkaloud.data.dataset import open_dataset, write_dataset
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.bosslevel import hard_success, success_by_bin
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, table
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task

type Results = dict[str, list[Scores]]  # by condition, for each seed

MINI = "MiniBossLevel"
SMALL = {"width": 64, "glances": 2, "graph_rounds": 2, "frames": 512, "window": 8, "validations": 0}
_CHECKED_EPISODES = 500


def thought_cloning(experiment: Experiment) -> Findings:
    """The paper's main comparison, with its own architecture and teacher, made small."""
    level, scaled, ablated = "GoToLocalS6N3", experiment.scaled, "TC, no thought imitation"
    data = experiment.dataset("bot", f"babyai:{level}", scaled(10_000), teacher="bot")
    widths = {"image_width": 16, "text_width": 32, "memory_width": 64}
    narrow = {**widths, "frames": 256, "learning_rate": 5e-3, "validations": 0}
    fit = partial(train, data, preset="paper", precision="fp32", updates=scaled(600))
    conditions = {
        "TC": partial(fit, settings=narrow),
        "BC": partial(fit, settings=narrow, method="bc"),
        ablated: partial(fit, settings=narrow | {"imitates_thoughts": False}),
    }
    results = _compare(experiment, conditions, seeds=2, episodes=scaled(500))
    success = _over_seeds(results, lambda run: run["success"])
    (axes,) = figures.panels()
    title = f"Success: ours on {level}, published on BossLevel"
    figures.bars(axes, title, success, published.SUCCESS)
    header = ["Success, %", f"Ours, narrow, {level} (range of seeds)", "Published, BossLevel"]
    rows = [[name, success[name], published.SUCCESS[name]] for name in results]
    verdicts = {
        "Thought Cloning beats behaviour cloning": success["TC"].beats(success["BC"]),
        "imitating thoughts is what helps": success["TC"].beats(success[ablated]),
    }
    return Findings([table(header, rows)], verdicts, results, axes)


def teacher_forcing(experiment: Experiment) -> Findings:
    """The three strategies of the supplement's section C, which gives examples but no figures."""
    data = experiment.dataset("mini", f"babyai:{MINI}", experiment.scaled(6000))
    schedules = {
        "constant": {"last_forcing": 1.0},
        "abrupt": {"last_forcing": 0.0, "forcing_held": 0.5, "forcing_fall": 0.0},
        "gradual": {"last_forcing": 0.0, "forcing_held": 10 / 160, "forcing_fall": 150 / 160},
    }
    # As in the paper, a free batch gives the agent's own thoughts to its lower level too.
    shared = SMALL | {"actor_hears_own": True}
    fit = partial(train, data, updates=experiment.scaled(400))
    conditions = {name: partial(fit, settings=shared | each) for name, each in schedules.items()}
    results = _compare(experiment, conditions, seeds=2, episodes=experiment.scaled(300))

    def of_thoughts(key: str) -> dict[str, Percentages]:
        return _over_seeds(results, lambda run: run["details"]["thoughts"][key] or 0)

    success = _over_seeds(results, lambda run: run["success"])
    stuck, nonsense = of_thoughts("stuck"), of_thoughts("ill_formed")
    measures = {
        "Success": success,
        "Episodes stuck on a thought": stuck,
        "Ill-formed thoughts": nonsense,
        "Acts announced": of_thoughts("declaration_score"),
    }
    for axes, title in zip(figures.panels(len(measures), width=3), measures, strict=True):
        figures.bars(axes, title, measures[title], {})
    rows = [[name, *(values[name] for values in measures.values())] for name in results]
    best = all(success["gradual"].beats(success[other]) for other in ("constant", "abrupt"))
    verdicts = {
        "constant forcing leaves agents stuck": stuck["constant"].beats(stuck["gradual"]),
        "an abrupt change brings nonsense": nonsense["abrupt"].beats(nonsense["gradual"]),
        "gradual decay does best": best,
    }
    text = table([f"{MINI}, % (range of seeds)", *measures], rows)
    return Findings([text], verdicts, results, axes)


def fine_tuning(experiment: Experiment) -> Findings:
    """Fine-tuning on hard missions, with the agent's own thoughts."""
    task, scaled, measure = f"babyai:{MINI}", experiment.scaled, "cognitive"
    usual = experiment.dataset("usual", task, scaled(6000))
    hard = _hard_part(experiment.dataset("more", task, scaled(6000, 40), seed=1), task, measure)

    def tuned(start: str, changes: Mapping[str, Any]) -> Callable[..., Any]:
        settings = {**changes, "learning_rate": 1e-3}
        fit = partial(train, hard, method=start.lower(), updates=scaled(150), settings=settings)
        init = partial(experiment.run_folder, start)
        return lambda run, seed, resume: fit(run, seed=seed, resume=resume, init=init(seed))

    fit = partial(train, usual, updates=scaled(400), settings=SMALL)
    first = {"TC": fit, "BC": partial(fit, method="bc")}
    own = {"forcing_held": 0.0, "forcing_fall": 0.0, "last_forcing": 0.0, "actor_hears_own": True}
    second = {f"{name}, fine-tuned": tuned(name, own) for name in first}
    second["TC, fine-tuned with forcing"] = tuned("TC", {})
    test = {"by": measure, "episodes": scaled(20_000, 10), "per_bin": scaled(60)}
    results = _compare(experiment, first, 2, **test) | _compare(experiment, second, 2, **test)

    ours = {}
    for name, runs in results.items():
        bins = [success_by_bin(run, measure) for run in runs]
        ours[name] = {level: fmean(each[level] for each in bins) for level in bins[0]}
    theirs = {name: published.BY_DIFFICULTY[measure][name] for name in ("TC", "TC, fine-tuned")}
    (axes,) = figures.panels(width=7)
    title = f"Ours on {MINI}, published on BossLevel"
    figures.curves(axes, title, "cognitive difficulty", ours, theirs)
    figures.legend_beside(axes)
    success = _over_seeds(results, lambda run: hard_success(run, measure))
    verdicts = {
        "fine-tuning helps on hard missions": success["TC, fine-tuned"].beats(success["TC"]),
        "Thought Cloning ends ahead": success["TC, fine-tuned"].beats(success["BC, fine-tuned"]),
    }
    text = table([MINI, "Success from difficulty 4 up, % (range of seeds)"], success.items())
    return Findings([text], verdicts, results, axes)


def few_labels(experiment: Experiment) -> Findings:
    """Thought Cloning when only 1% or 5% of the episodes have thoughts."""
    task, episodes, percents = "babyai:GoTo", experiment.scaled(10_000), (1, 5)
    settings = {"frames": 1024, "validations": 0}
    fit = partial(train, updates=experiment.scaled(700), settings=settings)
    full = experiment.dataset("all", task, episodes)
    conditions = {"all labelled": partial(fit, full), "BC": partial(fit, full, method="bc")}
    for percent in percents:
        labelled = max(1, episodes * percent // 100)
        mixed = experiment.dataset(f"mixed-{percent}", task, episodes, labelled=labelled)
        alone = experiment.dataset(f"alone-{percent}", task, labelled)
        conditions[f"{percent}% labelled, the rest inferred"] = partial(fit, mixed)
        conditions[f"{percent}% alone"] = partial(fit, alone)
    results = _compare(experiment, conditions, seeds=1, episodes=experiment.scaled(1000))
    success, right, rows = _over_seeds(results, lambda run: run["success"]), {}, []
    for name, runs in results.items():
        if "inferred" in name:
            folders = [experiment.run_folder(name, seed) for seed in range(len(runs))]
            right[name] = Percentages(_inferred_rightly(run, full) for run in folders)
        reward = fmean(run["mean_reward"] for run in runs)
        rows.append([name, success[name], f"{reward:.3f}", right.get(name, "")])

    def curve(condition: str) -> dict[float, float]:
        names = {percent: f"{percent}% {condition}" for percent in percents} | {100: "all labelled"}
        return {percent: success[name].mean for percent, name in names.items()}

    curves = {
        "the rest inferred": curve("labelled, the rest inferred"),
        "the labelled part alone": curve("alone"),
        "BC, on all episodes": dict.fromkeys((percents[0], 100.0), success["BC"].mean),
    }
    (axes,) = figures.panels()
    figures.curves(axes, f"GoTo, {episodes:,} episodes", "episodes with thoughts, %", curves, {})
    axes.set_xscale("log")
    axes.set_xticks([*percents, 100], [*map(str, percents), "100"])
    text = table(["GoTo", "Success, %", "Mean reward", "Inferred thoughts exactly right, %"], rows)
    inferred = {name: each.values for name, each in right.items()}
    return Findings([text], {}, {"scores": results, "inferred_rightly": inferred}, axes)


def _compare(
    experiment: Experiment, conditions: Mapping[str, Callable[..., Any]], seeds: int, **test: Any
) -> Results:
    """Train in each way with each seed, and evaluate all the runs on the same levels."""

    def job(name: str, run: Path, seed: int) -> Scores:
        conditions[name](run, seed=seed, resume=True)
        return asdict(evaluate(run, workers=1, **test))

    return experiment.sweep(job, conditions, seeds)


def _over_seeds(results: Results, share: Callable[[Scores], float]) -> dict[str, Percentages]:
    return {name: Percentages(map(share, runs)) for name, runs in results.items()}


def _hard_part(data: Path, task_name: str, measure: str) -> Path:
    out = data.with_name("hard")
    if not out.exists():
        dataset, task = open_dataset(data), make_task(TaskSpec(task_name))
        difficulty = partial(task.difficulties[measure], task.make_env())
        hard = (x for x in dataset if difficulty(x.seed or 0) >= published.FIRST_HARD[measure])
        write_dataset(out, hard, dataset.spaces, dataset.task, dataset.source)
    return out


def _inferred_rightly(run: Path, labelled_data: Path) -> float:
    """On the last episodes, whose labels the run never saw, over every step that gets a thought."""
    opened, dataset = open_run(run), open_dataset(labelled_data)
    truths = list(islice(dataset, max(len(dataset) // 2, len(dataset) - _CHECKED_EPISODES), None))
    hidden = (episode.without_reasoning() for episode in truths)
    guesses = opened.method.label(opened.recipe, opened.info, opened.model, hidden)
    hits = [
        np.asarray(guess.thoughts == truth.thoughts)[guess.origins == Origin.INFERRED]
        for guess, truth in zip(guesses, truths, strict=True)
    ]
    return float(np.concatenate(hits).mean())
