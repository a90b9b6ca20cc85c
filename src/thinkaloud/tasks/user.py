"""Users' own environments."""

import importlib
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.gym_spaces import is_minigrid, reported_outcome, spaces_from_gymnasium
from thinkaloud.core.task import Ending, Task, TaskSpec
from thinkaloud.tasks.user_code import blamed_on, find_callable, import_users_module

_KINDS_OF_TASK = (
    "babyai:LEVEL, karel:NAME, bubble-sort, mnist-elevator, a Gymnasium id such as CartPole-v1, "
    "or module:factory"
)


def make_task(spec: TaskSpec) -> Task:
    """A task from a Gymnasium id, `module:id` or `module:factory`. Options go to the maker."""
    factory = _find_factory(spec.name)

    def make_env() -> gym.Env:
        with blamed_on(spec.name):
            env = factory(**spec.options)
        if not isinstance(env, gym.Env):
            raise UserError(f"{spec.name} returned {type(env).__name__}, not a gymnasium.Env.")
        return _Watched(env, spec.name)

    with closing(make_env()) as env:
        spaces = spaces_from_gymnasium(env.observation_space, env.action_space)
    return Task(spec, spaces, make_env, _judge, pass_or_fail=False)


def _find_factory(name: str) -> Callable[..., Any]:
    module, colon, attribute = name.rpartition(":")
    if colon:
        imported = import_users_module(module)
        if all(part.isidentifier() for part in attribute.split(".")):
            return find_callable(imported, attribute)
    elif name.startswith("MiniGrid-"):
        importlib.import_module("minigrid")  # which registers its levels
    try:
        gym.spec(attribute)
    except gym.error.Error as error:
        raise UserError(f"Unknown task {name!r}. {error} A task is {_KINDS_OF_TASK}.") from error
    return partial(gym.make, attribute)


class _Watched(gym.Wrapper):
    """Adds up the reward, and names the environment when it fails."""

    def __init__(self, env: gym.Env, name: str) -> None:
        super().__init__(env)
        self._name = name
        self.total_reward = 0.0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self.total_reward = 0.0
        with blamed_on(f"Resetting {self._name}"):
            observation, info = self.env.reset(**options)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with blamed_on(f"A step of {self._name}"):
            observation, reward, terminated, truncated, info = self.env.step(action)
            earned = np.asarray(reward, float).item()
        if not np.isfinite(earned):
            raise UserError(f"{self._name} gave the reward {earned}.")
        self.total_reward += earned
        return observation, earned, terminated, truncated, info


def _judge(ending: Ending) -> Outcome:
    env = ending.env
    if (reported := reported_outcome(ending.info)) is not Outcome.UNKNOWN:
        return reported
    if is_minigrid(env.observation_space):
        return Outcome.SUCCESS if ending.terminated and ending.reward > 0 else Outcome.FAILURE
    # The threshold is meant for the mean, so an episode below it may be a fine demonstration.
    threshold = env.spec.reward_threshold if env.spec else None
    if threshold is not None and env.get_wrapper_attr("total_reward") >= threshold:
        return Outcome.SUCCESS
    return Outcome.UNKNOWN
