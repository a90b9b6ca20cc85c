"""Collecting, training and acting on BossLevel, beside Minigrid's bot and the paper's model."""

import contextlib
import io
import tempfile
from pathlib import Path
from statistics import fmean, median

import gymnasium as gym
import torch
from minigrid.utils.baby_ai_bot import BabyAIBot
from timing import command, seconds, step_seconds, training_speed
from torch.utils.flop_counter import FlopCounterMode

import thinkaloud
from thinkaloud.experiments.common import table
from thinkaloud.methods.thought_cloning.recipe import PaperRecipe

TASK, EPISODES = "BabyAI-BossLevel-v0", 7000
BOT_EPISODES = 100
QUIET = {"validation_episodes": 0}
FORCED = {**QUIET, "forcing_held": 1.0}
FREE = {**QUIET, "forcing_held": 0.0, "forcing_fall": 0.0}
PAPER = {"preset": "paper", "precision": "fp32"}  # as published; ours runs as it does by default
PAPER_FRAMES = 1200  # a third of the paper's batch, to fit in a laptop's memory


def bot_speed() -> float:
    """Steps a second, with nothing stored."""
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
        taken = seconds(play)
    return steps / taken


def peak_flops() -> float:
    square = torch.randn(2048, 2048)
    return 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(5))


def main(scratch: Path) -> None:
    data = scratch / "data"
    command("collect", TASK, "--out", scratch / "warm", "--episodes", 2)  # compiles the kernels
    cost = command("collect", TASK, "--out", data, "--episodes", EPISODES, "--workers", 1)
    collecting, bot = thinkaloud.open_dataset(data).steps / cost.seconds, bot_speed()

    with FlopCounterMode(display=False) as counter:
        counted = thinkaloud.train(data, scratch / "counted", updates=3, settings=QUIET)
    training = training_speed(data, scratch / "ours", 200, settings=QUIET)
    forced = training_speed(data, scratch / "forced", 60, settings=FORCED)
    papers_forced, papers_free = (
        training_speed(data, scratch / name, 1, settings={**kind, "frames": PAPER_FRAMES}, **PAPER)
        for name, kind in (("paper", FORCED), ("free", FREE))
    )
    share = fmean(PaperRecipe().forcing_at(each / 1000) for each in range(1000))
    papers = 1 / (share / papers_forced + (1 - share) / papers_free)
    steps = step_seconds("babyai-boss", TASK)
    step, papers_step = fmean(steps), fmean(step_seconds(scratch / "paper", TASK, 20))

    rows = [
        [what, f"{mine:,.{digits}f}", f"{theirs:,.{int(theirs < 100)}f}", peer, f"{ratio:.0f}x"]
        for what, digits, mine, theirs, peer, ratio in (
            ("collect, one worker, steps/s", 0, collecting, bot, "BabyAIBot", collecting / bot),
            ("train, frames/s", 0, training, papers, "--preset paper", training / papers),
            (
                "train, teacher-forced batches only",
                0,
                forced,
                papers_forced,
                "the same",
                forced / papers_forced,
            ),
            ("agent.step, ms", 2, 1e3 * step, 1e3 * papers_step, "the same", papers_step / step),
        )
    ]
    print(table(["BossLevel", "Ours", "Beside", "Which is", "Ratio"], rows))
    flops, peak = counter.get_total_flops() / counted.frames * training, peak_flops()
    print(f"Training: {flops / 1e9:.0f} GFLOP/s, {flops / peak:.0%} of the fp32 matrix peak")
    print(f"Median agent.step: {1e3 * median(steps):.2f} ms")
    print(f"thinkaloud --help: {min(command('--help').seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
