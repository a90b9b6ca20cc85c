"""The three strategies of the supplement's section C, which gives examples but no figures."""

from thinkaloud.experiments import figures
from thinkaloud.experiments.common import figure, table
from thinkaloud.experiments.figures import Spread
from thinkaloud.experiments.lab import Arm, compare, demonstrations, scaled, verdict
from thinkaloud.experiments.reproduce import Report, Trial

LEVEL = "MiniBossLevel"
SMALL = {"width": 64, "glances": 2, "graph_rounds": 2, "frames": 512, "window": 8, "validations": 0}
STRATEGIES = {
    "constant": {"last_forcing": 1.0},
    "abrupt": {"last_forcing": 0.0, "forcing_held": 0.5, "forcing_fall": 0.0},
    "gradual": {"last_forcing": 0.0, "forcing_held": 10 / 160, "forcing_fall": 150 / 160},
}


def run(trial: Trial) -> Report:
    data = demonstrations(trial, "mini", f"babyai:{LEVEL}", scaled(trial, 6000))
    # As in the paper, a free batch gives the agent's own thoughts to its lower level too.
    arms = {
        name: Arm(
            data,
            {
                "updates": scaled(trial, 400),
                "settings": SMALL | schedule | {"actor_hears_own": True},
            },
        )
        for name, schedule in STRATEGIES.items()
    }
    results = compare(trial, arms, seeds=2, episodes=scaled(trial, 300))

    success = {
        name: Spread.of([each["success"] for each in runs]) for name, runs in results.items()
    }
    stuck, ill_formed, declared = (
        {
            name: Spread.of([each["details"]["thoughts"][key] or 0 for each in runs])
            for name, runs in results.items()
        }
        for key in ("stuck", "ill_formed", "declaration_score")
    )
    measures = {
        "Success": success,
        "Episodes stuck on a thought": stuck,
        "Ill-formed thoughts": ill_formed,
        "Acts announced": declared,
    }
    picture = trial.folder / "teacher-forcing.png"
    with figure(picture, len(measures), panel_width=3) as panels:
        for axes, (title, values) in zip(panels, measures.items(), strict=True):
            figures.bars(axes, title, values, {})
    rows = [[name, *(values[name] for values in measures.values())] for name in arms]
    lines = [
        table([f"{LEVEL}, % (range of seeds)", *measures], rows),
        verdict("constant forcing leaves agents stuck", stuck["constant"].beats(stuck["gradual"])),
        verdict(
            "an abrupt change brings nonsense", ill_formed["abrupt"].beats(ill_formed["gradual"])
        ),
        verdict(
            "gradual decay does best",
            all(success["gradual"].beats(success[x]) for x in ("constant", "abrupt")),
        ),
    ]
    return Report("\n".join(lines), results, [str(picture)])
