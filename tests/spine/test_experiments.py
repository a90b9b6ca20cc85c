import json
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import zarr

import thinkaloud
from thinkaloud.experiments.common import Experiment, Percentages
from thinkaloud.experiments.reproduce import EXPERIMENTS
from thinkaloud.rollout.loop import roll_out

ONLY_TABLES = "karel", "karel-gumbel", "from-tables", "without-labels", "any-size"


@pytest.fixture
def shrunk(monkeypatch):
    """What `scale` leaves large: networks, batches and the length of episodes."""

    def train(*folders, settings, updates, **options):
        if options.get("method") != "php" and "preset" not in options:
            settings = settings | {"width": 16, "glances": 1, "graph_rounds": 1, "frames": 64}
        return thinkaloud.train(*folders, settings=settings, updates=1, **options)

    for module in set(EXPERIMENTS.values()):
        monkeypatch.setattr(f"thinkaloud.experiments.{module}.train", train)
    # An untrained agent would wander for thousands of steps.
    monkeypatch.setattr("thinkaloud.evaluation.online.roll_out", partial(roll_out, step_limit=3))
    monkeypatch.setattr("thinkaloud.training.dagger.PATIENCE", 0)
    monkeypatch.setattr("thinkaloud.experiments.programs.KAREL", ["karel:square"])
    monkeypatch.setattr("thinkaloud.methods.procedures.synthesis.FITTED_STEPS", 10)
    monkeypatch.setattr("thinkaloud.methods.procedures.synthesis.STEPS_OF_EACH", 10)
    monkeypatch.setattr("thinkaloud.training.dagger.ROUND", 4)


@pytest.mark.parametrize("name", sorted(EXPERIMENTS.keys() - {"alfworld", "push-t", "subtasks"}))
def test_an_experiment_runs_and_keeps_its_results(name, tmp_path, shrunk):
    options = {"seeds": 1, "scale": 0.0001, "workers": 1}
    report = thinkaloud.reproduce(name, tmp_path, **options)
    assert "| ---" in report.text and " nan" not in report.text
    assert json.dumps(report.results)
    assert report.figures == [str(path) for path in tmp_path.glob(f"*/{name}.png")]
    assert bool(report.figures) == (name not in ONLY_TABLES)

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    assert thinkaloud.reproduce(name, tmp_path, **options) == report
    assert {path: path.stat().st_mtime_ns for path in written} == written


class Table(gym.Env):
    """Stands in for the simulator. Its best reward comes first, and is 1 for even seeds."""

    observation_space, action_space = gym.spaces.Box(0, 512, (5,)), gym.spaces.Box(0, 512, (2,))

    def __init__(self, obs_type):
        pixels = {"pixels": np.zeros((64, 64, 3), np.uint8), "agent_pos": np.ones(2)}
        self.seen = np.ones(5) if obs_type == "state" else pixels

    def reset(self, *, seed=None, options=None):
        self.rewards = [0.1, 0.5 if seed % 2 else 1.0]
        return self.seen, {}

    def step(self, action):
        return self.seen, self.rewards.pop(), not self.rewards, False, {}


def test_push_t_learns_from_a_replay_buffer_and_scores_the_best_reward(
    tmp_path, shrunk, monkeypatch
):
    buffer, random = tmp_path / "replay.zarr", np.random.default_rng(0)
    states = random.uniform(0, 6, (12, 5))
    corners = states[:, 2:4] + np.c_[np.cos(states[:, 4]), np.sin(states[:, 4])]
    steps = {"state": states, "keypoint": corners[:, None], "action": states[:, :2]}
    steps["img"] = random.integers(256, size=(12, 64, 64, 3)).astype(np.float32)
    for name, values in steps.items():
        zarr.create_array(buffer, name=f"data/{name}", data=values)
    zarr.create_array(buffer, name="meta/episode_ends", data=np.array([5, 12]))
    reproduce = partial(thinkaloud.reproduce, "push-t", tmp_path, scale=1e-4, workers=1)

    monkeypatch.setitem(sys.modules, "gym_pusht", None)
    for data, message in ((None, "--data"), (tmp_path, "isn't Push-T's"), (buffer, "--no-deps")):
        with pytest.raises(thinkaloud.UserError, match=message):
            reproduce(data=data)

    monkeypatch.setattr(
        "thinkaloud.experiments.robots.SIMULATOR", gym.envs.registration.EnvSpec("Table", Table)
    )
    results = reproduce(data=buffer).results
    assert [(run["score"], run["success"]) for (run,) in results.values()] == [(0.75, 0.5)] * 3
    stored = thinkaloud.open_dataset(tmp_path / "scale-0.0001/runs/keypoints-0-data")
    (seen,) = min(stored, key=len).observations.values()
    assert seen == pytest.approx(np.c_[states[:5, :2], corners[:5]], abs=1e-5)


def test_a_sweep_runs_only_what_is_missing(tmp_path):
    (tmp_path / "results").mkdir()
    experiment, ran = Experiment(tmp_path, None, 1.0, {"workers": 1}), []

    def job(condition, run, seed):
        ran.append(run.name)
        return {"seed": seed}

    experiment.sweep(job, ["A, b"], seeds=1)
    results = experiment.sweep(job, ["A, b", "c"], seeds=2)
    assert ran == ["a-b-0", "c-0", "a-b-1", "c-1"]
    assert results == {name: [{"seed": 0}, {"seed": 1}] for name in ("A, b", "c")}


@pytest.mark.parametrize(
    ("shares", "interval", "extent"),
    [
        ([1.0] * 5, "100", "100.0 (100.0 to 100.0)"),
        ([0.125], "12.5", "12.5"),
        ([0.9, 0.95, 1.0], "95.0 (83-100)", "95.0 (90.0 to 100.0)"),
    ],
)
def test_seeds_get_an_interval_only_where_they_differ(shares, interval, extent):
    assert (Percentages(shares).with_interval(), str(Percentages(shares))) == (interval, extent)
