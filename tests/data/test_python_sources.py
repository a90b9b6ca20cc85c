"""`from_arrays` and the `Recorder`."""

import gc

import gymnasium as gym
import numpy as np
import pytest

from thinkaloud import Recorder, UserError, from_arrays, open_dataset
from thinkaloud.core.spaces import Kind
from thinkaloud.data import dataset as dataset_module
from thinkaloud.data import recorder


@pytest.mark.parametrize("observations", [2, 3], ids=["T", "T + 1"])
def test_arrays_keep_every_observation_and_action(observations):
    seen = np.arange(observations * 2, dtype=np.float32).reshape(-1, 2) / 3
    episode = {"observations": seen, "actions": [1, 0], "thoughts": ["go", None], "seed": 5}
    dataset = from_arrays([episode], "data")
    (stored,) = dataset
    assert stored.observations["observation"].tobytes() == seen.tobytes()
    assert (stored.actions.tolist(), stored.thoughts.tolist()) == ([1, 0], ["go", None])
    assert (stored.seed, dataset.spaces.observation[0].path) == (5, ())


def test_a_list_of_dicts_is_a_dict_of_arrays(contents):
    steps = [
        {"arm": {"angle": np.float64(a)}, "time": a, "map": np.eye(2, dtype=int)} for a in (1, 2)
    ]
    arrays = {
        "arm": {"angle": np.array([1.0, 2])},
        "time": [1, 2],
        "map": [np.eye(2, dtype=int)] * 2,
    }
    first, second = (
        from_arrays([{"observations": seen, "actions": [(0, 1), (1, 0)]}], f"data{at}")
        for at, seen in enumerate((steps, arrays))
    )
    assert contents(first) == contents(second)
    assert [field.kind for field in first.spaces.observation] == ["number", "number", "grid"]
    assert (first.spaces.action.kind, first.spaces.action.shape) == (Kind.CATEGORY, (2,))
    assert first.spaces.action.decode(next(iter(first)).actions[0]).tolist() == [0, 1]
    (stored,) = first
    for name, values in first.spaces.encode(steps).items():
        assert np.array_equal(values, stored.observations[name])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": np.zeros((4, 3))}, "episode 1: it has 2 actions and 4 rows"),
        ({"thoughts": ["a"]}, "episode 1: it has 2 actions and 1 rows of thought"),
        ({"actions": [[0.0], [np.nan]]}, "episode 1, step 1, column action: .nan. isn't a finite"),
        ({"actions": [[0.0], [2.5]]}, "episode 1, step 1, column action: .*out of range at 2.5"),
        ({"observations": np.zeros((2, 4))}, "episode 1, step 0, column observation"),
        ({"thought": ["a", "b"]}, "Did you mean thoughts"),
    ],
)
def test_bad_arrays_are_placed(changes, message):
    good = {"observations": np.zeros((2, 3)), "actions": np.zeros((2, 1))}
    with pytest.raises(UserError, match=message):
        from_arrays([good, good | changes], "data", env=gym.make("Pendulum-v1"))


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


def play(env, steps=3):
    env.reset(seed=4)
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


@pytest.mark.parametrize(
    "limit", [(dataset_module, "SHARD_EPISODES", 1), (recorder, "SAVE_EVERY", -1)]
)
def test_what_is_recorded_is_on_disk_before_the_end(monkeypatch, limit):
    monkeypatch.setattr(*limit)
    with Recorder(Counting(), "data") as env:
        for count in (1, 2):
            play(env)
            assert len(list(open_dataset("data"))) == count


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
