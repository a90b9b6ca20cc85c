"""What a teacher would have thought and done, and where that differs from the agent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text

END = "end"  # stands for the action of a program that is done
ANOTHER_ACTION = "another action"


@dataclass(frozen=True)
class Advice:
    reasoning: str | None = None
    action: str | None = None
    disagreement: str | None = None  # its kind
    is_stack: bool = False


def advice_within(episode: Episode, spaces: Spaces, task: Task | None) -> list[Advice | None]:
    """From a teacher that watched the episode. Where the agent has no thought, actions count."""
    advice: list[Advice | None] = []
    for step in range(len(episode)):
        own, advised = at_step(episode.thoughts, step), at_step(episode.advised_thoughts, step)
        action = at_step(episode.advised_actions, step)
        disagreement = compare_thoughts(task, own, advised)
        if not own and action is not None and not np.array_equal(action, episode.actions[step]):
            disagreement = ANOTHER_ACTION
        named = None if action is None else action_text(spaces, action)
        advice.append(Advice(advised, named, disagreement) if advised or named else None)
    return advice


def advice_from_trace(episode: Episode, trace: Episode, spaces: Spaces) -> list[Advice]:
    """From the teacher's own episode on the same seed, up to the first action that differs.

    Learned procedures may have any names, so only the actions are compared.
    """
    advice = []
    reasoning = trace.thoughts if trace.stacks is None else trace.stacks
    for step in range(min(len(episode), len(trace)) + 1):
        own, right = (
            action_text(spaces, each.actions[step]) if step < len(each) else END
            for each in (episode, trace)
        )
        if own == END and (right == END or episode.outcome == Outcome.HALTED):
            break
        kind = (
            "ends too soon" if own == END else "ends too late" if right == END else ANOTHER_ACTION
        )
        text = None if right == END else at_step(reasoning, step)
        advice.append(Advice(text, right, None if own == right else kind, trace.stacks is not None))
        if own != right:
            break
    return advice


def compare_thoughts(task: Task | None, own: str | None, advised: str | None) -> str | None:
    """The kind of disagreement, if there is any."""
    if not own or not advised or own.split() == advised.split():
        return None
    if task is not None and task.compare_thoughts is not None:
        return task.compare_thoughts(own, advised)
    return "another thought"


def at_step(column: np.ndarray | None, step: int) -> Any:
    return None if column is None else column[step]
