"""A teacher that thinks aloud, from observations alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.tasks.babyai.chart import NONE, new_chart
from thinkaloud.tasks.babyai.footwork import SEARCH
from thinkaloud.tasks.babyai.language import Job, Plan, Purpose, Verb, plan_text, read_mission
from thinkaloud.tasks.babyai.mistakes import random_plan, tempting_plan
from thinkaloud.tasks.babyai.planning import decide, pursue, take_in
from thinkaloud.tasks.babyai.symbols import Action

NOISE = 0.01  # the paper's chance, at each clean step, that a segment of noise starts
LONGEST_NOISE = 5
# Chances of the other mistakes, as multiples of the noise.
DETOURS = 2.0
SKIPS = 0.06
LONGEST_DETOUR = 12

_NO_PLAN = Plan(Verb.EXPLORE.value, Purpose.TASK.value, 0, 0, NONE)


@dataclass(slots=True)
class Mind:
    random: Random
    chart: np.ndarray = field(default_factory=new_chart)
    jobs: tuple[tuple[str, Job], ...] = ()
    current: int = 0
    plan: Plan = _NO_PLAN
    action: int = NONE
    mistake: Origin = Origin.NONE
    mistake_steps: int = 0  # still to come

    @property
    def job(self) -> Job:
        return self.jobs[self.current][1]

    def thought(self, plan: Plan) -> str:
        return f"{self.jobs[self.current][0]}: {plan_text(plan)}"

    def move_on(self) -> None:
        # After the last job comes the first: if the episode goes on, one of them wasn't done.
        self.current = (self.current + 1) % len(self.jobs)


class Teacher(Policy[Mind]):
    """Does a mission's tasks one by one, from whatever state it finds itself in.

    With noise it makes three kinds of mistake, and records the right thought beside each: the
    paper's random thought with random moves, a detour after a wrong plan, and skipping a task.
    """

    def __init__(self, noise: float | None = None) -> None:
        self._noise = NOISE if noise is None else noise
        self._search = np.zeros(1, SEARCH)

    def start(self, seed: int) -> Mind:
        return Mind(Random(seed))

    def think(
        self, states: Sequence[Mind], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        return list(map(self._think, states, observations, previous_actions, strict=True))

    def act(self, states: Sequence[Mind]) -> list[Choice]:
        return [Choice(mind.action) for mind in states]

    def _think(self, mind: Mind, observation: Any, previous_action: int | None) -> Reasoning:
        mind.jobs = mind.jobs or read_mission(observation["mission"])
        view, heading = observation["image"], int(observation["direction"])
        taken = NONE if previous_action is None else int(previous_action)
        if take_in(mind.chart, view, heading, taken, mind.job):
            mind.move_on()
        right, action = decide(mind.chart, self._search, mind.job, mind.plan)
        thought = mind.thought(right)
        if self._noise and (origin := self._err(mind, right)):
            return Reasoning(mind.thought(mind.plan), None, origin, thought)
        mind.plan, mind.action = right, action
        return Reasoning(thought, None, Origin.TEACHER)

    def _err(self, mind: Mind, right: Plan) -> Origin:
        """Perhaps start or go on with a mistake, which sets the plan and the action."""
        random = mind.random
        if not mind.mistake_steps:
            luck = random.random() / self._noise
            if luck < 1:
                mind.mistake, mind.plan = Origin.NOISE, random_plan(random)
                mind.mistake_steps = random.randint(1, LONGEST_NOISE)
            elif luck < 1 + DETOURS and (
                plan := tempting_plan(mind.chart, mind.job, right, random)
            ):
                mind.mistake, mind.plan = Origin.DETOUR, plan
                mind.mistake_steps = random.randint(1, LONGEST_DETOUR)
            elif 1 + DETOURS <= luck < 1 + DETOURS + SKIPS and len(mind.jobs) > 1:
                mind.move_on()
                mind.plan, mind.action = decide(mind.chart, self._search, mind.job, mind.plan)
                return Origin.DETOUR
            else:
                return Origin.NONE

        mind.mistake_steps -= 1
        if mind.mistake == Origin.NOISE:
            mind.action = random.randint(Action.LEFT, Action.FORWARD)
            return Origin.NOISE
        mind.action = pursue(mind.chart, self._search, mind.plan)
        if not Action.LEFT <= mind.action <= Action.FORWARD:  # it is over, or impossible
            mind.mistake_steps = 0
        return Origin.NONE if mind.action == NONE else Origin.DETOUR
