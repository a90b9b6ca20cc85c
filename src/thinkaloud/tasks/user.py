"""Users' own environments."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from thinkaloud.core.errors import UserError
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.babyai import conventions
from thinkaloud.tasks.gym_spaces import spaces_from_env
from thinkaloud.tasks.judging import judge_gymnasium
from thinkaloud.tasks.user_code import (
    GlobalGenerators,
    blamed_on,
    find_callable,
    import_users_module,
    outline,
)

MOST_ENVS = 8  # a simulator may take a gigabyte, a window or a licence
# These are cheap to copy, and draw from no global generator.
_LIGHT = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text", conventions.ENTRY_POINT)
_KINDS_OF_TASK = (
    "babyai:LEVEL, karel:NAME, bubble-sort, addition, hanoi, mnist-elevator, a Gymnasium id such "
    "as CartPole-v1, or module:factory"
)


def make_task(spec: TaskSpec) -> Task:
    """A task from a Gymnasium id, `module:id` or `module:factory`. Options go to the maker."""
    maker = _find_maker(spec.name)
    factory = partial(gym.make, maker.id) if isinstance(maker, EnvSpec) else maker
    light = isinstance(maker, EnvSpec) and str(maker.entry_point).startswith(_LIGHT)

    def make_env() -> gym.Env:
        with blamed_on(spec.name), GlobalGenerators(0):
            env = factory(**spec.options)
        if not isinstance(env, gym.Env):
            raise UserError(f"{spec.name} returned {type(env).__name__}, not a gymnasium.Env.")
        return _Watched(env, spec.name, nullcontext if light else GlobalGenerators)

    with closing(make_env()) as env:
        spaces = spaces_from_env(env)
    return Task(
        spec,
        spaces,
        make_env,
        judge_gymnasium,
        most_envs=None if light else MOST_ENVS,
        wide_seeds=False,
        pass_or_fail=False,
    )


def definition(name: str) -> object:
    """What an id or `module:attribute` means here, to compare with another process."""
    module = name.rpartition(":")[0]
    return outline(_find_maker(name)), module and outline(import_users_module(module))


def _find_maker(name: str) -> EnvSpec | Callable[..., Any]:
    module, colon, attribute = name.rpartition(":")
    if colon:
        imported = import_users_module(module)
        if all(part.isidentifier() for part in attribute.split(".")):
            return find_callable(imported, attribute)
    conventions.register(name)
    try:
        return gym.spec(attribute)
    except gym.error.Error as error:
        raise UserError(f"Unknown task {name!r}. {error} A task is {_KINDS_OF_TASK}.") from error


class _Watched(gym.Wrapper):
    """Gives each episode global generators of its own, and names the environment when it fails."""

    def __init__(
        self, env: gym.Env, name: str, generators: Callable[[int], AbstractContextManager[Any]]
    ) -> None:
        super().__init__(env)
        self._name, self._generators_at, self._generators = name, generators, generators(0)

    def reset(self, *, seed: int | None = None, **options: Any) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._generators = self._generators_at(seed)
        with blamed_on(f"Resetting {self._name}"), self._generators:
            observation, info = self.env.reset(seed=seed, **options)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with blamed_on(f"A step of {self._name}"), self._generators:
            observation, reward, terminated, truncated, info = self.env.step(action)
            earned = np.asarray(reward, float).item()
        if not np.isfinite(earned):
            raise UserError(f"{self._name} gave the reward {earned}.")
        return observation, earned, terminated, truncated, info

    def close(self) -> None:
        with blamed_on(f"Closing {self._name}"), self._generators:
            self.env.close()
