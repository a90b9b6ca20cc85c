"""What a teacher would have thought and done, and where that differs from the agent.

Whether two steps match is decided as `eval` decides it. This only names the difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task
from thinkaloud.core.transcript import action_text
from thinkaloud.evaluation.offline import same_actions, same_reasoning, scored_steps, unseen_steps
from thinkaloud.rollout.step import Step

END = "end"  # stands for the action of a program that is done
ANOTHER_ACTION, TOO_SOON, TOO_LATE = "another action", "ends too soon", "ends too late"


@dataclass(frozen=True)
class Advice:
    reasoning: str | None = None
    action: str | None = None
    disagreement: str | None = None  # its kind
    is_stack: bool = False


def advice_within(episode: Episode, spaces: Spaces, task: Task | None) -> Iterator[Advice | None]:
    """From a teacher that watched the episode. Where the agent has no thought, actions count."""
    for at in range(len(episode)):
        own, advised = at_step(episode.thoughts, at), at_step(episode.advised_thoughts, at)
        action = at_step(episode.advised_actions, at)
        kind = _compare_reasoning(task, own or None, advised)
        if not own and action is not None:
            kind = _compare_actions(episode.actions[at], action)
        named = None if action is None else action_text(spaces, action)
        yield Advice(advised, named, kind) if advised or named else None


def advice_from_trace(episode: Episode, trace: Episode, spaces: Spaces) -> Iterator[Advice]:
    """From the teacher's own episode on the same seed, up to the first action that differs.

    Learned procedures may have any names, so only the actions are compared.
    """
    reasoning = trace.thoughts if trace.stacks is None else trace.stacks
    for at in range(max(len(episode), len(trace))):
        own, right = at_step(episode.actions, at), at_step(trace.actions, at)
        if own is None and episode.outcome == Outcome.HALTED:
            return
        kind = _compare_actions(own, right)
        named = END if right is None else action_text(spaces, right)
        yield Advice(at_step(reasoning, at), named, kind, trace.stacks is not None)
        if kind:
            return


def advice_from_recording(
    recorded: Episode, steps: Sequence[Step], spaces: Spaces, task: Task | None, tolerance: float
) -> Iterator[Advice | None]:
    """From an episode in the agent's `spaces`, as `score_offline` scores its `steps` on it.

    An action that the agent has no name for is left out.
    """
    is_stack = recorded.thoughts is None or any(step.stack for step in steps)
    labels = recorded.stacks if is_stack else recorded.thoughts
    unseen = unseen_steps(spaces, recorded)
    for at, (step, scored) in enumerate(zip(steps, scored_steps(recorded), strict=True)):
        label, right = at_step(labels, at), recorded.actions[at]
        own = None if step.done else spaces.action.encode([step.action])[0]
        kind = (
            next((f"{name} is new to the agent" for name, new in unseen.items() if new[at]), None)
            or _compare_reasoning(task, step.stack if is_stack else step.thought, label, is_stack)
            or _compare_actions(own, right, tolerance)
        )
        named = None if unseen[spaces.action.name][at] else action_text(spaces, right)
        yield Advice(label, named, kind, is_stack) if scored else None


def _compare_reasoning(
    task: Task | None, own: str | None, advised: str | None, is_stack: bool = False
) -> str | None:
    if own is None or not advised or same_reasoning(own, advised, is_stack):
        return None
    if is_stack:
        return "other calls"
    compare = task.compare_thoughts if task else None
    return (compare and compare(own, advised)) or "another thought"


def _compare_actions(own: Any, right: Any, tolerance: float = 0) -> str | None:
    """None stands for the action of one that has ended."""
    if own is None or right is None:
        return TOO_SOON if own is None else TOO_LATE
    ours, theirs = np.array([own, right], float).reshape(2, 1, -1)
    return None if same_actions(ours, theirs, tolerance)[0] else ANOTHER_ACTION


def at_step(column: np.ndarray | None, step: int) -> Any:
    return None if column is None or step >= len(column) else column[step]
