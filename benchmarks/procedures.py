"""How fast hierarchical procedures train and act, on one thread: python benchmarks/procedures.py"""

import tempfile
from pathlib import Path
from statistics import median

import torch
from timing import step_seconds, training_speed

import thinkaloud
from thinkaloud.experiments.common import table

UPDATES = 200
DATASETS = {"bubble-sort": (80, 0), "karel:patrol": (64, 8), "mnist-elevator": (1000, 100)}
TRAININGS = {
    "exact, one restart": {"method": "php", "inference": "exact", "settings": {"restarts": 1}},
    "svi": {"method": "php", "inference": "svi"},
}


def main(scratch: Path) -> None:
    torch.set_num_threads(1)
    rows = []
    for number, (task, (episodes, labelled)) in enumerate(DATASETS.items()):
        data = scratch / f"data-{number}"
        thinkaloud.collect(task, data, episodes=episodes, labelled=labelled, workers=1)
        row = [task]
        for options in TRAININGS.values():
            run = scratch / f"{options['inference']}-{number}"
            training_speed(data, run.with_suffix(".warm"), 2, **options)  # loads the kernels
            row.append(f"{training_speed(data, run, UPDATES, **options):,.0f} steps/s")
        rows.append([*row, f"{1e6 * median(step_seconds(run, task, 500)):.0f} µs"])
    print(table(["Task", *TRAININGS, "agent.step"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
