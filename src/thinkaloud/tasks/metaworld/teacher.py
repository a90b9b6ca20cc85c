"""Meta-World's scripted experts, made to vary as people do, and to say which subtask they are in.

An expert is a chain of conditions, each of which returns a waypoint for the hand. Its subtask is
the one that returned.
"""

import dis
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Reasoning
from thinkaloud.tasks.metaworld.env import HAND
from thinkaloud.tasks.stepwise import StepwiseTeacher

# In the order of the expert's return statements.
SUBTASKS = {
    "pick-place": ("move above the puck", "reach down", "close the gripper", "carry to the goal"),
    "box-close": ("move above the lid", "reach down", "lift the lid", "carry to the box"),
    "assembly": (
        "move above the ring",
        "lower onto the peg",
        "reach down",
        "lift the ring",
        "carry to the peg",
    ),
    "basketball": ("move above the ball", "reach down", "lift the ball", "carry to the hoop"),
    "door-open": ("move above the handle", "reach down", "pull the door"),
}

_PACE = 0.4, 1.0  # of an episode, as a share of the arm's top speed
_REACTION = 2, 7  # steps before a new subtask is taken up
_PAUSE_CHANCE, _PAUSE = 0.015, (3, 15)  # at each step, and in steps
_TREMOR, _TREMOR_KEPT = 0.06, 0.8  # its deviation in top speeds, and its autocorrelation
_INERTIA = 0.4  # the share of the last command that is left in the next
_GRIPS_WITHIN = 0.08  # metres of a waypoint, at the full pace


@dataclass
class OperatorState:
    random: np.random.Generator
    pace: float
    subtask: int | None = None
    waypoint: np.ndarray | None = None
    reacting: int = 0  # steps left before it follows the expert into another subtask
    pausing: int = 0
    tremor: np.ndarray = field(default_factory=lambda: np.zeros(3))
    command: np.ndarray = field(default_factory=lambda: np.zeros(3))
    grip: float = np.inf
    action: np.ndarray | None = None


class Operator(StepwiseTeacher):
    """Follows an expert at a pace of its own, late, with pauses and an unsteady hand."""

    def __init__(self, expert: type, subtasks: Sequence[str], noise: float | None = None) -> None:
        if noise:
            raise UserError("This teacher varies by itself, and makes no deliberate mistakes.")
        self._expert, self._subtasks = expert(), subtasks
        self._choose_waypoint = self._expert._desired_pos
        if len(_return_lines(self._choose_waypoint)) != len(subtasks):
            raise UserError("This release of Meta-World has other experts. Install metaworld 3.1.")

    def start(self, seed: int) -> OperatorState:
        random = np.random.default_rng([seed, 1])  # apart from the environment's
        return OperatorState(random, random.uniform(*_PACE))

    def advice(self, observation: np.ndarray) -> tuple[int, np.ndarray]:
        """The expert's subtask and waypoint."""
        return _traced(self._choose_waypoint, self._expert._parse_obs(observation.copy()))

    def step(self, state: OperatorState, observation: Any, previous_action: Any) -> Reasoning:
        random = state.random
        subtask, waypoint = self.advice(observation)
        state.reacting -= 1
        if state.subtask is None or subtask == state.subtask or state.reacting < 0:
            state.subtask, state.waypoint = subtask, waypoint
            state.reacting = int(random.integers(*_REACTION, endpoint=True))

        self._expert._desired_pos = lambda _: state.waypoint
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of its top speed
            *velocity, grip = self._expert.get_action(observation.copy())
        # The expert grips early, as suits its own speed. A slower hand would come down shut.
        near = np.linalg.norm(state.waypoint - observation[HAND]) < _GRIPS_WITHIN * state.pace
        state.grip = grip if near and state.subtask else min(grip, state.grip)
        if state.pausing <= 0 and random.random() < _PAUSE_CHANCE:
            state.pausing = int(random.integers(*_PAUSE, endpoint=True))
        wanted = np.clip(velocity, -state.pace, state.pace) * (state.pausing <= 0)
        state.pausing -= 1
        state.command += (1 - _INERTIA) * (wanted - state.command)
        shake = random.normal(0, _TREMOR * np.sqrt(1 - _TREMOR_KEPT**2), 3)
        state.tremor = _TREMOR_KEPT * state.tremor + shake
        action = np.append(state.command + state.tremor, state.grip)
        state.action = action.clip(-1, 1).astype(np.float32)
        return Reasoning(self._subtasks[state.subtask], origin=Origin.TEACHER)


@cache
def _return_lines(function: Callable[..., Any]) -> list[int | None]:
    returns = (each for each in dis.get_instructions(function) if each.opname == "RETURN_VALUE")
    return list(dict.fromkeys(each.line_number for each in returns))


def _traced(function: Callable[[Any], Any], argument: Any) -> tuple[int, Any]:
    """The number of the return statement that a call ends at, and what it returns."""
    lines = []

    def note(frame: FrameType, event: str, value: Any) -> None:
        if event == "return":
            lines.append(frame.f_lineno)

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        result = function(argument)
    finally:
        sys.setprofile(profiler)
    return _return_lines(function).index(lines[-1]), result
