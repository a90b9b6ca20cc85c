"""Teachers that are programs, and the tasks whose goal is to repeat them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym

from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.policy import Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.core.task import Ending, Task, TaskSpec
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium
from thinkaloud.tasks.stepwise import StepwiseTeacher

type Actions = Iterator[int]


class Execution:
    """What a script runs in. A script is a generator of actions, written with `call` and `act`."""

    def __init__(self, observation: Any = None) -> None:
        self.observation = observation  # kept current by whoever takes the actions
        self.stack = CallStack()

    def call(self, procedure: str, body: Actions, argument: object = None) -> Actions:
        self.stack.push(procedure, None if argument is None else str(argument))
        yield from body
        self.stack.pop()

    def act(self, *actions: int) -> Actions:
        for action in actions:
            yield int(action)
            self.stack.advance()


type Script = Callable[[Execution], Actions]


class _ScriptState(Execution):
    def __init__(self, script: Script) -> None:
        super().__init__()
        self.actions = script(self)
        self.action: int | None = None


class ScriptedTeacher(StepwiseTeacher):
    """Runs a script, and gives its call stack as the reasoning."""

    def __init__(self, script: Script, noise: float | None = None) -> None:
        if noise:
            raise UserError("This teacher is a program, which can't recover from noise.")
        self._script = script

    def start(self, seed: int) -> _ScriptState:
        return _ScriptState(self._script)

    def step(self, state: _ScriptState, observation: Any, previous_action: Any) -> Reasoning:
        state.observation = observation
        state.action = next(state.actions, None)
        return Reasoning(None, str(state.stack) or None, Origin.TEACHER)


def scripted_task(
    spec: TaskSpec, env: type[gym.Env], action_names: Iterable[str], **parts: Any
) -> Task:
    """A task whose goal is to repeat a program. `env` has the spaces, and an `is_done` method."""
    spaces = spaces_from_gymnasium(env.observation_space, env.action_space)
    spaces = replace(spaces, self_ending=True, action_names=tuple(action_names))
    return Task(spec, spaces, judge=_judge, exact_traces=True, **parts)


def _judge(ending: Ending) -> Outcome:
    """Success is to stop, unforced, where the environment says that the job is done."""
    stopped = not (ending.terminated or ending.truncated)
    done = ending.env.get_wrapper_attr("is_done")()
    return Outcome.SUCCESS if stopped and done else Outcome.FAILURE


def read_options(spec: TaskSpec, defaults: Mapping[str, Any]) -> dict[str, Any]:
    for name in spec.options:
        if name not in defaults:
            raise unknown(f"option of {spec.name}", name, defaults)
    return {**defaults, **spec.options}


def whole_number(options: Mapping[str, Any], name: str, low: int, high: int) -> int:
    value = options[name]
    if type(value) is not int or not low <= value <= high:
        raise UserError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return value
