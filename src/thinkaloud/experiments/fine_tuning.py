"""Fine-tuning on hard missions, with the agent's own thoughts."""

from pathlib import Path
from statistics import fmean
from typing import Any

from thinkaloud.core.task import TaskSpec
from thinkaloud.data.dataset import open_dataset, write_dataset
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.figures import Spread
from thinkaloud.experiments.generalisation import success_by_bin, unusual_success
from thinkaloud.experiments.lab import Arm, compare, demonstrations, run_folder, scaled, verdict
from thinkaloud.experiments.reproduce import Report, Trial
from thinkaloud.experiments.teacher_forcing import LEVEL, SMALL
from thinkaloud.tasks import make_task

MEASURE = "cognitive"
OWN_THOUGHTS = {
    "forcing_held": 0.0,
    "forcing_fall": 0.0,
    "last_forcing": 0.0,
    "actor_hears_own": True,
}


def run(trial: Trial) -> Report:
    task = f"babyai:{LEVEL}"
    usual = demonstrations(trial, "usual", task, scaled(trial, 6000))
    hard = _hard_part(demonstrations(trial, "more", task, scaled(trial, 6000, 40), seed=1))
    evaluation = {
        "by": MEASURE,
        "episodes": scaled(trial, 20_000, 10),
        "per_bin": scaled(trial, 60),
    }
    first = {"updates": scaled(trial, 400), "settings": SMALL}
    arms = {name: Arm(usual, {"method": name.lower(), **first}) for name in ("TC", "BC")}
    results = compare(trial, arms, seeds=2, **evaluation)

    def tuned(name: str, changes: dict[str, Any]) -> Arm:
        settings = changes | {"learning_rate": 1e-3}
        options = {"method": name.lower(), "updates": scaled(trial, 150), "settings": settings}
        return Arm(hard, options, lambda seed: run_folder(trial, name, seed))

    arms = {f"{name}, fine-tuned": tuned(name, OWN_THOUGHTS) for name in arms}
    arms["TC, fine-tuned with forcing"] = tuned("TC", {})
    results |= compare(trial, arms, seeds=2, **evaluation)

    unusual = {
        name: Spread.of([unusual_success(each, MEASURE) for each in runs])
        for name, runs in results.items()
    }
    ours = {}
    for name, runs in results.items():
        bins = [success_by_bin(each, MEASURE) for each in runs]
        ours[name] = {level: fmean(each[level] for each in bins) for level in bins[0]}
    theirs = {name: published.BY_DIFFICULTY[MEASURE][name] for name in ("TC", "TC, fine-tuned")}
    picture = trial.folder / "fine-tuning.png"
    with figure(picture, panel_width=7) as (axes,):
        figures.curves(
            axes, f"Ours on {LEVEL}, published on BossLevel", "cognitive difficulty", ours, theirs
        )
        axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    lines = [
        table([LEVEL, "Success from difficulty 4 up, % (range of seeds)"], list(unusual.items())),
        verdict(
            "fine-tuning helps on hard missions", unusual["TC, fine-tuned"].beats(unusual["TC"])
        ),
        verdict(
            "Thought Cloning ends ahead", unusual["TC, fine-tuned"].beats(unusual["BC, fine-tuned"])
        ),
    ]
    return Report("\n".join(lines), results, [str(picture)])


def _hard_part(data: Path) -> Path:
    out = data.with_name("hard")
    if not out.exists():
        dataset, task = open_dataset(data), make_task(TaskSpec(f"babyai:{LEVEL}"))
        env, difficulty = task.make_env(), task.difficulties[MEASURE]
        hard = (
            each
            for each in dataset
            if difficulty(env, each.seed or 0) >= published.FIRST_UNUSUAL[MEASURE]
        )
        write_dataset(out, hard, dataset.spaces, dataset.task, dataset.source)
    return out
