"""Users' environments: their seeds, their copies, and the processes that run them."""

import importlib
import logging
import os
import random
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thinkaloud
from thinkaloud import UserError, open_dataset
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.task import TaskSpec
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task
from thinkaloud.viewer.session import Session

MODULE = """
import os, random
import gymnasium as gym
import numpy as np

WORD = "old"

class Dice(gym.Env):
    observation_space = gym.spaces.Box(-9, 9, (2,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.bias = np.random.normal()

    def reset(self, seed=None, options=None):
        self.left = np.random.RandomState(seed).randint(1, 4)
        return self.roll(), {}

    def roll(self):
        return np.float32([np.random.normal(), random.random()])

    def step(self, action):
        self.left -= 1
        return self.roll(), self.bias + np.random.rand() + random.random(), not self.left, False, {}

def expert(observation):
    return 0, f"{WORD} {os.getpid()}"
"""


@pytest.fixture(autouse=True)
def dice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr("thinkaloud.tasks.collection.EPISODES_PER_JOB", 4)
    monkeypatch.setattr("thinkaloud.evaluation.evaluator.SEEDS_PER_JOB", 4)
    Path("dice.py").write_text(MODULE)
    yield importlib.import_module("dice")
    del sys.modules["dice"]
    gym.registry.pop("Dice-v0", None)


def collect(out, task="dice:Dice", workers=2):
    """The expert's words, and whether it ran in this process."""
    thinkaloud.collect(task, out, teacher="dice:expert", episodes=8, seed=12345, workers=workers)
    thoughts = map(str.split, open_dataset(out).distinct_texts("thoughts"))
    return {(word, int(process) == os.getpid()) for word, process in thoughts}


def draws():
    return random.random(), np.random.normal(size=3).tolist()  # noqa: NPY002


def seed_globals(seed):
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    draws()  # which leaves a spare normal draw waiting


def test_evaluation_repeats_with_global_generators_and_a_registered_id(dice, tiny):
    gym.register("Dice-v0", dice.Dice)
    assert collect("data", "Dice-v0") == {("old", True)}
    thinkaloud.train("data", "run", method="bc", updates=1, settings=tiny)
    seed_globals(1)
    expected = draws()
    seed_globals(1)
    one, two = (thinkaloud.evaluate("run", episodes=8, workers=count) for count in (1, 2))
    assert draws() == expected
    assert one == two == thinkaloud.evaluate("run", episodes=8, workers=1)


def test_an_episode_depends_on_its_seed_alone(walker):
    task, seeds = make_task(TaskSpec("dice:Dice")), episode_seeds(Split.TEST, 0, 5)
    alone, together = (
        list(roll_out(task, walker(), seeds, batch_size=batch_size)) for batch_size in (1, 5)
    )
    assert [each.total_reward for each in alone] == [each.total_reward for each in together]
    assert len({each.total_reward for each in alone}) == 5
    session = Session(task, Agent(walker(), task.spaces), 0, episode=3)
    assert list(session.readings().values()) == pytest.approx(
        alone[3].observations["observation"][0], abs=1e-3
    )


def test_few_copies_are_open_at_once(dice, walker, monkeypatch):
    task, made = make_task(TaskSpec("dice:Dice")), []
    monkeypatch.setattr(
        dice.Dice, "bias", property(lambda env: 0, lambda env, _: made.append(env)), raising=False
    )
    assert len(list(roll_out(task, walker(), range(50), batch_size=256))) == 50
    assert len(made) == 8


def test_workers_never_run_another_teacher_than_the_callers(dice, caplog):
    assert collect("first") == {("old", False)}
    Path("dice.py").write_text(MODULE.replace('"old"', '"newer"'))
    importlib.reload(dice)
    assert collect("reloaded") == {("newer", False)}
    dice.WORD = "changed"
    with caplog.at_level(logging.INFO, "thinkaloud"):
        assert collect("changed") == {("changed", True)}
    assert "Using one process" in caplog.text


def test_a_babyai_version_is_never_changed():
    assert make_task(TaskSpec("babyai:Unlock")).spec.name == "BabyAI-Unlock-v1"
    assert make_task(TaskSpec("babyai-unlock-V1")).spec.name == "BabyAI-Unlock-v1"
    with pytest.raises(UserError, match=r"no BabyAI-Unlock-v0\. It has BabyAI-Unlock-v1"):
        make_task(TaskSpec("BabyAI-Unlock-v0"))


def test_an_agent_is_guarded_where_its_environment_is_unknown(dice):
    gym.register("Dice-v0", dice.Dice, disable_env_checker=True)
    collect("data", "Dice-v0", workers=1)
    thinkaloud.train("data", "run", updates=1, settings={"width": 16, "validation_episodes": 0})
    del gym.registry["Dice-v0"]
    assert thinkaloud.load("run", guard=lambda thought: True).step(np.zeros(2)).halted
    with pytest.raises(UserError, match="only php has a program"):
        thinkaloud.program("run")
