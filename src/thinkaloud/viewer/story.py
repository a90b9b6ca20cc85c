"""An episode made ready to show: what a page or a GIF says at each moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Origin, Outcome
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text
from thinkaloud.viewer.advice import Advice, advice_within, at_step
from thinkaloud.viewer.observations import (
    MOST_READINGS,
    count_readings,
    draw_observation,
    readings,
    shortened,
    texts,
)
from thinkaloud.viewer.replay import replay, row_at
from thinkaloud.viewer.shapes import Picture

MOST_STEPS = 5000
MARKS = {Origin.NOISE: "noise", Origin.DETOUR: "detour", Origin.INFERRED: "inferred"}


@dataclass(frozen=True)
class Moment:
    """An observation, and what came of it. An episode's last moment has no action."""

    picture: Picture | None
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

    @property
    def disagreement(self) -> str | None:
        return self.advice.disagreement if self.advice else None

    def choosing(self, action: str, probabilities: Any) -> Moment:
        """With this action, and its probabilities where they are a vector of numbers."""
        usable = np.ndim(probabilities) == 1 and np.isfinite(probabilities).all()
        shares = [round(share, 3) for share in probabilities.tolist()] if usable else None
        return replace(self, action=action, probabilities=shares)


@dataclass(frozen=True)
class Story:
    number: int  # in its dataset or evaluation, from 0
    episode: Episode
    moments: list[Moment]
    uses_stacks: bool
    action_names: list[str]  # where the action is one of several
    ending: str
    cause: str | None  # of failure
    notices: list[str]

    @property
    def advice_uses_stacks(self) -> bool:
        return any(moment.advice and moment.advice.is_stack for moment in self.moments)

    @property
    def title(self) -> str:
        return next(iter(self.moments[0].texts.values()), "")


def tell(
    episode: Episode,
    spaces: Spaces,
    task: Task | None,
    number: int = 0,
    advice: Sequence[Advice | None] | None = None,
    cause: str | None = None,
) -> Story:
    """Without `advice`, the teacher's thoughts are those that the episode holds, if any."""
    steps = min(len(episode), MOST_STEPS)
    notices = []
    if steps < len(episode):
        notices.append(f"Only the first {steps:,} of its {len(episode):,} steps are shown.")
    if (values := count_readings(spaces.observation)) > MOST_READINGS:
        notices.append(
            f"Only the first {MOST_READINGS} of the {values:,} observed values are shown."
        )
    pictures = None
    if task is not None and task.scene is not None:
        pictures = replay(task, episode, steps)
        if pictures is None:
            notices.append(f"It doesn't replay in {task.spec.name}, so its observations are shown.")
    advice = advice_within(episode, spaces, task) if advice is None else advice
    uses_stacks = episode.stacks is not None and (
        episode.thoughts is None or not any(episode.thoughts)
    )
    reasoning = episode.stacks if uses_stacks else episode.thoughts

    moments = []
    for step in range(steps + 1):
        row = row_at(episode.observations, step)
        picture = (pictures and pictures[step]) or draw_observation(spaces, row)
        moment = Moment(picture, texts(spaces, row), readings(spaces.observation, row))
        if step < len(episode):
            moment = _with_decision(moment, episode, spaces, step, reasoning)
        elif episode.outcome == Outcome.HALTED:
            moment = replace(moment, reasoning=episode.halted_reasoning, mark="halted")
        if blocked := at_step(episode.notes.get("blocked"), step):
            moment = replace(moment, blocked=str(blocked), mark=moment.mark or "blocked")
        moments.append(replace(moment, advice=advice[step]) if step < len(advice) else moment)

    choices = spaces.action.sizes[0] if spaces.action.sizes and not spaces.action.shape else 0
    names = [action_text(spaces, action) for action in range(choices)]
    ending = ending_text(episode.outcome, episode.truncated, episode.halt_reason)
    return Story(number, episode, moments, uses_stacks, names, ending, cause, notices)


def _with_decision(
    moment: Moment, episode: Episode, spaces: Spaces, step: int, reasoning: np.ndarray | None
) -> Moment:
    action, origin = episode.actions[step], at_step(episode.origins, step)
    confidence = (
        at_step(episode.notes.get("confidence"), step) if origin == Origin.INFERRED else None
    )
    probabilities = at_step(episode.notes.get("probabilities"), step)
    plotted = {}
    if spaces.action.kind is Kind.NUMBER:
        plotted = readings((spaces.action,), {spaces.action.name: action})
    return replace(
        moment.choosing(action_text(spaces, action), probabilities),
        readings=moment.readings | plotted,
        reasoning=shortened(at_step(reasoning, step) or "") or None,
        mark=MARKS.get(origin),
        confidence=rounded(confidence),
        reward=rounded(at_step(episode.rewards, step)),
    )


def ending_text(outcome: Outcome, truncated: bool, halt_reason: str | None) -> str:
    if outcome == Outcome.HALTED:
        return "Halted by the guard" + (f": {halt_reason}" if halt_reason else "")
    verdict = {Outcome.SUCCESS: "Success", Outcome.FAILURE: "Failure"}.get(outcome, "Ended")
    return f"{verdict} at the step limit" if truncated else verdict


def rounded(value: Any) -> float | None:
    return float(f"{value:.4g}") if value is not None and np.isfinite(value) else None
