"""A teacher that thinks aloud, from observations alone."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Reasoning
from thinkaloud.tasks.babyai import planning
from thinkaloud.tasks.babyai.grid_map import NONE, new_map
from thinkaloud.tasks.babyai.language import Plan, Subtask, Verb, plan_text, read_mission
from thinkaloud.tasks.babyai.navigation import SEARCH
from thinkaloud.tasks.babyai.symbols import Action
from thinkaloud.tasks.stepwise import StepwiseTeacher

NOISE = 0.01  # the paper's chance, at each clean step, that a segment of noise starts
LONGEST_NOISE = 5
# Chances of the other mistakes, as multiples of the noise.
DETOURS = 2.0
SKIPS = 0.06
LONGEST_DETOUR = 12
_FIRST_PLAN = planning.make_plan(Verb.EXPLORE, 0)


@dataclass(slots=True)
class TeacherState:
    random: Random
    grid: np.ndarray = field(default_factory=new_map)
    tasks: tuple[tuple[str, Subtask], ...] = ()
    current: int = 0
    plan: Plan = _FIRST_PLAN
    action: int = NONE
    mistake: Origin = Origin.NONE
    mistake_steps: int = 0  # still to come

    @property
    def task(self) -> Subtask:
        return self.tasks[self.current][1]

    def thought(self, plan: Plan) -> str:
        return f"{self.tasks[self.current][0]}: {plan_text(plan)}"

    def move_on(self) -> None:
        # After the last task comes the first: if the episode goes on, one of them wasn't done.
        self.current = (self.current + 1) % len(self.tasks)


class Teacher(StepwiseTeacher):
    """Does a mission's tasks one by one, from whatever state it finds itself in.

    With noise it makes three kinds of mistake, and records the right thought beside each: the
    paper's random thought with random moves, a detour after a wrong plan, and skipping a task.
    """

    def __init__(self, noise: float | None = None) -> None:
        self._noise = NOISE if noise is None else noise
        self._search = np.zeros(1, SEARCH)

    def start(self, seed: int) -> TeacherState:
        return TeacherState(Random(seed))

    def step(self, state: TeacherState, observation: Any, previous_action: int | None) -> Reasoning:
        state.tasks = state.tasks or read_mission(observation["mission"])
        view, heading = observation["image"], int(observation["direction"])
        taken = NONE if previous_action is None else int(previous_action)
        if planning.update_map(state.grid, view, heading, taken, state.task):
            state.move_on()
        right, action = planning.decide(state.grid, self._search, state.task, state.plan)
        thought = state.thought(right)
        if self._noise and (origin := self._make_mistake(state, right)):
            return Reasoning(state.thought(state.plan), None, origin, thought)
        state.plan, state.action = right, action
        return Reasoning(thought, None, Origin.TEACHER)

    def _make_mistake(self, state: TeacherState, right: Plan) -> Origin:
        """Perhaps start or go on with a mistake, which sets the plan and the action."""
        random, grid, search = state.random, state.grid, self._search
        if not state.mistake_steps:
            draw = random.random() / self._noise
            if draw < 1:
                state.mistake, state.plan = Origin.NOISE, planning.random_plan(random)
                state.mistake_steps = random.randint(1, LONGEST_NOISE)
            elif draw < 1 + DETOURS:
                if not (plan := planning.detour_plan(grid, state.task, right, random)):
                    return Origin.NONE
                state.mistake, state.plan = Origin.DETOUR, plan
                state.mistake_steps = random.randint(1, LONGEST_DETOUR)
            elif draw < 1 + DETOURS + SKIPS and len(state.tasks) > 1:
                state.move_on()
                state.plan, state.action = planning.decide(grid, search, state.task, state.plan)
                return Origin.DETOUR
            else:
                return Origin.NONE

        state.mistake_steps -= 1
        if state.mistake == Origin.NOISE:
            state.action = random.randint(Action.LEFT, Action.FORWARD)
            return Origin.NOISE
        state.action = planning.try_plan(grid, search, state.plan)
        if not Action.LEFT <= state.action <= Action.FORWARD:  # it is over, or impossible
            state.mistake_steps = 0
        return Origin.NONE if state.action == NONE else Origin.DETOUR
