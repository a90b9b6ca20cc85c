"""Success by difficulty on BossLevel, with the shipped agents."""

from thinkaloud.api.evaluate import EPISODES_TO_SORT
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.bosslevel import CORRECTED, OFFLINE, SILENT
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.lab import Scores, scaled, scores, verdict
from thinkaloud.experiments.reproduce import Report, Trial

ACROSS = {"behavioural": "steps in the bot's solution", "cognitive": "cognitive difficulty"}
AGENTS = {
    "TC": (OFFLINE, False),
    "BC": (SILENT, False),
    "TC, teacher's thoughts": (OFFLINE, True),
    "TC, DAgger": (CORRECTED, False),
}


def success_by_bin(result: Scores, measure: str) -> dict[float, float]:
    return {int(level): 100 * each["success"] for level, each in result["details"][measure].items()}


def unusual_success(result: Scores, measure: str) -> float:
    """The share of successes in the bins that the paper calls out of distribution."""
    bins = [
        each
        for level, each in result["details"][measure].items()
        if int(level) >= published.FIRST_UNUSUAL[measure]
    ]
    return sum(each["success"] * each["episodes"] for each in bins) / max(
        1, sum(each["episodes"] for each in bins)
    )


def run(trial: Trial) -> Report:
    results = {
        name: scores(
            trial,
            name,
            agent,
            by="difficulty",
            episodes=scaled(trial, EPISODES_TO_SORT),
            per_bin=scaled(trial, 100),
            teacher_thoughts=prompted,
        )
        for name, (agent, prompted) in AGENTS.items()
    }
    picture = trial.folder / "generalisation.png"
    with figure(picture, 2) as panels:
        lines = []
        for axes, (measure, across) in zip(panels, ACROSS.items(), strict=True):
            ours = {name: success_by_bin(result, measure) for name, result in results.items()}
            theirs = {name: published.BY_DIFFICULTY[measure][name] for name in ("TC", "BC")}
            figures.curves(axes, f"BossLevel, by {measure} difficulty", across, ours, theirs)
            counts = [each["episodes"] for each in results["TC"]["details"][measure].values()]
            rows = [["Levels", *counts]]
            for name, curve in (
                ours | {f"{name}, published": each for name, each in theirs.items()}
            ).items():
                rows.append([name, *(f"{curve[level]:.0f}" for level in ours["TC"])])
            lines += [table([f"Success, %, by {across}", *map(str, ours["TC"])], rows), ""]
    ahead = all(
        unusual_success(results["TC"], each) > unusual_success(results["BC"], each)
        for each in ACROSS
    )
    lines.append(
        verdict("Thought Cloning does better than behaviour cloning on hard levels", ahead)
    )
    return Report("\n".join(lines), results, [str(picture)])
