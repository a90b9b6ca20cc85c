"""Recording users' experts in users' environments."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import thinkaloud
from thinkaloud import Origin, Outcome, UserError, open_dataset
from thinkaloud.cli import main
from thinkaloud.tasks import choose_task

MODULE = '''
import os, random
import gymnasium as gym
import numpy as np

resets = []

class Walk(gym.Env):
    """Reuses its observation's array, as fast environments do."""
    observation_space = gym.spaces.Box(-99, 99, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, steps=3):
        self.steps, self.place = steps, np.zeros(1, np.float32)

    def reset(self, seed=None, options=None):
        if os.environ.get("STOP_AT") == str(seed):
            raise KeyboardInterrupt
        resets.append(seed)
        self.left, self.place[0] = self.steps, seed % 7
        return self.place, {}

    def step(self, action):
        self.place += action
        self.left -= 1
        return self.place, 1.0, not self.left, False, {"is_success": self.place[0] > 4}

def forward(observation):
    observation[0] = -50
    return 1.0, "onward"

def silent(observation):
    return np.ones(1)

def moody(observation):
    return [np.random.uniform(-1, 1)], f"mood {random.random()}"

class Counter:
    count = 0
    def __call__(self, observation):
        self.count += 1
        return {"action": 0.0, "thought": f"step {self.count}", "stack": "walk > rest"}

def too_far(observation):
    return 1.5, "leap"

def lost(observation):
    return float("nan")

def broken(observation):
    return 1 / 0
'''


@pytest.fixture(autouse=True)
def module(in_scratch_folder, monkeypatch):
    Path("walking.py").write_text(MODULE)
    monkeypatch.setattr("thinkaloud.tasks.collection.EPISODES_PER_JOB", 4)


def collect(teacher="forward", out="data", **options):
    options = {"episodes": 10, "workers": 1, **options}
    thinkaloud.collect("walking:Walk", out, teacher=f"walking:{teacher}", **options)
    return open_dataset(out)


def test_each_step_is_copied_and_the_outcome_comes_from_info():
    episodes = list(collect())
    assert episodes[2].observations["observation"].ravel().tolist() == [2, 3, 4, 5]
    assert episodes[2].thoughts.tolist() == ["onward"] * 3
    assert [each.outcome for each in episodes[1:3]] == [Outcome.FAILURE, Outcome.SUCCESS]


def test_the_command_takes_options_for_the_task_and_keeps_some_labels(capsys):
    command = "collect walking.py:Walk --teacher walking:forward --episodes 3 --labelled 2"
    main([*command.split(), "--task-options", "steps=1", "--out", "data", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["episodes"], result["steps"], result["labelled_steps"]) == (3, 3, 2)


def test_a_class_starts_afresh_in_each_episode():
    for episode in collect("Counter"):
        assert episode.thoughts.tolist() == ["step 1", "step 2", "step 3"]
        assert episode.stacks[0] == "walk > rest"


def test_random_actions_are_marked_even_without_thoughts():
    episodes = list(collect("silent", noise=0.5))
    random = np.concatenate([each.actions.ravel() != 1 for each in episodes])
    assert 0 < random.sum() < len(random)
    assert (np.concatenate([each.origins for each in episodes]) == random * Origin.NOISE).all()


def test_the_data_depends_on_the_seed_and_not_on_the_workers():
    one, two = (collect("moody", f"by{count}", workers=count) for count in (1, 2))
    assert len(one.shards) == 3
    assert one.shards == two.shards  # their checksums included
    assert collect("moody", "other", seed=1).shards != one.shards


def interrupt(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("STOP_AT", "9")
        collect("moody")
    assert not Path("data").exists()
    sys.modules["walking"].resets.clear()


def test_an_interrupted_collection_goes_on_where_it_stopped(monkeypatch):
    interrupt(monkeypatch)
    resumed = collect("moody")
    assert sys.modules["walking"].resets == [8, 9]
    assert resumed.shards == collect("moody", "unbroken").shards
    assert list(Path().rglob(".*")) == []


def test_it_starts_again_if_the_expert_was_edited(monkeypatch):
    interrupt(monkeypatch)
    Path("walking.py").write_text(MODULE.replace("mood ", "temper "))
    del sys.modules["walking"]
    assert all(episode.thoughts[0].startswith("temper") for episode in collect("moody"))


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ("too_far", "step 0 of the episode with seed 0: action.0. is out of range at 1.5"),
        ("lost", "NaN"),
        ("broken", r"walking.py, line \d+\): ZeroDivisionError"),
        ("absent", "no function or class 'absent'"),
    ],
)
def test_a_faulty_expert_gives_one_message_and_no_data(teacher, message):
    with pytest.raises(UserError, match=message):
        collect(teacher)
    assert list(Path().glob("*data*")) == []


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("Cartpol-v1", "Unknown task.*CartPole.*babyai:LEVEL, karel:NAME"),
        ("no_such_module:make", "No module named 'no_such_module'"),
        ("builtins:dict", "returned dict, not a gymnasium.Env"),
        ("CartPole-v1", "has no teacher"),
    ],
)
def test_a_wrong_task_is_explained(task, message):
    with pytest.raises(UserError, match=message):
        thinkaloud.collect(task, "data")


def test_a_stored_task_is_imported_only_when_the_user_names_it():
    dataset = collect()
    del sys.modules["walking"]
    thinkaloud.export("data", "steps.csv")
    thinkaloud.import_data("steps.csv", "again")
    thinkaloud.inspect("again")
    assert choose_task(None, dataset.task) is None
    assert "walking" not in sys.modules
    assert choose_task("walking:Walk", dataset.task).spaces == dataset.spaces
