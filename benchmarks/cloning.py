"""Collecting, training and acting on BossLevel, beside Minigrid's bot and the paper's model.

The paper's model is our own implementation, `--preset paper`. The same code times both columns
of a row: in processor time, on one thread, after a warm-up, and at the default precision.
"""

import contextlib
import io
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
import torch
from minigrid.utils.baby_ai_bot import BabyAIBot
from timing import core_seconds, step_seconds, training_speed

import thinkaloud
from thinkaloud.experiments.common import table
from thinkaloud.methods import find_method

TASK, EPISODES, BOT_EPISODES = "BabyAI-BossLevel-v0", 1000, 50
FORCED, FREE = (
    {"forcing_held": 1.0},
    {"forcing_held": 0.0, "forcing_fall": 0.0, "last_forcing": 0.0},
)
FRAMES = 640  # in a batch of either model; the paper's 3,600 don't fit in a laptop's memory
OUR_COPY = "Our implementation of the paper's model"


def collecting_speed(data: Path, episodes: int) -> float:
    taken = core_seconds(lambda: thinkaloud.collect(TASK, data, episodes=episodes, workers=1))
    return thinkaloud.open_dataset(data).steps / taken


def bot_speed() -> float:
    env, steps = gym.make(TASK).unwrapped, 0

    def play() -> None:
        nonlocal steps
        for seed in range(BOT_EPISODES):
            env.reset(seed=seed)
            bot, over = BabyAIBot(env), False
            while not over:
                over = any(env.step(bot.replan())[2:4])
                steps += 1

    with contextlib.redirect_stdout(io.StringIO()):
        taken = core_seconds(play)
    return steps / taken


def training_speeds(data: Path, preset: str, updates: int) -> tuple[float, float]:
    """In teacher-forced batches, and in the mix of forced and free ones that its schedule has."""

    def speed(name: str, updates: int, **settings: Any) -> float:
        settings = {"validations": 0, "frames": FRAMES, **settings}
        return training_speed(data, data.with_name(name), updates, preset=preset, settings=settings)

    speed(preset, 1, frames=32)
    forced = speed(f"{preset}-forced", updates, **FORCED)
    free = speed(f"{preset}-free", updates, **FREE)
    recipe: Any = find_method("tc").presets[preset]
    share = fmean(recipe.forcing_at(each / 1000) for each in range(1000))
    return forced, 1 / (share / forced + (1 - share) / free)


def main(scratch: Path) -> None:
    data = scratch / "data"
    collecting_speed(scratch / "warm", 2)
    collecting = collecting_speed(data, EPISODES), bot_speed()
    ours, theirs = training_speeds(data, "default", 10), training_speeds(data, "paper", 1)
    forced, mixed = zip(ours, theirs, strict=True)
    acting = [1 / fmean(step_seconds(scratch / run, TASK, 50)) for run in ("default", "paper")]
    rows = [
        [what, f"{ours:,.0f}", f"{theirs:,.{int(theirs < 100)}f}", peer, f"{ours / theirs:.0f}x"]
        for what, (ours, theirs), peer in (
            ("`collect`, steps/s", collecting, "Minigrid's `BabyAIBot`, storing nothing"),
            ("`train`, frames/s", mixed, OUR_COPY),
            ("`train`, teacher-forced batches only", forced, OUR_COPY),
            ("`agent.step`, untrained, steps/s", acting, OUR_COPY),
        )
    ]
    print(table(["BossLevel", "Ours", "Beside", "Which is", "Ratio"], rows))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
