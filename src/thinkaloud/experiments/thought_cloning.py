"""The paper's main comparison, with its own architecture and teacher, made small."""

from thinkaloud.experiments import figures, published
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.figures import Spread
from thinkaloud.experiments.lab import Arm, compare, demonstrations, scaled, verdict
from thinkaloud.experiments.reproduce import Report, Trial

LEVEL = "GoToLocalS6N3"
NARROW = {
    "image_width": 16,
    "text_width": 32,
    "memory_width": 64,
    "frames": 256,
    "learning_rate": 5e-3,
    "validations": 0,
}


def run(trial: Trial) -> Report:
    data = demonstrations(trial, "bot", f"babyai:{LEVEL}", scaled(trial, 10_000), teacher="bot")

    def arm(method: str, **settings: bool) -> Arm:
        options = {
            "preset": "paper",
            "precision": "fp32",
            "updates": scaled(trial, 600),
            "settings": NARROW | settings,
        }
        return Arm(data, {"method": method, **options})

    arms = {
        "TC": arm("tc"),
        "BC": arm("bc"),
        "TC, no thought imitation": arm("tc", imitates_thoughts=False),
    }
    results = compare(trial, arms, seeds=2, episodes=scaled(trial, 500))
    success = {
        name: Spread.of([each["success"] for each in runs]) for name, runs in results.items()
    }

    picture = trial.folder / "thought-cloning.png"
    with figure(picture) as (axes,):
        figures.bars(
            axes, f"Success: ours on {LEVEL}, published on BossLevel", success, published.SUCCESS
        )
    rows = [[name, success[name], published.SUCCESS[name]] for name in arms]
    lines = [
        table(
            ["Success, %", f"Ours, narrow, {LEVEL} (range of seeds)", "Published, BossLevel"], rows
        ),
        verdict("Thought Cloning beats behaviour cloning", success["TC"].beats(success["BC"])),
        verdict(
            "imitating thoughts is what helps",
            success["TC"].beats(success["TC, no thought imitation"]),
        ),
    ]
    return Report("\n".join(lines), results, [str(picture)])
