"""Train the shipped BossLevel agents from nothing."""

from thinkaloud.api.train import train
from thinkaloud.experiments import figures, published
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.lab import demonstrations, scaled, scores, verdict
from thinkaloud.experiments.reproduce import Report, Trial
from thinkaloud.runs.folder import read_metrics

OFFLINE, CORRECTED, SILENT = "babyai-boss-offline", "babyai-boss", "babyai-boss-bc"


def run(trial: Trial) -> Report:
    data = demonstrations(trial, "boss", "babyai:BossLevel", scaled(trial, 100_000))
    folders = {name: trial.folder / name for name in (OFFLINE, SILENT, CORRECTED)}
    common = {"validations": 5, "validation_episodes": scaled(trial, 200)}
    updates = scaled(trial, 5000)
    train(data, folders[OFFLINE], updates=updates, settings=common, resume=True)
    train(
        data,
        folders[CORRECTED],
        init=folders[OFFLINE],
        dagger=True,
        updates=scaled(trial, 500),
        seed=1,
        settings={"learning_rate": 5e-4, "decay_share": 0.9, "last_forcing": 1.0, "validations": 2},
        resume=True,
    )
    train(data, folders[SILENT], method="bc", updates=updates, settings=common, resume=True)

    results, curves = {}, {}
    for name, folder in folders.items():
        results[name] = scores(trial, name, folder, episodes=scaled(trial, 2000))
        before = read_metrics(folders[OFFLINE])[-1]["frames"] * (name == CORRECTED)
        validated = [row for row in read_metrics(folder) if "validation/success" in row]
        curves[name] = {
            before + row["frames"]: 100 * row["validation/success"] for row in validated
        }
    picture = trial.folder / "bosslevel.png"
    with figure(picture) as (axes,):
        figures.curves(
            axes, "BossLevel, while training", "frames", curves, {"TC": published.LEARNING_CURVE}
        )
        axes.set_xscale("log")

    rows = [
        [
            name,
            "{:.1%} ({:.1%} to {:.1%})".format(result["success"], *result["interval"]),
            f"{result['mean_reward']:.3f}",
            f"{result['median_steps']:g} ({result['details']['teacher_median_steps']:g})",
        ]
        for name, result in results.items()
    ]
    text = table(
        ["Agent", "Success (95% interval)", "Mean reward", "Median steps (teacher's)"], rows
    )
    ahead = results[OFFLINE]["interval"][0] > results[SILENT]["interval"][1]
    lines = [
        text,
        f"Published: TC {published.SUCCESS['TC']}%, BC {published.SUCCESS['BC']}%.",
        verdict("Thought Cloning beats behaviour cloning", ahead),
    ]
    return Report("\n".join(lines), results, [str(picture)])
