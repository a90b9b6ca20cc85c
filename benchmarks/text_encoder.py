"""Whether a pretrained text encoder helps: python benchmarks/text_encoder.py ALFWORLD_FOLDER

An episode is one step. The agent reads a goal that a person wrote for ALFRED, such as "Put a washed
bowl away", and answers with the kind of object, or with a command such as "clean bowl for cabinet".
It is tested on all the goals of ALFWorld's unseen games.
"""

import sys
import tempfile
import time
from pathlib import Path
from random import Random

import torch

import thinkaloud
from thinkaloud.evaluation.intervals import wilson_interval
from thinkaloud.nets.pretrained_text import frozen_text
from thinkaloud.tasks.alfworld.games import Errand, find_games, read_annotations, read_game

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
GOALS, UPDATES = 500, 100


def answer(goal: Errand, kind: str) -> str:
    if kind == "category":
        return goal.target
    verb = goal.treatment or ("pair" if goal.number == 2 else "take")
    return f"{verb} {goal.target} for {goal.receptacle or goal.lamp}"


def examples(games: list[Path]) -> list[tuple[str, Errand]]:
    return [(text, read_game(game).goal) for game in games for text in read_annotations(game).goals]


def measure(folder: Path, taught: list, tested: list, kind: str, encoder: str) -> str:
    episodes = [{"observations": [text], "actions": [answer(goal, kind)]} for text, goal in taught]
    thinkaloud.from_arrays(episodes, folder / "data", kinds={"action": kind})
    settings, started = {"text_encoder": encoder, "validation_episodes": 0}, time.process_time()
    thinkaloud.train(
        folder / "data",
        folder / "run",
        method="bc",
        preset="default",
        updates=UPDATES,
        settings=settings,
    )
    training = time.process_time() - started
    frozen_text.cache_clear()  # as in a new process
    agent, right, started = thinkaloud.load(folder / "run"), 0, time.process_time()
    for text, goal in tested:
        agent.reset()
        right += agent.step(text).action == answer(goal, kind)
    step = (time.process_time() - started) / len(tested)
    frozen_text.cache_clear()
    low, high = wilson_interval(right, len(tested))
    return (
        f"{right / len(tested):.1%} of {len(tested)} ({low:.1%} to {high:.1%}), "
        f"{training:.0f} s to train, {1000 * step:.0f} ms a step"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    random, download = Random(0), Path(sys.argv[1])
    games = random.sample(find_games(download, "train"), GOALS)
    taught = [random.choice(examples([game])) for game in games]
    tested = examples(find_games(download, "valid_unseen"))
    for kind in ("category", "text"):
        for encoder in ("", MODEL):
            with tempfile.TemporaryDirectory() as scratch:
                found = measure(Path(scratch), taught, tested, kind, encoder)
            print(f"Action as {kind}, {encoder or 'its own words'}: {found}", flush=True)
