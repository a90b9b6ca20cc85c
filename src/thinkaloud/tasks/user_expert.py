"""A user's function as a teacher."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Reasoning
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.tool_calls import canonical
from thinkaloud.tasks.stepwise import StepwiseTeacher
from thinkaloud.tasks.user_code import blamed_on, find_callable, import_users_module


@dataclass
class _ExpertState:
    expert: Callable[[Any], Any]
    seed: int
    random: np.random.Generator
    steps: int = 0
    action: Any = None


class FunctionTeacher(StepwiseTeacher):
    """The expert at `module:function`, which maps an observation to (action, thought).

    It may also return an action alone, or a dict of `action`, `thought` and `stack`. A class is
    instantiated for each episode and then called. With probability `noise`, a step's action is
    replaced by a random one.
    """

    def __init__(self, name: str, field: Field, noise: float | None) -> None:
        if noise and field.kind is Kind.TEXT:
            raise UserError("--noise needs actions that can be drawn at random, and text can't.")
        module, _, attribute = name.rpartition(":")
        self._expert = find_callable(import_users_module(module), attribute)
        self._name, self._field, self._noise = name, field, noise or 0.0

    def start(self, seed: int) -> _ExpertState:
        with blamed_on(self._name):
            expert: Any = self._expert() if inspect.isclass(self._expert) else self._expert
        return _ExpertState(expert, seed, np.random.default_rng([seed, 1]))

    def step(self, state: _ExpertState, observation: Any, previous_action: Any) -> Reasoning:
        with blamed_on(self._name):
            answer = state.expert(deepcopy(observation))  # the original is being recorded
        field = self._field
        try:
            action, thought, stack = _read_answer(canonical(answer))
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
        field = self._field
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
