"""Recording the user's own loop."""

import gc
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thinkaloud
from thinkaloud import Recorder, UserError, open_dataset
from thinkaloud.data import dataset as dataset_module
from thinkaloud.importing import recorder


class Counting(gym.Env):
    """Reuses its observation's array."""

    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.count = np.zeros(1, np.float32)
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, self.count[0] == 3, False, {"success": self.count[0] == 3}


def play(env, steps=3, seed=4):
    env.reset(seed=seed)
    for _ in range(steps):
        env.step(1)


def test_the_recorder_copies_steps_and_holds_a_thought_within_its_episode():
    with Recorder(Counting(), "data") as env:
        env.reset(seed=4)
        env.step(0)
        env.think("count on", stack="count > add")
        env.step(1)
        env.step(1)
        play(env, 1)
        env.reset()
    whole, cut_short = open_dataset("data")
    assert whole.observations["observation"].ravel().tolist() == [0, 1, 2, 3]
    assert whole.thoughts.tolist() == [None, "count on", "count on"]
    assert (whole.outcome, whole.truncated, whole.seed) == ("success", False, 4)
    assert (len(cut_short), cut_short.truncated, cut_short.thoughts) == (1, True, None)


def test_each_episode_is_on_disk_at_once_and_ends_in_a_full_shard(monkeypatch):
    monkeypatch.setattr(dataset_module, "SHARD_EPISODES", 4)
    manifests, write_manifest = [], recorder.write_manifest
    monkeypatch.setattr(
        recorder, "write_manifest", lambda *args: manifests.append(write_manifest(*args))
    )
    with Recorder(Counting(), "data") as env:
        for count in range(1, 12):
            play(env, seed=count)
            assert [each.seed for each in open_dataset("data")] == list(range(1, count + 1))
    assert [shard.episodes for shard in open_dataset("data").shards] == [1, 4, 4, 2]
    assert len(manifests) == 4
    assert len(list(Path("data").iterdir())) == 5


KILLED = """
import os, sys, gymnasium as gym, thinkaloud
env = thinkaloud.Recorder(gym.make("CartPole-v1", max_episode_steps=1), "data")
for seed in range(3):
    env.reset(seed=seed)
    env.step(0)
os.kill(os.getpid(), int(sys.argv[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_finished_episodes_survive_a_signal(name):
    number = int(signal.Signals[name])
    assert subprocess.run([sys.executable, "-c", KILLED, str(number)]).returncode == -number
    with next(Path("data").glob("journal*")).open("a") as journal:
        journal.write('{"file": "half a li')
    assert [each.seed for each in open_dataset("data")] == [0, 1, 2]


def full_disk(*args):
    raise OSError("No space left")


@pytest.mark.parametrize("name", ["write_shard", "atomic_write"], ids=["shard", "manifest"])
def test_a_failed_close_loses_nothing(monkeypatch, name):
    env = Recorder(Counting(), "data")
    for _ in range(3):
        play(env)
    monkeypatch.setattr(dataset_module, name, full_disk)
    with pytest.raises(UserError, match="No space left"):
        env.close()
    assert len(list(open_dataset("data"))) == 3


def test_an_episode_that_the_disk_refused_is_written_later(monkeypatch):
    with Recorder(Counting(), "data") as env:
        with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
            patch.setattr(recorder, "write_shard", full_disk)
            play(env, seed=1)
        play(env, seed=2)
    assert [each.seed for each in open_dataset("data")] == [1, 2]


def test_a_bad_episode_costs_no_other():
    with Recorder(Counting(), "data") as env:
        play(env, seed=1)
        play(env, seed=2)
        with pytest.raises(UserError, match="Unicode"):
            env.think("caf\udce9")
        with pytest.raises(UserError, match="seed can't be stored"):
            play(env, seed=2**70)
        play(env, seed=3)
    assert [each.seed for each in open_dataset("data")] == [1, 2, 3]


@pytest.mark.parametrize("steps", [1, 3], ids=["cut short", "finished"])
def test_a_thought_before_reset_is_for_the_episode_that_follows(steps):
    with Recorder(Counting(), "data") as env:
        for thought in ("first", "second"):
            env.think(thought)
            play(env, steps)
        env.reset()
        env.think("skip this level")
        play(env, steps)
    first, second, third = open_dataset("data")
    assert (set(first.thoughts), set(second.thoughts)) == ({"first"}, {"second"})
    assert third.thoughts is None


@pytest.mark.parametrize(
    ("task", "action", "outcome"),
    [("MiniGrid-Empty-5x5-v0", 0, "failure"), ("MountainCar-v0", 1, "success")],
)
def test_outcomes_are_those_of_collect(task, action, outcome):
    steps = 20  # MountainCar's reward is then -20, which is over its threshold
    Path(f"always{action}.py").write_text(f"def act(observation): return {action}")
    options = {"max_episode_steps": steps}
    thinkaloud.collect(
        task, "collected", teacher=f"always{action}:act", episodes=1, task_options=options
    )
    with Recorder(gym.make(task, **options), "recorded") as env:
        env.reset(seed=0)
        for _ in range(steps):
            env.step(action)
    assert [e.outcome for name in ("collected", "recorded") for e in open_dataset(name)] == [
        outcome
    ] * 2


def test_a_recorder_that_is_never_closed_loses_nothing():
    play(Recorder(Counting(), "data"))
    gc.collect()
    assert open_dataset("data").steps == 3


def test_a_bad_action_is_refused_and_the_recording_goes_on():
    with Recorder(Counting(), "data") as env:
        play(env, 1)
        with pytest.raises(UserError, match="Episode 0, step 1: action is out of range at 2"):
            env.step(2)
        with pytest.raises(UserError, match="Another process is writing"):
            Recorder(Counting(), "data")
        env.step(0)
    with pytest.raises(UserError, match="already exists"):
        Recorder(Counting(), "data")
    assert next(iter(open_dataset("data"))).actions.tolist() == [1, 0]


def test_a_bad_observation_ends_the_episode_and_keeps_the_steps_before_it():
    with Recorder(Counting(), "data") as env:
        play(env, 1)
        env.unwrapped.count[0] = np.nan
        with pytest.raises(UserError, match="Episode 0, step 1: observation holds NaN"):
            env.step(0)
        with pytest.raises(UserError, match="Call reset"):
            env.step(0)
    assert open_dataset("data").steps == 1


def test_only_an_unchanged_stock_environment_is_remembered():
    stock = gym.make("CartPole-v1")
    changed = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    for name, env in (("stock", stock), ("changed", changed)):
        with Recorder(env, name) as recording:
            play(recording)
    assert (open_dataset("stock").task.name, open_dataset("changed").task) == ("CartPole-v1", None)
