"""The exported `babyai-boss` beside the same agent in PyTorch: a step, and a new process's start.

    python benchmarks/exported.py [--baseline OTHER_CHECKOUT/src] [--rounds 3]

All times are processor time on one thread. The agents take turns, and each row is a median.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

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


def run(script: str, source: Path, *arguments: object) -> tuple[list[str], float]:
    """The words of its last line, and its seconds."""
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | threads | {"PYTHONPATH": str(source)},
        text=True,
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return printed.splitlines()[-1].split(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="the src folder of another version")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options, own = parser.parse_args(), Path(thinkaloud.__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        thinkaloud.export("babyai-boss", folder)
        agents = {"Baseline": (options.baseline, "babyai-boss")} if options.baseline else {}
        agents |= {"PyTorch": (own, "babyai-boss"), "Exported": (own, folder)}
        found = {name: [] for name in agents}
        for _ in range(options.rounds):
            for name, agent in agents.items():
                stepped, _ = run(STEPS, *agent, options.episodes)
                found[name].append([*map(float, stepped), run(START, *agent)[1]])
    print("| Agent | A step, mean | A new process to its first action | Steps | Solved |")
    print("|---|---|---|---|---|")
    for name, rounds in found.items():
        step, steps, solved, start = map(median, zip(*rounds, strict=True))
        won = f"{solved:.0f} of {options.episodes}"
        print(f"| {name} | {step:.2f} ms | {start:.2f} s | {steps:,.0f} | {won} |")


if __name__ == "__main__":
    main()
