import json
from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest

import thinkaloud
from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium


@pytest.fixture(autouse=True)
def nothing_stays_registered():
    yield
    REGISTERED.clear()


@pytest.fixture(scope="session")
def tiny():
    """Settings for a model that trains in a moment."""
    return {"width": 32, "glances": 1, "graph_rounds": 1, "frames": 128, "validation_episodes": 0}


@pytest.fixture(scope="session")
def maze_data(tmp_path_factory):
    path = tmp_path_factory.mktemp("maze") / "data"
    thinkaloud.collect("babyai:MiniBossLevel", path, episodes=60, noise=0.03, workers=1)
    return path


@pytest.fixture(scope="session")
def maze_run(maze_data, tiny):
    path = maze_data.with_name("run")
    thinkaloud.train(maze_data, path, updates=3, settings=tiny)
    return path


class Corridor(gym.Env):
    """Walk to the far end. It reuses its observation array, as real environments do."""

    observation_space = gym.spaces.Box(0, 100, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.state = np.array([0, 1 + seed % 7], np.float32)
        return self.state, {}

    def step(self, action):
        self.state[0] += action
        arrived = bool(self.state[0] == self.state[1])
        return self.state, float(arrived), arrived, False, {}


class Walker(Policy):
    def __init__(self, word="walk"):
        self.word = word

    def start(self, seed):
        return {}

    def think(self, states, observations, previous_actions):
        for state, observation in zip(states, observations, strict=True):
            state["thought"] = f"{self.word} from {observation[0]:.0f}"
        return [Reasoning(state["thought"], origin=Origin.TEACHER) for state in states]

    def steer(self, state, thought):
        state["thought"] = thought

    def act(self, states):
        return [Choice(int("wait" not in state["thought"])) for state in states]


@pytest.fixture
def walker():
    return Walker


@pytest.fixture
def corridor():
    return Task(
        TaskSpec("corridor"),
        spaces_from_gymnasium(Corridor.observation_space, Corridor.action_space),
        Corridor,
        judge=lambda ending: Outcome.SUCCESS if ending.terminated else Outcome.FAILURE,
    )


@pytest.fixture(autouse=True)
def no_language_model(request, monkeypatch):
    """As without the extra, since the model is large. A test asks for it with `language_model`."""

    def missing():
        raise thinkaloud.UserError("This needs the pretrained extra.")

    if "language_model" not in request.fixturenames:
        monkeypatch.setattr("thinkaloud.runs.finding.entailment_model", missing)


@pytest.fixture
def same_steps():
    """Checks that two agents took the same steps, with their numbers to 1e-4."""

    def check(first, second):
        for one, other in zip(first, second, strict=True):
            for name, value in asdict(one).items():
                is_numeric = isinstance(value, np.ndarray | float)
                expected = pytest.approx(value, abs=1e-4) if is_numeric else value
                assert getattr(other, name) == expected, name

    return check


@pytest.fixture
def exports_alike(tmp_path, same_steps):
    """Checks a run's export on an episode, and on any (observation, options) after a reset."""

    def check(run, observations, *others):
        thinkaloud.export(run, tmp_path / "exported")
        agents = thinkaloud.load(run), thinkaloud.load(tmp_path / "exported")
        same_steps(*([agent.step(each) for each in observations] for agent in agents))
        for agent in agents:
            agent.reset(1)
        same_steps(*([agent.step(x, **options) for x, options in others] for agent in agents))
        return json.loads((tmp_path / "exported/agent.json").read_bytes())

    return check
