"""`from_arrays`."""

import gymnasium as gym
import numpy as np
import pytest

from thinkaloud import UserError, from_arrays
from thinkaloud.core.spaces import Kind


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
