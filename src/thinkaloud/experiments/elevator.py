"""The paper's Figure 1: unlabelled traces cut the error on MNIST Elevator."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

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
from thinkaloud.experiments.lab import scaled, verdict
from thinkaloud.experiments.reproduce import Report, Trial

ALONE, ALL = "labelled alone", "all labelled"


def run(trial: Trial) -> Report:
    few, total = scaled(trial, 100), scaled(trial, 3000)
    # Validation draws the curves. Its patience outlasts the run, so every run has the same length.
    watched = {"validation_episodes": scaled(trial, 100), "validations": 10, "patience": 10}
    learners = {
        ALONE: (few, few, procedures(trial, "exact", **watched)),
        "exact": (total, few, procedures(trial, "exact", **watched)),
        "svi": (total, few, procedures(trial, "svi", **watched)),
        ALL: (total, total, procedures(trial, "exact", **watched)),
        "LSTM": (total, few, lstm(trial, **watched)),
        "exact, no late onset": (total, few, procedures(trial, "exact", onset=0.0, **watched)),
        "svi, no late onset": (total, few, procedures(trial, "svi", onset=0.0, **watched)),
    }
    tests = {"error": {"episodes": scaled(trial, 500)}}
    conditions = {
        name: Condition("mnist-elevator", *each, tests, name in ("exact", "svi"))
        for name, each in learners.items()
    }
    results = measure(trial, conditions)
    rows = [
        [
            name,
            f"{conditions[name].labelled:,} of {conditions[name].traces:,}",
            Share.of(result["error"]),
            Share.of(result["stacks"]) if "stacks" in result else "",
        ]
        for name, result in results.items()
    ]
    errors = {name: fmean(result["error"]) for name, result in results.items()}
    parts = [
        f"Test traces not reproduced exactly. {INTERVALS}",
        table(["Method", "Labelled", "Error", "Stacks right"], rows),
        "The paper gives curves but no figures. "
        + verdict(
            "unlabelled traces cut the error", max(errors["exact"], errors["svi"]) < errors[ALONE]
        ),
    ]
    chart = _draw(trial.folder / "elevator.png", results)
    return Report("\n\n".join(parts), as_json(results), [chart])


def _draw(path: Path, results: dict[str, dict[str, Any]]) -> str:
    with figure(path) as (axes,):
        colours = dict(zip(results, COLOURS, strict=False))
        for name, result in results.items():
            updates, errors = np.transpose(result["curve"])  # each [validations, seeds]
            base, _, variant = name.partition(", ")
            style = {"color": colours[base], "linestyle": ":" if variant else "-"}
            plot_shares(axes, updates[:, 0], list(map(Share.of, errors)), label=name, **style)
        axes.set(
            title="MNIST Elevator",
            xlabel="updates",
            ylabel="validation trace error, %",
            ylim=(0, 100),
        )
        axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return str(path)
