"""Bubble sort from unlabelled traces, given the call graph (Fox et al., 2019)."""

from pathlib import Path
from typing import Any

from thinkaloud.experiments.common import Share, figure, plot_shares, table
from thinkaloud.experiments.few_traces import (
    INTERVALS,
    Condition,
    as_json,
    lstm,
    measure,
    procedures,
)
from thinkaloud.experiments.figures import COLOURS
from thinkaloud.experiments.lab import scaled
from thinkaloud.experiments.reproduce import Report, Trial

SIZES = (10, 20, 80)
PUBLISHED_ERROR = 24  # percent; the abstract doesn't say from how many traces
LONGER = {"shortest": 10, "longest": 16}  # than the 2 to 9 digits of training


def run(trial: Trial) -> Report:
    learners = {
        "exact": procedures(trial, "exact"),
        "exact, one-hot digits": procedures(trial, "exact", ordered_categories=False),
        "svi": procedures(trial, "svi"),
        "LSTM": lstm(trial, frames=512, window=64, learning_rate=1e-2),
    }
    usual: dict[str, Any] = {"error": {"episodes": scaled(trial, 200)}}
    both = {**usual, "longer": {"episodes": scaled(trial, 40), "task_options": LONGER}}
    most = SIZES[-1]
    conditions = {
        (name, size): Condition(
            "bubble-sort",
            size,
            0,
            learner,
            both if size == most else usual,
            size == most and name != "LSTM",
        )
        for name, learner in learners.items()
        for size in SIZES
    }
    labelled = "exact, 2 labelled"
    conditions[labelled, most] = Condition("bubble-sort", most, 2, learners["exact"], both, True)
    results = measure(trial, conditions)

    def cell(name: str, size: int, measured: str) -> Share | str:
        values = results.get((name, size), {}).get(measured)
        return Share.of(values) if values else ""

    header = ["Method", *(f"{size} traces" for size in SIZES), "Longer lists", "Stacks right"]
    rows = [
        [
            name,
            *(cell(name, size, "error") for size in SIZES),
            *(cell(name, most, measured) for measured in ("longer", "stacks")),
        ]
        for name in (*learners, labelled)
    ]
    slowest = max(max(results["exact", size]["seconds"]) for size in SIZES)
    parts = [
        f"Test traces not reproduced exactly. {INTERVALS}",
        table(header, rows),
        f"The last two columns are from {most} traces. Published: {PUBLISHED_ERROR}% error, with "
        f"one-hot digits. The slowest exact run took {slowest:.0f} s.",
    ]
    chart = _draw(trial.folder / "bubble-sort.png", list(learners), results)
    return Report("\n\n".join(parts), as_json(results), [chart])


def _draw(path: Path, names: list[str], results: dict[tuple[str, int], dict[str, Any]]) -> str:
    with figure(path) as (axes,):
        for name, colour, marker in zip(names, COLOURS, "osD^", strict=False):
            shares = [Share.of(results[name, size]["error"]) for size in SIZES]
            plot_shares(axes, SIZES, shares, label=name, color=colour, marker=marker)
        axes.axhline(PUBLISHED_ERROR, color="grey", linestyle="--", label="published")
        axes.set(xscale="log", xlabel="unlabelled traces", ylabel="trace error, %", ylim=(-2, 102))
        axes.set_xticks(SIZES, [str(size) for size in SIZES])
        axes.minorticks_off()
        axes.set_title("Bubble sort")
        axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return str(path)
