"""How fast hierarchical procedures train and act, on one thread: python benchmarks/procedures.py"""

import tempfile
import time
from pathlib import Path

import torch

import thinkaloud
from thinkaloud.core.task import TaskSpec
from thinkaloud.experiments.common import table
from thinkaloud.tasks import make_task

UPDATES = 200
DATASETS = {"bubble-sort": (80, 0), "karel:patrol": (64, 8), "mnist-elevator": (1000, 100)}
TRAININGS = {
    "exact, one restart": {"inference": "exact", "settings": {"restarts": 1}},
    "svi": {"inference": "svi"},
}


def training_speed(data: Path, run: Path, updates: int, options: dict) -> float:
    summary = thinkaloud.train(data, run, method="php", updates=updates, **options)
    return summary.frames / summary.seconds


def step_microseconds(run: Path, task: str) -> float:
    agent, env = thinkaloud.load(run), make_task(TaskSpec(task)).make_env()
    times = []
    for seed in range(20):
        agent.reset()
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            started = time.perf_counter()
            step = agent.step(observation)
            times.append(time.perf_counter() - started)
            if step.done:
                break
            observation, _, crashed, truncated, _ = env.step(step.action)
            over = crashed or truncated
    return 1e6 * sorted(times)[len(times) // 2]


def main(scratch: Path) -> None:
    torch.set_num_threads(1)
    rows = []
    for number, (task, (episodes, labelled)) in enumerate(DATASETS.items()):
        data = scratch / f"data-{number}"
        thinkaloud.collect(task, data, episodes=episodes, labelled=labelled, workers=1)
        row = [task]
        for options in TRAININGS.values():
            run = scratch / f"{options['inference']}-{number}"
            training_speed(data, run.with_suffix(".warm"), 2, options)  # loads the kernels
            row.append(f"{training_speed(data, run, UPDATES, options):,.0f} steps/s")
        rows.append([*row, f"{step_microseconds(run, task):.0f} µs"])
    print(table(["Task", *TRAININGS, "agent.step"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
