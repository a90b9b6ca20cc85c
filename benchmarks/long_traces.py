"""Hierarchical procedures must stay under 1.5 GB on four traces of four numbers, however long."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import Cost, command

import thinkaloud
from thinkaloud.experiments.common import table

STEPS = 100, 1000, 4000, 20_000  # the first compiles the kernels
MEGABYTES = 1500


def costs(folder: Path, steps: int) -> dict[str, Cost]:
    traces = np.random.default_rng(0).normal(size=(4, steps, 4)).astype(np.float32)
    data, run = folder / "data", folder / "run"
    episodes = [{"observations": each, "actions": (each[:, 0] > 0).astype(int)} for each in traces]
    thinkaloud.from_arrays(episodes, data)
    train = "train", data, "--method", "php", "--updates", 2
    return {
        "train, 2 updates": command(*train, "--out", run),
        "with svi": command(*train, "--inference", "svi", "--out", folder / "svi"),
        "label": command("label", run, data, "--out", folder / "labelled"),
        "program": command("program", run),
        "eval": command("eval", run, "--data", data),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = {steps: costs(Path(scratch, str(steps)), steps) for steps in STEPS}
    print(table(["Steps", *rows[100]], [[f"{n:,}", *row.values()] for n, row in rows.items()]))
    if any(cost.megabytes > MEGABYTES for row in rows.values() for cost in row.values()):
        sys.exit(f"Over {MEGABYTES:,} MB.")
