"""The exported `babyai-boss` beside the same agent in PyTorch: a step, and a new process's start.

    python benchmarks/exported.py [--baseline OTHER_CHECKOUT/src] [--rounds 3]

All times are processor time on one thread. The agents take turns, and each row is a median.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from timing import command, python

import thinkaloud

STEPS = """
import sys, time, gymnasium, minigrid, thinkaloud
agent, env = thinkaloud.load(sys.argv[1]), gymnasium.make("BabyAI-BossLevel-v0")
seconds = steps = solved = 0
for seed in range(-1, int(sys.argv[2])):
    agent.reset()
    (observation, _), over = env.reset(seed=10**9 + seed), False
    while not over:
        started = time.process_time()
        action = agent.step(observation).action
        if seed >= 0:  # the first episode loads the kernels
            seconds, steps = seconds + time.process_time() - started, steps + 1
        observation, reward, *endings, _ = env.step(action)
        over = any(endings)
    solved += seed >= 0 and reward > 0
print(1000 * seconds / steps, steps, solved)
"""
START = """
import sys, numpy, thinkaloud
seen = {"image": numpy.ones((7, 7, 3), "uint8"), "direction": 0, "mission": "go to a red ball"}
print(thinkaloud.load(sys.argv[1]).step(seen).action)
"""


def measure(source: Path, agent: str, episodes: int) -> list[float]:
    """A step's milliseconds, the steps, the episodes solved, and a start's seconds and memory."""
    settings = {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", STEPS, agent, str(episodes)]
    printed = subprocess.check_output(arguments, env=os.environ | settings, text=True)
    start = python("-c", START, agent, **settings)
    return [*map(float, printed.split()[-3:]), start.core_seconds, start.megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="the src folder of another version")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options, own = parser.parse_args(), Path(thinkaloud.__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        exporting = command("export", "babyai-boss", "--out", folder)
        agents = {"Baseline": (options.baseline, "babyai-boss")} if options.baseline else {}
        agents |= {"PyTorch": (own, "babyai-boss"), "Exported": (own, folder)}
        found = {name: [] for name in agents}
        for _ in range(options.rounds):
            for name, agent in agents.items():
                found[name].append(measure(*agent, options.episodes))
    print("| Agent | A step, mean | A new process to its first action | Steps | Solved |")
    print("|---|---|---|---|---|")
    for name, rounds in found.items():
        step, steps, solved, start, megabytes = map(median, zip(*rounds, strict=True))
        won = f"{solved:.0f} of {options.episodes}"
        print(
            f"| {name} | {step:.2f} ms | {start:.2f} s, {megabytes:.0f} MB | {steps:,.0f} | {won} |"
        )
    print(f"Exporting took {exporting.core_seconds:.0f} s.")


if __name__ == "__main__":
    main()
