"""Meta-World's task and experiment, with a stand-in for the simulator."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import thinkaloud
from thinkaloud.experiments import subtasks
from thinkaloud.tasks.metaworld.teacher import SUBTASKS, Operator


class Simulator:
    """A hand that takes the object along once it touches it."""

    hand_init_pos = (0.0, 0.0, 0.2)

    def __init__(self, seed): ...
    def close(self): ...

    def reset(self):
        self.state, self.steps = np.zeros(39), 0
        self.state[:3], self.state[5] = self.hand_init_pos, self.np_random.uniform(0.15, 0.2)
        return self.state, {}

    def step(self, action):
        holding = np.linalg.norm(self.state[:3] - self.state[4:7]) < 0.04
        self.state[:3] += 0.01 * action[:3]
        self.state[4] += 0.01 * action[0] * holding
        self.steps += 1
        return self.state, 0.0, False, self.steps == 150, {"success": self.state[4] > 0.08}


class Expert:
    @staticmethod
    def _parse_obs(observation):
        return observation[:3], observation[4:7]

    @staticmethod
    def _desired_pos(parsed):
        hand, handle = parsed
        if np.linalg.norm(hand[:2] - handle[:2]) > 0.035:
            return handle + np.array([0, 0, 0.2])
        if hand[2] > 0.02:
            return handle
        return handle + np.array([0.03, 0, 0])

    def get_action(self, observation):
        return [*25 * (self._desired_pos(self._parse_obs(observation)) - observation[:3]), 1]


@pytest.fixture
def stand_in(monkeypatch):
    module = SimpleNamespace(
        ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE={"door-open-v3-goal-observable": Simulator},
        ENV_POLICY_MAP={"door-open-v3": Expert},
    )
    for name in ("env_dict", "policies"):
        monkeypatch.setitem(sys.modules, f"metaworld.{name}", module)


def test_the_teacher_names_the_branch_that_its_expert_takes():
    operator, observation = Operator(Expert, SUBTASKS["door-open"]), np.zeros(39)
    for hand, branch in (((0.1, 0, 0.2), 0), ((0, 0, 0.2), 1), ((0, 0, 0), 2)):
        observation[:3] = hand
        assert operator.advice(observation)[0] == branch
    with pytest.raises(thinkaloud.UserError, match="other experts"):
        Operator(Expert, SUBTASKS["assembly"])


def test_the_experiment_runs(stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(subtasks, "TASKS", {"door-open": "pull the door"})
    monkeypatch.setattr(subtasks, "DEMONSTRATIONS", 6)
    monkeypatch.setattr(subtasks, "_SETTINGS", {"width": 16, "frames": 64, "validations": 0})
    report = thinkaloud.reproduce("subtasks", tmp_path, seeds=1, scale=0.001, workers=1)
    demonstrations = list(thinkaloud.open_dataset(tmp_path / "scale-0.001/data/door-open"))
    assert {each.outcome for each in demonstrations} == {"success"}
    assert len({len(each) for each in demonstrations}) > 3
    (labelling,), (acting,) = (each["door-open"] for each in report.results.values())
    assert labelling["f1"] > 0.8 and acting.keys() == subtasks.ACTING.keys()


def test_a_missing_simulator_is_named_with_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "metaworld.env_dict", None)
    with pytest.raises(thinkaloud.UserError, match=r"thinkaloud\[metaworld\]"):
        thinkaloud.reproduce("subtasks", tmp_path)
