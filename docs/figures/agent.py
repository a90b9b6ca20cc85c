"""Draws agent.gif: the shipped agent is read, then steered, then stopped by its guard.

python docs/figures/agent.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import minigrid  # noqa: F401  (it registers the levels)
import numpy as np

import thinkaloud
from thinkaloud.core.episode import TaskSpec

LEVEL, SEED = "MiniBossLevel", 144
GIVEN, GIVEN_AT = "open the green door", range(3, 7)

env, agent = gym.make(f"BabyAI-{LEVEL}-v0"), thinkaloud.load("babyai-boss", guard="no-red")
observations, steps, given = [env.reset(seed=SEED)[0]], [], []
while True:
    given.append(GIVEN if len(steps) in GIVEN_AT else None)
    step = agent.step(observations[-1], thought=given[-1])
    if step.halted:
        break
    steps.append(step)
    observation, _, terminated, truncated, _ = env.step(step.action)
    observations.append(observation)
    if terminated or truncated:
        raise SystemExit("The guard didn't stop this agent. Choose another seed.")

episode = thinkaloud.Episode(
    agent.spaces.encode(observations),
    agent.spaces.action.encode([each.action for each in steps]),
    thoughts=np.array([each.understood for each in steps], object),
    notes={
        "given": np.array(given, object),
        "probabilities": np.array([each.probabilities for each in steps]),
    },
    outcome=thinkaloud.Outcome.HALTED,
    halt_reason=step.reason,
    halted_reasoning=step.understood,
    seed=SEED,
)
with TemporaryDirectory() as scratch:
    data = Path(scratch, "data")
    thinkaloud.write_dataset(data, [episode], agent.spaces, TaskSpec(f"babyai:{LEVEL}"))
    print(thinkaloud.view(data, gif=Path(__file__).with_suffix(".gif")))
