"""The default head of continuous actions beside a single Gaussian, where one action is right."""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import gymnasium as gym
import numpy as np

import thinkaloud
from thinkaloud.experiments.common import table
from thinkaloud.nets.heads import GaussianHead

EPISODES = 100


def swing_up(observation: np.ndarray) -> list[float]:
    """Pumps energy into the pendulum, and then balances it, which takes fast feedback."""
    cosine, sine, speed = observation
    if cosine > 0.85:
        return [np.clip(-10 * np.arctan2(sine, cosine) - 2 * speed, -2, 2)]
    energy = speed**2 / 2 + 15 * (cosine - 1)
    return [np.clip(-energy * (speed or 1), -2, 2)]


def rock(observation: np.ndarray) -> list[float]:
    position, velocity = observation
    return [0.0 if position > 0.1 and velocity > 0.03 else 0.6 if velocity >= 0 else -0.6]


class Reach(gym.Env):
    """Three steps to a point. The reward is minus the last distance, in hundredths."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: None = None) -> tuple:
        super().reset(seed=seed)
        self.gap, self.steps = self.np_random.uniform(-2.5, 2.5, 2).astype(np.float32), 0
        return self.gap, {}

    def step(self, action: np.ndarray) -> tuple:
        self.gap, self.steps = self.gap - np.float32(action), self.steps + 1
        over = self.steps == 3
        return self.gap, -100 * over * float(np.linalg.norm(self.gap)), False, over, {}


def close_in(gap: np.ndarray) -> np.ndarray:
    return gap.clip(-1, 1)


TASKS = {"Pendulum-v1": "swing_up", "MountainCarContinuous-v0": "rock", "heads:Reach": "close_in"}


def reward(task: str, data: Path, head: str) -> float:
    run = data.with_name(f"{data.name}-{head}")
    thinkaloud.train(data, run, method="bc", settings={"validation_episodes": 0})
    return thinkaloud.evaluate(run, task=task, episodes=EPISODES, workers=1).mean_reward


def main(folder: Path, tasks: list[str]) -> None:
    data = {task: folder / TASKS[task] for task in tasks}
    for task, path in data.items():
        thinkaloud.collect(task, path, teacher=f"heads:{TASKS[task]}", episodes=200, workers=1)
    found = {"Default": [reward(*each, "default") for each in data.items()]}
    thinkaloud.register_head("single")(type("Single", (GaussianHead,), {"__module__": "heads"}))
    found["One Gaussian"] = [reward(*each, "single") for each in data.items()]
    rows = [
        [task, f"{fmean(each.total_reward for each in thinkaloud.open_dataset(path)):.1f}"]
        + [f"{each[row]:.1f}" for each in found.values()]
        for row, (task, path) in enumerate(data.items())
    ]
    print(table(["Mean reward", "Teacher, on its own seeds", *found], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or list(TASKS))
