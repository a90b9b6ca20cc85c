"""An agent in its environment, a step at a time, with a person who may interfere."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from thinkaloud.core.drawing import Picture, Row
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.seeds import Split, episode_seeds
from thinkaloud.core.spaces import Kind
from thinkaloud.core.task import Ending, Task
from thinkaloud.core.transcript import action_text
from thinkaloud.rollout.agent import Agent
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks.pictures import row_at
from thinkaloud.viewer.episode_view import ending_text, title_of
from thinkaloud.viewer.observations import draw_observations, shown_fields
from thinkaloud.viewer.values import readings


@dataclass
class TranscriptLine:
    """A thought or a stack, and the actions taken under it."""

    start: int
    reasoning: str | None
    understood: str | None = None  # a typed thought, in the agent's own words
    actions: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        runs = ((action, len(list(run))) for action, run in groupby(self.actions))
        actions = ", ".join(f"{action} x{count}" if count > 1 else action for action, count in runs)
        text = f"{self.start} {self.reasoning or '(no reasoning)'}"
        if self.understood is not None:
            differs = self.understood != self.reasoning
            text += f' (yours, understood as "{self.understood}")' if differs else " (yours)"
        return f"{text} -> {actions}" if actions else text


@dataclass(frozen=True)
class PlaySummary:
    episodes: int  # that reached their end
    successes: int
    steps: int
    transcript: list[str]  # of the last episode

    def __str__(self) -> str:
        return "\n".join(self.transcript)


class Session:
    """Its episodes, and their outcomes, are those of `eval` and `view` for the same seed."""

    def __init__(self, task: Task, agent: Agent, seed: int, episode: int = 0) -> None:
        self.task, self.agent, self.seed = task, agent, seed
        texts = [each.name for each in task.spaces.observation if each.kind is Kind.TEXT]
        # A text game's only text is its world, and states the goal once.
        named = [] if task.spaces.action.kind is Kind.TEXT and len(texts) == 1 else texts
        self._mission_field = "mission" if "mission" in texts else next(iter(named), None)
        self._other_texts = [name for name in texts if name != self._mission_field]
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
        self.actions: list[Any] = []  # as they are stored
        self._rewards: list[float] = []
        self.typed_mission: str | None = None
        self.typed_thought: str | None = None
        self.understood: str | None = None
        self.lines: list[TranscriptLine] = []
        self.outcome: Outcome | None = None  # until the episode ends
        self.ending = ""
        self._goal = title_of("\n".join(self.texts())) or None

    @property
    def mission(self) -> str | None:
        return self._row()[self._mission_field] if self._mission_field else self._goal

    def give_mission(self, mission: str) -> None:
        """The agent starts afresh where it stands. An empty mission restores the level's."""
        if self._mission_field is None:
            raise UserError(f"{self.task.spec.name} has no mission to change.")
        self.typed_mission = mission.strip() or None
        self.agent.reset(self._env_seed)
        self._lift_halt()

    def give_thought(self, thought: str) -> None:
        """It is imposed at every step from now on, until an empty one hands thinking back."""
        typed = thought.strip() or None
        self.understood = typed and self.agent.understand(typed, self._seen())
        self.typed_thought = typed
        if self.typed_thought:
            self._lift_halt()

    def _lift_halt(self) -> None:
        if self.outcome == Outcome.HALTED:
            self.outcome, self.ending = None, ""
            self.outcomes.pop()

    def step(self) -> None:
        if self.outcome is not None:
            return
        step, spaces = self.agent.step(self._seen(), self.typed_thought), self.task.spaces
        heading = step.thought or step.stack, self.understood
        if not self.lines or (self.lines[-1].reasoning, self.lines[-1].understood) != heading:
            self.lines.append(TranscriptLine(len(self.actions), *heading))
        if step.halted:
            return self._end(Outcome.HALTED, reason=step.reason)
        ended = truncated = False
        if not step.done:
            self._observation, reward, ended, truncated, self._info = self.env.step(step.action)
            self._rewards.append(float(reward))
            self.actions.append(spaces.action.encode([step.action])[0])
            self.total_steps += 1
            blocked = f" ({step.blocked} was blocked)" if step.blocked else ""
            self.lines[-1].actions.append(action_text(spaces, self.actions[-1]) + blocked)
        if step.done or ended or truncated:
            ending = Ending(self._rewards, ended, truncated and not ended, self._info, self.env)
            self._end(self._judge(ending), ending.truncated)

    def _judge(self, ending: Ending) -> Outcome:
        if not (teacher := self.task.exact_traces and self.task.clean_teacher()):
            return self.task.judge(ending)
        (trace,) = roll_out(self.task, teacher, [self._episode_seed])
        exact = np.array_equal(self.actions, trace.actions) and not ending.truncated
        return Outcome.SUCCESS if exact else Outcome.FAILURE

    def _end(self, outcome: Outcome, truncated: bool = False, reason: str | None = None) -> None:
        self.outcome, self.ending = outcome, ending_text(outcome, truncated, reason)
        if self.typed_mission is not None and outcome != Outcome.HALTED:
            self.ending += ", judged by the level's own mission"
        self.outcomes.append(outcome)

    def transcript(self) -> list[str]:
        heading = f"Episode {self.episode}" + (f": {self.mission}" if self.mission else "")
        ending = f"{self.ending or 'Stopped'} ({len(self.actions):,} steps)"
        return [heading, *(f"  {line}" for line in self.lines), ending]

    def summary(self) -> PlaySummary:
        successes = self.outcomes.count(Outcome.SUCCESS)
        return PlaySummary(len(self.outcomes), successes, self.total_steps, self.transcript())

    def picture(self) -> Picture | None:
        task, columns = self.task, self.task.spaces.encode([self._seen()])
        if task.draw:
            return task.draw(self.env, row_at(columns, 0))
        return next(iter(draw_observations(shown_fields(task.spaces, columns), columns)), None)

    def readings(self) -> dict[str, float | str]:
        spaces = self.task.spaces
        shown = readings(spaces.observation, spaces.encode([self._seen()]))
        return {name: value for name, (value,) in shown.items()}

    def texts(self) -> list[str]:
        """What it reads now, besides its mission."""
        row = self._row()
        return [row[name] for name in self._other_texts]

    def _seen(self) -> Any:
        """The observation, with the typed mission in it."""
        if self.typed_mission is None or self._mission_field is None:
            return self._observation
        columns = self.task.spaces.encode([self._observation])
        columns[self._mission_field] = np.array([self.typed_mission], object)
        return self.task.spaces.decode(columns, 0)

    def _row(self) -> Row:
        return row_at(self.task.spaces.encode([self._seen()]), 0)
