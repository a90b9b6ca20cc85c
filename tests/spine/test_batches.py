"""An agent in vector environments, copied, and in another process."""

import copy
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest

import thinkaloud
from thinkaloud import UserError
from thinkaloud.rollout.batches import split_batch

LEVEL = "BabyAI-GoToObjS4-v0"


class Cue(gym.Env):
    """Shows a bit once. Repeating it earns 1 at each of 2 to 4 steps."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.left = self.np_random.integers([0, 2], [2, 5]).tolist()
        return np.float32([2 * self.bit - 1]), {}

    def step(self, action):
        self.left -= 1
        return np.float32([0]), float(action == self.bit) - 1, not self.left, False, {}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cue")
    episodes = [
        {"observations": np.float32([[2 * bit - 1], [0], [0], [0]]), "actions": np.full(4, bit)}
        for bit in [0, 1] * 8
    ]
    thinkaloud.from_arrays(episodes, folder / "data")
    settings = {"width": 16, "frames": 32, "learning_rate": 0.01, "validation_episodes": 0}
    thinkaloud.train(folder / "data", folder / "run", method="bc", updates=40, settings=settings)
    return folder / "run"


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_each_episode_of_a_vector_environment_has_its_own_memory(mode, run):
    agent, envs = thinkaloud.load(run), gym.vector.SyncVectorEnv([Cue] * 3, autoreset_mode=mode)
    observations, state, starts, ended = envs.reset(seed=0)[0], None, None, np.zeros(3, bool)
    for _ in range(20):
        actions, state = agent.predict(observations, state, starts)
        observations, rewards, over, _, _ = envs.step(actions)
        assert not rewards.any()
        starts, ended = ended if mode is mode.NEXT_STEP else over, over
        if mode is mode.DISABLED and over.any():
            observations = envs.reset(options={"reset_mask": over.copy()})[0]
    assert state.next_seed > 12


def test_stable_baselines_evaluates_it(run):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    assert evaluate_policy(thinkaloud.load(run), make_vec_env(Cue, 3, seed=0), 12) == (0, 0)


def test_a_batch_acts_as_single_agents_do():
    agent, envs = thinkaloud.load("babyai-boss"), gym.make_vec(LEVEL, 3)
    singles = [copy.copy(agent) for _ in range(3)]
    for seed, each in enumerate(singles):
        each.reset(seed)
    observations, state = envs.reset(seed=0)[0], None
    for _ in range(2):
        actions, state = agent.predict(observations, state)
        steps = list(map(thinkaloud.Agent.step, singles, split_batch(observations), strict=True))
        assert [(x.thought, x.action) for x in steps] == [
            (step.thought, action) for step, action in zip(state.steps, actions, strict=True)
        ]
        observations = envs.step(actions)[0]


def test_a_halted_environment_idles_and_the_others_go_on(run):
    agent = thinkaloud.load(run, guard=lambda action: action == 1 and "no ones")
    with pytest.raises(UserError, match=r"environment 1 was halted \(no ones\).*idle_action"):
        agent.predict([[-1], [1]])
    agent.idle_action = 7
    actions, state = agent.predict([[-1], [1]])
    assert actions.tolist() == [0, 7] and [step.halted for step in state.steps] == [False, True]
    assert agent.predict([[0], [-1]], state)[0].tolist() == [0, 7]
    assert agent.predict([[0], [-1]], state, [False, True])[0].tolist() == [0, 0]
    for wrong in (([[0]], state), ([[0], [0]], state, [True]), ("text",), ([],)):
        with pytest.raises(UserError, match="environment"):
            agent.predict(*wrong)


def test_a_copy_and_a_worker_go_on_from_the_same_step(run, tmp_path):
    agent = thinkaloud.load(shutil.copytree(run, tmp_path / "run"), guard="unfamiliar")
    shutil.rmtree(tmp_path / "run")
    agent.step([1])
    twin = copy.deepcopy(agent)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert worker.submit(methodcaller("step", [0]), agent).result().action == 1
    agent.reset()
    assert [each.step(seen).action for each, seen in ((agent, [-1]), (twin, [0]))] == [0, 1]
