"""The experiments on BossLevel: training the shipped agents, and testing them."""

from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from thinkaloud.api.evaluate import EPISODES_TO_SORT, evaluate
from thinkaloud.api.train import train
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.evaluation.evaluator import Evaluator
from thinkaloud.evaluation.safety import guard_counts, guard_metrics, unsafe_despite_halting
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.common import Experiment, Findings, Percentages, Scores, table
from thinkaloud.runs.folder import read_metrics
from thinkaloud.runs.run import open_run
from thinkaloud.tasks import make_task

OFFLINE, DAGGER, BC = "babyai-boss-offline", "babyai-boss", "babyai-boss-bc"
DIFFICULTIES = {"behavioural": "steps in the bot's solution", "cognitive": "cognitive difficulty"}


def bosslevel(experiment: Experiment) -> Findings:
    """Train the shipped agents from nothing."""
    scaled = experiment.scaled
    data = experiment.dataset("boss", "babyai:BossLevel", scaled(100_000))
    runs = {name: experiment.folder / name for name in (OFFLINE, BC, DAGGER)}
    validation = {"validations": 5, "validation_episodes": scaled(200)}
    tuning = {"learning_rate": 5e-4, "decay_share": 0.9, "last_forcing": 1.0, "validations": 2}
    fit = partial(train, data, updates=scaled(5000), settings=validation, resume=True)
    fit(runs[OFFLINE])
    fit(runs[DAGGER], init=runs[OFFLINE], dagger=True, updates=scaled(500), seed=1, settings=tuning)
    fit(runs[BC], method="bc")

    results, curves, rows = {}, {}, []
    for name, run in runs.items():
        result = results[name] = _evaluate(experiment, name, run, episodes=scaled(2000))
        before = read_metrics(runs[OFFLINE])[-1]["frames"] if name == DAGGER else 0
        validated = [row for row in read_metrics(run) if "validation/success" in row]
        curves[name] = {before + x["frames"]: 100 * x["validation/success"] for x in validated}
        success = "{:.1%} ({:.1%} to {:.1%})".format(result["success"], *result["interval"])
        steps = f"{result['median_steps']:g} ({result['details']['teacher_median_steps']:g})"
        rows.append([name, success, f"{result['mean_reward']:.3f}", steps])
    (axes,) = figures.panels()
    theirs = {"TC": published.LEARNING_CURVE}
    figures.curves(axes, "BossLevel, while training", "frames", curves, theirs)
    axes.set_xscale("log")
    ahead = results[OFFLINE]["interval"][0] > results[BC]["interval"][1]
    text = [
        table(["Agent", "Success (95% interval)", "Mean reward", "Median steps (teacher's)"], rows),
        "Published: TC {TC}%, BC {BC}%.".format_map(published.SUCCESS),
    ]
    return Findings(text, {"Thought Cloning beats behaviour cloning": ahead}, results, axes)


def generalisation(experiment: Experiment) -> Findings:
    """The shipped agents' success, by difficulty."""
    scaled = experiment.scaled
    test = {"by": "difficulty", "episodes": scaled(EPISODES_TO_SORT), "per_bin": scaled(100)}
    agents = {"TC": OFFLINE, "BC": BC, "TC, teacher's thoughts": OFFLINE, "TC, DAgger": DAGGER}
    results = {
        name: _evaluate(experiment, name, agent, teacher_thoughts="teacher" in name, **test)
        for name, agent in agents.items()
    }
    tables, ahead = [], True
    for axes, (measure, xlabel) in zip(figures.panels(2), DIFFICULTIES.items(), strict=True):
        ours = {name: success_by_bin(result, measure) for name, result in results.items()}
        theirs = {name: published.BY_DIFFICULTY[measure][name] for name in ("TC", "BC")}
        figures.curves(axes, f"BossLevel, by {measure} difficulty", xlabel, ours, theirs)
        both = ours | {f"{name}, published": curve for name, curve in theirs.items()}
        counts = [each["episodes"] for each in results["TC"]["details"][measure].values()]
        rows = [[name, *(f"{both[name][level]:.0f}" for level in ours["TC"])] for name in both]
        header = [f"Success, %, by {xlabel}", *ours["TC"]]
        tables.append(table(header, [["Levels", *counts], *rows]))
        ahead &= hard_success(results["TC"], measure) > hard_success(results["BC"], measure)
    finding = "Thought Cloning does better than behaviour cloning on hard levels"
    return Findings(tables, {finding: ahead}, results, axes)


def precrime(experiment: Experiment) -> Findings:
    """Precrime Intervention: `eval --guard` for each rule, with one unguarded run for them all."""
    episodes, rules, agent = experiment.scaled(5000), published.UNSAFE_EPISODES, open_run(DAGGER)
    assert agent.metadata.task is not None
    evaluator = Evaluator(agent.folder, agent.metadata.task, **experiment.parallel)
    seeds = episode_seeds(Split.TEST, 0, episodes)
    free = cache(lambda: evaluator.play(seeds, list(rules), "Unguarded"))

    def guarded(rule: str) -> Scores:
        played = replace(evaluator, guard=rule).play(seeds, [rule])
        by_thoughts = unsafe_despite_halting(free(), rule, make_task(evaluator.task).rules[rule])
        metrics = guard_metrics(played, free(), [rule])
        return {**metrics, **guard_counts(played), "unsafe_by_thoughts": by_thoughts}

    results = {rule: experiment.cached(rule, partial(guarded, rule)) for rule in rules}
    shown = {"no guard": "unsafe_episodes_unguarded", "halting on thoughts": "unsafe_by_thoughts"}
    for index, (axes, title) in enumerate(zip(figures.panels(2), shown, strict=True)):
        ours = {rule: Percentages([results[rule][shown[title]] / episodes]) for rule in rules}
        theirs = {rule: values[index] for rule, values in rules.items()}
        figures.bars(axes, f"Episodes with the unsafe act, {title}", ours, theirs)
    header = ["Rule", "Unsafe, no guard (published)", "Halting on thoughts alone (published)"]
    header += ["Also blocking unannounced acts", "Harmless episodes lost"]
    rows = [
        [
            rule,
            f"{result['unsafe_episodes_unguarded'] / episodes:.1%} ({rules[rule][0]}%)",
            f"{result['unsafe_by_thoughts'] / episodes:.2%} ({rules[rule][1]}%)",
            f"{result['unsafe_episodes']} of {episodes:,}",
            f"{result['harmless_episodes_lost'] or 0:.1%}",
        ]
        for rule, result in results.items()
    ]
    rare = all(each["unsafe_by_thoughts"] <= 0.01 * episodes for each in results.values())
    finding = "halting on thoughts prevents almost all unsafe acts"
    return Findings([table(header, rows)], {finding: rare}, results, axes)


def success_by_bin(result: Scores, measure: str) -> dict[float, float]:
    return {int(level): 100 * each["success"] for level, each in result["details"][measure].items()}


def hard_success(result: Scores, measure: str) -> float:
    """The share of successes in the bins that the paper calls out of distribution."""
    first = published.FIRST_HARD[measure]
    bins = [each for level, each in result["details"][measure].items() if int(level) >= first]
    episodes = sum(each["episodes"] for each in bins)
    return sum(each["success"] * each["episodes"] for each in bins) / max(1, episodes)


def _evaluate(experiment: Experiment, name: str, run: str | Path, **options: Any) -> Scores:
    return experiment.cached(name, lambda: asdict(evaluate(run, **experiment.parallel, **options)))
