"""Thought Cloning when only a few episodes have thoughts."""

from itertools import islice
from pathlib import Path

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.data.dataset import open_dataset
from thinkaloud.experiments import figures
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.figures import Spread
from thinkaloud.experiments.lab import Arm, compare, demonstrations, run_folder, scaled
from thinkaloud.experiments.reproduce import Report, Trial
from thinkaloud.runs.run import open_run

LEVEL = "GoTo"
SHARES = (1, 5)  # percent of the episodes
_CHECKED_EPISODES = 500


def run(trial: Trial) -> Report:
    task, episodes = f"babyai:{LEVEL}", scaled(trial, 10_000)
    budget = {"updates": scaled(trial, 700), "settings": {"frames": 1024, "validations": 0}}
    everything = demonstrations(trial, "all", task, episodes)
    arms = {
        "all labelled": Arm(everything, budget),
        "BC": Arm(everything, {"method": "bc", **budget}),
    }
    for share in SHARES:
        labelled = max(1, episodes * share // 100)
        mixed = demonstrations(trial, f"mixed-{share}", task, episodes, labelled=labelled)
        arms[f"{share}% labelled, the rest inferred"] = Arm(mixed, budget)
        arms[f"{share}% alone"] = Arm(
            demonstrations(trial, f"alone-{share}", task, labelled), budget
        )
    results = compare(trial, arms, seeds=1, episodes=scaled(trial, 1000))
    success = {
        name: Spread.of([each["success"] for each in runs]) for name, runs in results.items()
    }
    reward = {
        name: np.mean([each["mean_reward"] for each in runs]) for name, runs in results.items()
    }

    right = {
        name: Spread.of(
            [
                _inferred_rightly(run_folder(trial, name, seed), everything)
                for seed in range(len(runs))
            ]
        )
        for name, runs in results.items()
        if "inferred" in name
    }

    def curve(arm: str) -> dict[float, float]:
        names = {**{share: f"{share}% {arm}" for share in SHARES}, 100: "all labelled"}
        return {share: success[name].mean for share, name in names.items()}

    curves = {
        "the rest inferred": curve("labelled, the rest inferred"),
        "the labelled part alone": curve("alone"),
        "BC, on all episodes": dict.fromkeys((SHARES[0], 100.0), success["BC"].mean),
    }
    picture = trial.folder / "few-labels.png"
    with figure(picture) as (axes,):
        figures.curves(
            axes, f"{LEVEL}, {episodes:,} episodes", "episodes with thoughts, %", curves, {}
        )
        axes.set_xscale("log")
        axes.set_xticks([*SHARES, 100], [*map(str, SHARES), "100"])
    rows = [[name, success[name], f"{reward[name]:.3f}", right.get(name, "")] for name in arms]
    text = table([LEVEL, "Success, %", "Mean reward", "Inferred thoughts exactly right, %"], rows)
    outcome = {
        "scores": results,
        "inferred_rightly": {name: each.values for name, each in right.items()},
    }
    return Report(text, outcome, [str(picture)])


def _inferred_rightly(run: Path, labelled_data: Path) -> float:
    """On the last episodes, whose labels the run never saw, over every step that gets a thought."""
    opened, dataset = open_run(run), open_dataset(labelled_data)
    truths = list(islice(dataset, max(len(dataset) // 2, len(dataset) - _CHECKED_EPISODES), None))
    hidden = (episode.without_reasoning() for episode in truths)
    guesses = opened.method.label(opened.recipe, opened.setting, opened.model, hidden)
    hits = [
        np.asarray(guess.thoughts == truth.thoughts)[guess.origins == Origin.INFERRED]
        for guess, truth in zip(guesses, truths, strict=True)
    ]
    return float(np.concatenate(hits).mean())
