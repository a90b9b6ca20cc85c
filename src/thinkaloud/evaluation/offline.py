"""Scoring a policy on recorded episodes, with no environment."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.stacks import same_calls
from thinkaloud.evaluation.intervals import mean_interval, wilson_interval
from thinkaloud.rollout.step import Step, take_steps

LANES = 128
CLOSE_ENOUGH = 0.1  # of a continuous action's standard deviation


@dataclass(frozen=True)
class OfflineScore:
    """The policy sees the recorded observations and actions, but only its own reasoning."""

    episodes: int
    steps: int
    success: float  # the share of actions that match, averaged over episodes
    interval: tuple[float, float]
    trace_error: float  # the share of episodes with any mismatch
    trace_error_interval: tuple[float, float]
    action_rmse: float | None  # for continuous actions
    reasoning_accuracy: float | None  # where steps are labelled

    def __str__(self) -> str:
        low, high = self.interval
        lines = [
            f"Actions matched: {self.success:.1%} (95% interval {low:.1%} to {high:.1%}) "
            f"in {self.episodes:,} episodes",
            f"Episodes with a mismatch: {self.trace_error:.1%}",
        ]
        if self.action_rmse is not None:
            lines.append(f"Root mean squared error: {self.action_rmse:.4g}")
        if self.reasoning_accuracy is not None:
            lines.append(f"Reasoning matched: {self.reasoning_accuracy:.1%}")
        return "\n".join(lines)


def replay(
    policy: Policy, spaces: Spaces, episodes: Iterable[Episode]
) -> Iterator[tuple[Episode, list[Step]]]:
    """What the policy would think and do at each step, and at the end if it should stop there."""
    for batch in batched(episodes, LANES, strict=False):
        states = [policy.start(episode.seed or 0) for episode in batch]
        lengths = [
            len(next(iter(e.observations.values()))) if spaces.self_ending else len(e)
            for e in batch
        ]
        steps: list[list[Step]] = [[] for _ in batch]
        for t in range(max(lengths)):
            lanes = [
                lane
                for lane, length in enumerate(lengths)
                if t < length and not (t and steps[lane][-1].done)
            ]
            if not lanes:
                break
            seen = [spaces.decode(batch[lane].observations, t) for lane in lanes]
            taken = [spaces.action.decode(batch[i].actions[t - 1]) if t else None for i in lanes]
            answers = take_steps(policy, [states[lane] for lane in lanes], seen, taken)
            for lane, step in zip(lanes, answers, strict=True):
                steps[lane].append(step)
        yield from zip(batch, steps, strict=True)


def score_offline(policy: Policy, spaces: Spaces, episodes: Iterable[Episode]) -> OfflineScore:
    shown, chosen, ended_rightly, reasoning_hits = [], [], [], []
    for episode, steps in replay(policy, spaces, episodes):
        scored = np.ones(len(episode), bool)
        if episode.origins is not None:
            scored = ~np.isin(episode.origins, (Origin.NOISE, Origin.DETOUR))
        if not scored.any():
            continue
        acted = [step.action for step in steps[: len(episode)] if not step.done]
        actions = np.full(episode.actions.shape, np.nan)
        actions[: len(acted)] = spaces.action.encode(acted)
        shown.append(episode.actions[scored].reshape(scored.sum(), -1))
        chosen.append(actions[scored].reshape(scored.sum(), -1))
        ended_rightly.append(len(steps) <= len(episode) or steps[-1].done or episode.truncated)
        reasoning_hits += _reasoning_hits(episode, steps, scored)
    if not shown:
        raise UserError("There are no steps to score.")

    continuous = spaces.action.kind is Kind.NUMBER
    tolerance = CLOSE_ENOUGH * np.concatenate(shown).std(axis=0) + 1e-6 if continuous else 0
    errors = [ours - theirs for ours, theirs in zip(chosen, shown, strict=True)]
    shares = [float((np.abs(error) <= tolerance).all(axis=1).mean()) for error in errors]
    wrong = sum(share < 1 or not ended for share, ended in zip(shares, ended_rightly, strict=True))
    low, high = mean_interval(shares)
    return OfflineScore(
        episodes=len(shares),
        steps=sum(map(len, shown)),
        success=float(np.mean(shares)),
        interval=(max(low, 0.0), min(high, 1.0)),
        trace_error=wrong / len(shares),
        trace_error_interval=wilson_interval(wrong, len(shares)),
        action_rmse=float(np.nanmean(np.concatenate(errors) ** 2) ** 0.5) if continuous else None,
        reasoning_accuracy=float(np.mean(reasoning_hits)) if reasoning_hits else None,
    )


def _reasoning_hits(episode: Episode, steps: Sequence[Step], scored: np.ndarray) -> list[bool]:
    hits = []
    for t in np.flatnonzero(scored[: len(steps)]).tolist():
        thought, stack = steps[t].thought, steps[t].stack
        if thought is not None and episode.thoughts is not None and episode.thoughts[t]:
            hits.append(thought.split() == episode.thoughts[t].split())
        elif stack and episode.stacks is not None and episode.stacks[t]:
            hits.append(same_calls(stack, episode.stacks[t]))
    return hits
