"""The paper's Table 1, and harder programs tested on wider worlds."""

from statistics import fmean
from typing import Any

from thinkaloud.experiments.common import Share, table
from thinkaloud.experiments.few_traces import (
    INTERVALS,
    Condition,
    as_json,
    lstm,
    measure,
    procedures,
)
from thinkaloud.experiments.lab import scaled, verdict
from thinkaloud.experiments.reproduce import Report, Trial
from thinkaloud.tasks.karel import WIDTH

LABELLED = 8
TOTALS = (8, 16, 32, 64)
# The paper doesn't print its programs A, B and C. These follow its authors' later code.
PUBLISHED = {
    "square": (93, 93, 100, 100),
    "diagonal": (81, 75, 89, 89),
    "step-diagonal": (88, 90, 91, 94),
}
HARDER = ("sweep", "columns", "patrol")
LEARNERS = ("exact", "svi", "LSTM")

type Results = dict[tuple[str, str, int, int], dict[str, list[Any]]]


def run(trial: Trial) -> Report:
    test, most = {"episodes": scaled(trial, 200)}, TOTALS[-1]
    wide = {**test, "task_options": {"width": 3 * WIDTH}}
    conditions = {}
    for name in LEARNERS:
        for program in PUBLISHED:
            # The LSTM fits these short traces in half the updates, and has no use for labels.
            learner = lstm(trial, 300) if name == "LSTM" else procedures(trial, name)
            columns = [(LABELLED, total) for total in TOTALS] + [(most, most)] * (name != "LSTM")
            for labelled, total in columns:
                conditions[program, name, labelled, total] = Condition(
                    f"karel:{program}", total, labelled, learner, {"error": test}
                )
        for program in HARDER:
            learner = lstm(trial) if name == "LSTM" else procedures(trial, name)
            conditions[program, name, LABELLED, most] = Condition(
                f"karel:{program}", most, LABELLED, learner, {"error": wide}, name != "LSTM"
            )
    results = measure(trial, conditions)
    matched = all(
        100 * (1 - fmean(results[program, "exact", LABELLED, total]["error"])) >= published
        for program, row in PUBLISHED.items()
        for total, published in zip(TOTALS, row, strict=True)
    )
    parts = [
        f"Test traces reproduced exactly. {INTERVALS}",
        _papers_table(results),
        verdict("exact inference is at or above every published cell", matched),
        f"Harder programs, {LABELLED} labelled of {most}, on worlds three times as wide:",
        _harder_table(results),
    ]
    return Report("\n\n".join(parts), as_json(results))


def _accuracy(results: Results, *key: Any) -> Share | str:
    return Share.of([1 - error for error in results[key]["error"]]) if key in results else ""


def _papers_table(results: Results) -> str:
    columns = [*((LABELLED, total) for total in TOTALS), (TOTALS[-1], TOTALS[-1])]
    rows: list[list[object]] = []
    for letter, (program, published) in zip("ABC", PUBLISHED.items(), strict=True):
        rows.append([f"{letter}: {program}", "published", *published, ""])
        for name in LEARNERS:
            rows.append(["", name, *(_accuracy(results, program, name, *each) for each in columns)])
    return table(["Program", "Method", *(f"{some} of {total}" for some, total in columns)], rows)


def _harder_table(results: Results) -> str:
    rows = []
    for program in HARDER:
        keys = [(program, name, LABELLED, TOTALS[-1]) for name in LEARNERS]
        stacks = [Share.of(results[key]["stacks"]) for key in keys[:2]]
        rows.append([program, *(_accuracy(results, *key) for key in keys), *stacks])
    return table(["Program", *LEARNERS, "Stacks right, exact", "Stacks right, svi"], rows)
