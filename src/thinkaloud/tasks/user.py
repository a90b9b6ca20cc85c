"""Users' own environments and experts."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.gym_spaces import is_minigrid, reported_outcome, spaces_from_gymnasium
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.task import Ending, Task, TaskSpec

_KINDS_OF_TASK = (
    "babyai:LEVEL, karel:NAME, bubble-sort, mnist-elevator, a Gymnasium id such as CartPole-v1, "
    "or module:factory"
)


def make_task(spec: TaskSpec) -> Task:
    """A task from a Gymnasium id, `module:id` or `module:factory`. Options go to the maker."""
    factory = _find_factory(spec.name)

    def make_env() -> gym.Env:
        with _blamed_on(spec.name):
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
        imported = _import_users_module(module)
        if all(part.isidentifier() for part in attribute.split(".")):
            return _find_callable(imported, attribute)
    elif name.startswith("MiniGrid-"):
        importlib.import_module("minigrid")  # which registers its levels
    try:
        gym.spec(attribute)
    except gym.error.Error as error:
        raise UserError(f"Unknown task {name!r}. {error} A task is {_KINDS_OF_TASK}.") from error
    return partial(gym.make, attribute)


def _import_users_module(name: str) -> ModuleType:
    """Import a module that the user named: an installed one, one in this folder, or a file."""
    folder = Path.cwd()
    if name.endswith(".py"):
        folder, name = Path(name).resolve().parent, Path(name).stem
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        with _blamed_on(f"Importing {name}"):
            return importlib.import_module(name)
    finally:
        # It stays for the module's later imports, but last, so that it hides no library.
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def source_digest(name: str) -> str:
    """A hash of the file that holds `module:attribute`, if there is one."""
    file = getattr(_import_users_module(name.rpartition(":")[0]), "__file__", None)
    return (
        hashlib.sha256(Path(file).read_bytes()).hexdigest() if file and Path(file).is_file() else ""
    )


def _find_callable(module: ModuleType, attribute: str) -> Callable[..., Any]:
    found: Any = module
    for name in attribute.split("."):
        found = getattr(found, name, None)
    if not callable(found):
        raise UserError(f"The module {module.__name__} has no function or class {attribute!r}.")
    return found


@contextmanager
def _blamed_on(culprit: str) -> Iterator[None]:
    """Turn a failure in the user's code into one message, with the line where it arose."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = (sys.prefix, sys.base_prefix, __file__, "<")
        theirs = [frame for frame in frames if not frame.filename.startswith(libraries)]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise UserError(f"{culprit} failed{place}: {type(error).__name__}: {error}") from error


class _Watched(gym.Wrapper):
    """Adds up the reward, and names the environment when it fails."""

    def __init__(self, env: gym.Env, name: str) -> None:
        super().__init__(env)
        self._name = name
        self.total_reward = 0.0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self.total_reward = 0.0
        with _blamed_on(f"Resetting {self._name}"):
            observation, info = self.env.reset(**options)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with _blamed_on(f"A step of {self._name}"):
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


def function_teacher(name: str, task: Task, noise: float | None) -> Policy:
    """The expert at `module:function`, which maps an observation to (action, thought).

    It may also return an action alone, or a dict of `action`, `thought` and `stack`. A class is
    instantiated for each episode and then called. With probability `noise`, a step's action is
    replaced by a random one.
    """
    module, _, attribute = name.rpartition(":")
    expert = _find_callable(_import_users_module(module), attribute)
    return _FunctionTeacher(name, expert, task.spaces, noise or 0.0)


@dataclass
class _Demonstration:
    expert: Callable[[Any], Any]
    seed: int
    random: np.random.Generator
    steps: int = 0
    action: Any = None


class _FunctionTeacher(Policy[_Demonstration]):
    def __init__(self, name: str, expert: Callable[..., Any], spaces: Spaces, noise: float) -> None:
        self._name, self._expert, self._spaces, self._noise = name, expert, spaces, noise

    def start(self, seed: int) -> _Demonstration:
        with _blamed_on(self._name):
            expert: Any = self._expert() if inspect.isclass(self._expert) else self._expert
        return _Demonstration(expert, seed, np.random.default_rng([seed, 1]))

    def think(
        self,
        states: Sequence[_Demonstration],
        observations: Sequence[Any],
        previous_actions: Sequence[Any],
    ) -> list[Reasoning]:
        return [self._ask(*pair) for pair in zip(states, observations, strict=True)]

    def act(
        self, states: Sequence[_Demonstration], allowed: np.ndarray | None = None
    ) -> list[Choice]:
        return [Choice(state.action) for state in states]

    def _ask(self, state: _Demonstration, observation: Any) -> Reasoning:
        with _blamed_on(self._name):
            answer = state.expert(deepcopy(observation))  # the original is being recorded
        field = self._spaces.action
        try:
            action, thought, stack = _read_answer(answer)
            stored = field.bounded(field.encode([action]))[0]
        except UserError as error:
            place = f"step {state.steps} of the episode with seed {state.seed}"
            raise UserError(f"{self._name} returned {answer!r} at {place}: {error}") from error
        origin = Origin.TEACHER
        if state.random.random() < self._noise:
            stored, origin = self._random_action(state.random, stored), Origin.NOISE
        state.action = field.decode(stored)
        state.steps += 1
        return Reasoning(thought, stack, origin)

    def _random_action(self, random: np.random.Generator, intended: np.ndarray) -> np.ndarray:
        field = self._spaces.action
        if field.sizes:
            return random.integers(field.sizes).reshape(field.shape)
        low, high = np.array(field.low), np.array(field.high)
        nearby = np.clip(random.normal(np.ravel(intended)), low, high)
        unbounded = high - low >= np.finfo(np.float32).max
        return np.where(unbounded, nearby, random.uniform(low, high)).reshape(field.shape)


def _read_answer(answer: Any) -> tuple[Any, str | None, str | None]:
    action, thought, stack = answer, None, None
    if isinstance(answer, Mapping):
        if "action" not in answer or set(answer) - {"action", "thought", "stack"}:
            raise UserError("a dict must have `action`, and may have `thought` and `stack`.")
        action, thought, stack = answer["action"], answer.get("thought"), answer.get("stack")
    elif isinstance(answer, tuple | list) and len(answer) == 2:
        if isinstance(answer[1], str | None):
            action, thought = answer
        elif isinstance(answer[0], str):
            thought, action = answer
    if not (isinstance(thought, str | None) and isinstance(stack, str | None)):
        raise UserError("a thought or stack must be text.")
    if stack:
        parse_stack(stack)
    return action, thought or None, stack or None
