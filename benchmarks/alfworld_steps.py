"""Processor time of an agent's step in ALFWorld, on one thread: RUN [WORDING].

Needs the download in ALFWORLD_DATA.
"""

import sys
import time
from statistics import fmean, median

import torch

import thinkaloud
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import make_task

torch.set_num_threads(1)
run, wording, *_ = *sys.argv[1:], "put"
agent = thinkaloud.load(run)
env = make_task(TaskSpec("alfworld", {"games": "seen", "wording": wording})).make_quick_env()
agent.step(env.reset(seed=episode_seeds(Split.VALIDATION, 0, 1)[0])[0])  # loads compiled code

times = []
for seed in episode_seeds(Split.TEST, 0, 10):
    agent.reset(seed)
    observation, won, truncated = env.reset(seed=seed)[0], False, False
    while not (won or truncated):
        started = time.process_time()
        command = agent.step(observation).action
        times.append(1e3 * (time.process_time() - started))
        observation, _, won, truncated, _ = env.step(command)
print(f"{len(times)} steps: {fmean(times):.1f} ms on average, with a median of {median(times):.1f}")
