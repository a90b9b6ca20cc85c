"""An episode made ready to show: what a page or a GIF says at each step."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.drawing import Picture
from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.files import without_paths
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text
from thinkaloud.tasks.pictures import replay_pictures, row_at
from thinkaloud.viewer import observations
from thinkaloud.viewer.advice import Advice, advice_within, at_step

MOST_STEPS = 5000
MARKS = {Origin.NOISE: "noise", Origin.DETOUR: "detour", Origin.INFERRED: "inferred"}


@dataclass
class StepView:
    """An observation, and what came of it. An episode's last has no action."""

    texts: dict[str, str]
    readings: dict[str, float | str]
    reasoning: str | None = None
    mark: str | None = None  # noise, detour, inferred, blocked or halted
    blocked: str | None = None  # the action that the guard didn't let it take
    confidence: float | None = None
    action: str | None = None
    probabilities: list[float] | None = None
    reward: float | None = None
    advice: Advice | None = None


class EpisodeView:
    """Without `advice`, the teacher's thoughts are those that the episode holds, if any."""

    def __init__(
        self,
        episode: Episode,
        spaces: Spaces,
        task: Task | None,
        number: int = 0,  # in its dataset or evaluation, from 0
        advice: Iterable[Advice | None] | None = None,
    ) -> None:
        self.episode, self.spaces, self.number = episode, spaces, number
        self.cause: str | None = None  # of failure
        self.ending = without_paths(
            ending_text(episode.outcome, episode.truncated, episode.halt_reason)
        )
        self.action_names = action_names(spaces)
        thinks = episode.thoughts is not None and any(episode.thoughts)
        self.uses_stacks = episode.stacks is not None and not thinks
        last = min(len(episode), MOST_STEPS)
        self.steps = [self._step(at) for at in range(last + 1)]
        advice = advice_within(episode, spaces, task) if advice is None else advice
        for step, advised in zip(self.steps, advice, strict=False):
            step.advice = advised

        self.notices = []
        if last < len(episode):
            self.notices.append(f"Only the first {last:,} of its {len(episode):,} steps are shown.")
        most, kinds = observations.MOST_READINGS, observations.READ_OUT
        if (count := sum(math.prod(f.shape) for f in spaces.observation if f.kind in kinds)) > most:
            self.notices.append(
                f"Only the first {most} of the {count:,} observed values are shown."
            )
        world = replay_pictures(task, episode, last) if task else None
        if task and task.draw and not world:
            name = without_paths(task.spec.name)
            self.notices.append(f"It doesn't replay in {name}, so its observations are shown.")
        rows = (row_at(episode.observations, at) for at in range(last + 1))
        self.pictures: Sequence[Picture | None] = world or [
            observations.draw_observation(spaces, row) for row in rows
        ]

    def _step(self, at: int) -> StepView:
        episode, spaces, notes = self.episode, self.spaces, self.episode.notes
        row = row_at(episode.observations, at)
        step = StepView(
            observations.texts(spaces, row), observations.readings(spaces.observation, row)
        )
        if at < len(episode):
            reasoning = at_step(episode.stacks if self.uses_stacks else episode.thoughts, at)
            step.reasoning = observations.shortened(reasoning or "") or None
            step.mark = MARKS.get(at_step(episode.origins, at))
            step.action = action_text(spaces, action := episode.actions[at])
            step.probabilities = shares(at_step(notes.get("probabilities"), at))
            step.reward = rounded(at_step(episode.rewards, at))
            if step.mark == "inferred":
                step.confidence = rounded(at_step(notes.get("confidence"), at))
            if spaces.action.kind is Kind.NUMBER:
                step.readings |= observations.readings(
                    (spaces.action,), {spaces.action.name: action}
                )
        elif episode.outcome == Outcome.HALTED:
            step.reasoning, step.mark = episode.halted_reasoning, "halted"
        if (blocked := at_step(notes.get("blocked"), at)) and isinstance(blocked, str):
            step.blocked, step.mark = blocked, step.mark or "blocked"
        return step


def action_names(spaces: Spaces) -> list[str]:
    """Where the action is one of several."""
    choices = spaces.action.sizes[0] if spaces.action.sizes and not spaces.action.shape else 0
    return [action_text(spaces, action) for action in range(choices)]


def ending_text(outcome: Outcome, truncated: bool, halt_reason: str | None) -> str:
    if outcome == Outcome.HALTED:
        return "Halted by the guard" + (f": {halt_reason}" if halt_reason else "")
    verdict = {Outcome.SUCCESS: "Success", Outcome.FAILURE: "Failure"}.get(outcome, "Ended")
    return f"{verdict} at the step limit" if truncated else verdict


def shares(probabilities: Any) -> list[float] | None:
    """Rounded, if they are a vector of numbers."""
    usable = np.ndim(probabilities) == 1 and np.isfinite(probabilities).all()
    return [round(share, 3) for share in probabilities.tolist()] if usable else None


def rounded(value: Any) -> float | None:
    return float(f"{value:.4g}") if value is not None and np.isfinite(value) else None
