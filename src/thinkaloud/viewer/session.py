"""An agent in its environment, a step at a time, with a person who may interfere."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Kind
from thinkaloud.core.task import Ending, Task
from thinkaloud.core.transcript import action_text
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.loop import roll_out
from thinkaloud.viewer.observations import draw_observation, readings
from thinkaloud.viewer.replay import draw_world, row_at
from thinkaloud.viewer.shapes import Picture
from thinkaloud.viewer.story import ending_text


@dataclass
class Passage:
    """A thought or a stack, and the actions taken under it."""

    start: int
    reasoning: str | None
    imposed: bool
    actions: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        runs = ((action, len(list(run))) for action, run in groupby(self.actions))
        actions = ", ".join(f"{action} x{count}" if count > 1 else action for action, count in runs)
        reasoning = (self.reasoning or "(no reasoning)") + " (yours)" * self.imposed
        return f"{self.start} {reasoning}" + (f" -> {actions}" if actions else "")


class Session:
    """Its episodes are those that `eval` and `view` run for the same seed.

    With a `teacher`, success means repeating its actions exactly, as it does in `eval`.
    """

    def __init__(
        self, task: Task, agent: Agent, seed: int, episode: int = 0, teacher: Policy | None = None
    ) -> None:
        self.task, self.agent, self.seed, self.teacher = task, agent, seed, teacher
        texts = {each.name: each for each in task.spaces.observation if each.kind is Kind.TEXT}
        self.mission_field = texts.get("mission") or next(iter(texts.values()), None)
        self.outcomes: list[Outcome] = []  # of the episodes that reached their end
        self.total_steps = 0
        with ExitStack() as on_error:
            self.env = on_error.enter_context(task.make_env())
            self.begin(episode)
            on_error.pop_all()

    def begin(self, episode: int) -> None:
        """Start an episode, with the level's own mission and the agent's own thoughts."""
        self.episode = episode
        self._episode_seed = episode_seeds(Split.TEST, self.seed, episode + 1)[-1]
        self._env_seed = self.task.env_seed(self._episode_seed)
        self._observation, self._info = self.env.reset(seed=self._env_seed)
        self.agent.reset(self._env_seed)
        self.steps = 0
        self._rewards: list[float] = []
        self.typed_mission: str | None = None
        self.typed_thought: str | None = None
        self.passages: list[Passage] = []
        self.outcome: Outcome | None = None
        self.ending = ""

    @property
    def can_step(self) -> bool:
        return self.outcome is None

    @property
    def mission(self) -> str | None:
        return self._row()[self.mission_field.name] if self.mission_field else None

    def give_mission(self, mission: str) -> None:
        """The agent starts afresh where it stands. An empty mission restores the level's."""
        if self.mission_field is None:
            raise UserError(f"{self.task.spec.name} has no mission to change.")
        self.typed_mission = mission.strip() or None
        self.agent.reset(self._env_seed)
        self._lift_halt()

    def give_thought(self, thought: str) -> None:
        """It is imposed at every step from now on, until an empty one hands thinking back."""
        if thought := thought.strip():
            self.agent.understand(thought)
            self._lift_halt()
        self.typed_thought = thought or None

    def _lift_halt(self) -> None:
        if self.outcome == Outcome.HALTED:
            self.outcome, self.ending = None, ""
            self.outcomes.pop()

    def step(self) -> None:
        if not self.can_step:
            return
        step = self.agent.step(self._seen(), self.typed_thought)
        heading = step.thought or step.stack, self.typed_thought is not None
        last = self.passages[-1] if self.passages else None
        if last is None or (last.reasoning, last.imposed) != heading:
            self.passages.append(Passage(self.steps, *heading))
        if step.halted:
            return self._end(Outcome.HALTED, reason=step.reason)
        terminated = truncated = False
        if not step.done:
            self._observation, reward, terminated, truncated, self._info = self.env.step(
                step.action
            )
            self._rewards.append(float(reward))
            self.steps, self.total_steps = self.steps + 1, self.total_steps + 1
            stored = self.task.spaces.action.encode([step.action])[0]
            blocked = f" ({step.blocked} was blocked)" if step.blocked else ""
            self.passages[-1].actions.append(action_text(self.task.spaces, stored) + blocked)
        if step.done or terminated or truncated:
            truncated = truncated and not terminated
            ending = Ending(self._rewards, terminated, truncated, self._info, self.env)
            self._end(self._judge(ending), truncated)

    def _judge(self, ending: Ending) -> Outcome:
        if self.teacher is None:
            return self.task.judge(ending)
        (trace,) = roll_out(self.task, self.teacher, [self._episode_seed])
        right = [action_text(self.task.spaces, action) for action in trace.actions]
        taken = [action for passage in self.passages for action in passage.actions]
        return Outcome.SUCCESS if taken == right and not ending.truncated else Outcome.FAILURE

    def _end(self, outcome: Outcome, truncated: bool = False, reason: str | None = None) -> None:
        self.outcome, self.ending = outcome, ending_text(outcome, truncated, reason)
        if self.typed_mission is not None and outcome != Outcome.HALTED:
            self.ending += ", judged by the level's own mission"
        self.outcomes.append(outcome)

    def transcript(self) -> list[str]:
        heading = f"Episode {self.episode}" + (f": {self.mission}" if self.mission else "")
        ending = f"{self.ending or 'Stopped'} ({self.steps:,} steps)"
        return [heading, *(f"  {passage}" for passage in self.passages), ending]

    def picture(self) -> Picture | None:
        row = self._row()
        return draw_world(self.task, self.env, row) or draw_observation(self.task.spaces, row)

    def readings(self) -> dict[str, float | str]:
        return readings(self.task.spaces.observation, self._row())

    def _seen(self) -> Any:
        """The observation, with the typed mission in it."""
        if self.typed_mission is None or self.mission_field is None:
            return self._observation
        columns = self.task.spaces.encode([self._observation])
        columns[self.mission_field.name] = np.array([self.typed_mission], object)
        return self.task.spaces.decode(columns, 0)

    def _row(self) -> Any:
        return row_at(self.task.spaces.encode([self._seen()]), 0)
