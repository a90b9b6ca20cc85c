"""Teachers that are programs, and the tasks whose goal is to repeat them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from thinkaloud.core.episode import Origin, Outcome
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.core.task import Ending, TaskSpec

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


class StepwiseTeacher(Policy[Any]):
    """Takes its episodes one at a time, and chooses the action as it thinks."""

    @abstractmethod
    def step(self, state: Any, observation: Any, previous_action: Any) -> Reasoning:
        """This also sets `state.action`."""

    def think(
        self, states: Sequence[Any], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        return list(map(self.step, states, observations, previous_actions, strict=True))

    def act(self, states: Sequence[Any]) -> list[Choice]:
        return [Choice(state.action) for state in states]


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


def judge_ending(ending: Ending) -> Outcome:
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
