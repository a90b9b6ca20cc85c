"""How fast hierarchical procedures train and act, in processor time on one thread."""

import runpy
import tempfile
from pathlib import Path
from statistics import median

import torch
from timing import core_seconds, step_seconds, training_speed

import thinkaloud
from thinkaloud.experiments.common import table

UPDATES = 200
DATASETS = {"bubble-sort": (80, 0), "karel:patrol": (64, 8), "mnist-elevator": (1000, 100)}
TRAININGS = {
    "exact, one restart": {"method": "php", "inference": "exact", "settings": {"restarts": 1}},
    "svi": {"method": "php", "inference": "svi"},
}
LISTS = {5: 100, 50: 1}  # digits: episodes, which make about as many steps


def training(scratch: Path) -> str:
    rows = []
    for number, (task, (episodes, labelled)) in enumerate(DATASETS.items()):
        data = scratch / f"data-{number}"
        thinkaloud.collect(task, data, episodes=episodes, labelled=labelled, workers=1)
        row = [task]
        for options in TRAININGS.values():
            run = scratch / f"{options['inference']}-{number}"
            if number == 0:
                training_speed(data, run.with_suffix(".warm"), 2, **options)  # loads the kernels
            row.append(f"{training_speed(data, run, UPDATES, **options):,.0f} steps/s")
        rows.append([*row, f"{1e6 * median(step_seconds(run, task, 500)):.0f} µs"])
    return table(["Task", *TRAININGS, "agent.step"], rows)


def on_traces(run: Path, folder: Path, digits: int, episodes: int) -> list[str]:
    """Microseconds a step: inferring stacks, checking and writing the program, and running it."""
    data, module, size = (
        folder / "data",
        folder / "agent.py",
        {"shortest": digits, "longest": digits},
    )
    thinkaloud.collect(
        "bubble-sort", data, episodes=episodes, labelled=0, task_options=size, workers=1
    )
    dataset = thinkaloud.open_dataset(data)
    traces = [[dataset.spaces.decode(e.observations, t) for t in range(len(e))] for e in dataset]
    taken = [
        core_seconds(lambda: thinkaloud.label(run, data, folder / "labelled")),
        core_seconds(lambda: thinkaloud.program(run, module, data=data)),
    ]
    agent = runpy.run_path(str(module))["Agent"]
    taken.append(core_seconds(lambda: [[*map(agent().step, each)] for each in traces]))
    steps = sum(map(len, traces))
    return [f"{steps // episodes:,}", *(f"{1e6 * each / steps:.3g} µs" for each in taken)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print(training(scratch), end="\n\n")
        rows = [on_traces(scratch / "exact-0", scratch / str(n), n, m) for n, m in LISTS.items()]
        print(table(["Steps in a trace", "label", "program --data", "Written file"], rows))
