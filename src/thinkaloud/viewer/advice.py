"""What a teacher would have thought and done, or a recording holds, and where the agent differs.

Whether two steps match is decided as `eval` decides it. This only names the difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.task import Task
from thinkaloud.evaluation import comparison
from thinkaloud.evaluation.replay import unseen_steps
from thinkaloud.rollout.step import Step
from thinkaloud.viewer.values import at_step, exact_action, shown_names

END = "end"  # stands for the action of a program that is done


class Verdict(NamedTuple):
    agrees: bool
    text: str


@dataclass(frozen=True)
class Advice:
    """It has a verdict on whatever was compared, and on nothing else."""

    thought: str | None = None
    stack: str | None = None
    action: str | None = None
    on_reasoning: Verdict | None = None
    on_action: Verdict | None = None

    @property
    def disagreement(self) -> str | None:
        verdicts = filter(None, (self.on_reasoning, self.on_action))
        return next((text for agrees, text in verdicts if not agrees), None)


def advice_within(episode: Episode, spaces: Spaces, task: Task | None) -> Iterator[Advice | None]:
    """From a teacher that watched the episode. Where the agent has no thought, actions count."""
    for at in range(len(episode)):
        own, advised = at_step(episode.thoughts, at), at_step(episode.advised_thoughts, at)
        action = at_step(episode.advised_actions, at)
        named = None if action is None else exact_action(spaces, action)
        on_thought = _compare_thoughts(task, own, advised) if own and advised else None
        compared = not own and action is not None
        on_action = _compare_actions(spaces, episode.actions[at], action) if compared else None
        yield Advice(advised, None, named, on_thought, on_action) if advised or named else None


def advice_from_trace(episode: Episode, trace: Episode, spaces: Spaces) -> Iterator[Advice]:
    """From the teacher's own episode on the same seed, up to the first action that differs.

    Learned procedures may have any names, so only the actions are compared.
    """
    for at in range(max(len(episode), len(trace))):
        own, right = at_step(episode.actions, at), at_step(trace.actions, at)
        if own is None and episode.outcome == Outcome.HALTED:
            return
        verdict = _compare_actions(spaces, own, right)
        named = END if right is None else exact_action(spaces, right)
        yield Advice(at_step(trace.thoughts, at), at_step(trace.stacks, at), named, None, verdict)
        if not verdict.agrees:
            return


def verdicts_on_recording(
    recorded: Episode,
    steps: Sequence[Step],
    spaces: Spaces,
    task: Task | None,
    tolerance: ArrayLike,
) -> Iterator[tuple[Verdict | None, Verdict | None]]:
    """On the reasoning and the action of each step that `eval` scores, in the agent's `spaces`."""
    unseen, inferred = unseen_steps(spaces, recorded), comparison.is_inferred(recorded)
    calls = any(step.stack is not None for step in steps)
    thinks = any(step.thought is not None for step in steps)
    for at, (step, mistaken) in enumerate(zip(steps, recorded.mistaken, strict=False)):
        thought, stack = at_step(recorded.thoughts, at), at_step(recorded.stacks, at)
        on_reasoning = None
        if calls and stack:
            same = comparison.same_reasoning(step.stack or "", stack, is_stack=True)
            on_reasoning = Verdict(same, "same calls" if same else "other calls")
        elif thinks and thought:
            on_reasoning = _compare_thoughts(task, step.thought or "", thought)
        own = None if step.done else spaces.action.encode([step.action])[0]
        on_action = _compare_actions(spaces, own, recorded.actions[at], tolerance)
        if new := next((name for name, rows in unseen.items() if rows[at]), None):
            on_action = Verdict(False, f"{new} is new to the agent")
        yield (None, None) if mistaken else (None if inferred[at] else on_reasoning, on_action)


def _compare_thoughts(task: Task | None, own: str, advised: str) -> Verdict:
    if comparison.same_reasoning(own, advised, is_stack=False):
        return Verdict(True, "same thought")
    compare = task.compare_thoughts if task else None
    return Verdict(False, (compare and compare(own, advised)) or "another thought")


def _compare_actions(spaces: Spaces, own: Any, right: Any, tolerance: ArrayLike = 0) -> Verdict:
    """None stands for the action of one that has ended."""
    if own is None or right is None:
        return Verdict(False, "ends too soon" if own is None else "ends too late")
    if spaces.action.kind is Kind.NUMBER:
        return _compare_numbers(spaces.action, own, right, tolerance)
    ours, theirs = comparison.hashable(np.array([own, right]))
    if comparison.same_action(ours, theirs):
        return Verdict(True, "same action")
    if spaces.action.kind is not Kind.TEXT:
        return Verdict(False, "another action")
    if not comparison.tool_name(theirs):
        return Verdict(False, f"another action, token F1 {comparison.token_f1(ours, theirs):.0%}")
    if comparison.same_tool(ours, theirs):
        return Verdict(False, "other arguments")
    return Verdict(False, "another tool" if comparison.tool_name(ours) else "no tool call")


def _compare_numbers(field: Field, own: Any, right: Any, tolerance: ArrayLike) -> Verdict:
    """It names the element that is furthest off for its tolerance."""
    ours, theirs = np.array([own, right], float).reshape(2, -1)
    errors, off = np.abs(ours - theirs), ~comparison.near_enough(ours, theirs, tolerance)
    if not off.any():
        return Verdict(True, "near enough" if errors.any() else "same action")
    worst = int(np.argmax(errors / np.where(tolerance, tolerance, 1)))
    name = f"{shown_names(field)[worst]} " * (len(errors) > 1)
    others = f", and {off.sum() - 1} more" if off.sum() > 1 else ""
    return Verdict(False, f"{name}off by {errors[worst]:.3g}{others}")
