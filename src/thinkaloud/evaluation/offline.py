"""Scoring a policy on recorded episodes, with no environment.

Episodes may hold symbols beyond their field's `sizes`, which stand for values that the policy never
saw. A step with one is a miss.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from random import Random
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.stacks import same_calls
from thinkaloud.evaluation.intervals import mean_interval, share_interval, wilson_interval
from thinkaloud.rollout.step import Step, take_steps

BATCH = 128
CLOSE_ENOUGH = 0.1  # of continuous actions' standard deviation


class Baselines(NamedTuple):
    """The same measure, for two rules that ignore the observations."""

    constant: float  # always the scored data's commonest value, or its mean
    last: float  # the value recorded before, and the constant at first


@dataclass(frozen=True)
class OfflineScore:
    """The policy sees the recorded observations and actions, but only its own reasoning."""

    episodes: int
    steps: int
    # The share of actions that match or, if they are continuous, of their variance that is
    # explained. Like the actions' other measures, it gives each episode the same weight.
    success: float
    interval: tuple[float, float]
    trace_error: float  # the share of episodes with any mismatch
    trace_error_interval: tuple[float, float]
    action_rmse: float | None  # for continuous actions
    tolerance: float  # within which an action matches
    action_baselines: Baselines  # of `action_rmse` if there is one, or else of `success`
    reasoning_accuracy: float | None  # where steps are labelled
    reasoning_baselines: Baselines | None
    unseen: dict[str, int]  # for each field, the steps at which its value is new to the policy

    @property
    def title(self) -> str:
        """What `success` measures."""
        return "Actions matched" if self.action_rmse is None else "Variance explained"

    def __str__(self) -> str:
        (low, high), (constant, last) = self.interval, self.action_baselines
        # Enough decimals to tell the interval's ends apart.
        places = next((n for n in range(1, 6) if f"{low:.{n}%}" != f"{high:.{n}%}"), 6)
        lines = [
            f"{self.title}: {self.success:.{places}%} (95% interval {low:.{places}%} to "
            f"{high:.{places}%}) in {self.episodes:,} episodes"
        ]
        if self.action_rmse is None:
            lines.append(f"  the commonest action: {constant:.1%}; the last action: {last:.1%}")
            lines.append(f"Episodes with a mismatch: {self.trace_error:.1%}")
        else:
            lines.append(f"Root mean squared error: {self.action_rmse:.4g}")
            lines.append(f"  the mean action: {constant:.4g}; the last action: {last:.4g}")
        if self.reasoning_baselines is not None:
            constant, last = self.reasoning_baselines
            lines.append(f"Reasoning matched: {self.reasoning_accuracy:.1%}")
            lines.append(f"  the commonest label: {constant:.1%}; the last label: {last:.1%}")
        for name, count in self.unseen.items():
            lines.append(f"Missed because {name} is new to the agent: {count:,} steps")
        return "\n".join(lines)


def scored_steps(episode: Episode) -> np.ndarray:
    """Whether each step is a demonstration, and not a teacher's deliberate mistake."""
    return ~episode.mistaken


def unseen_steps(spaces: Spaces, episode: Episode) -> dict[str, np.ndarray]:
    """For each field and the action, whether each stored row holds a symbol that it lacks."""
    columns = {**episode.observations, spaces.action.name: episode.actions}
    return {f.name: _unseen_rows(f, columns[f.name]) for f in (*spaces.observation, spaces.action)}


def _unseen_rows(field: Field, rows: np.ndarray) -> np.ndarray:
    if not field.sizes or not len(rows):
        return np.zeros(len(rows), bool)
    symbols = rows.reshape(len(rows), -1, len(field.sizes))
    return ((symbols < 0) | (symbols >= field.sizes)).any(axis=(1, 2))


def same_actions(ours: np.ndarray, recorded: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Whether each pair of rows [steps, elements] matches. NaN, for no action, matches nothing."""
    return (np.abs(ours - recorded) <= tolerance).all(axis=1)


def same_reasoning(ours: str | None, label: str, is_stack: bool) -> bool:
    if not ours:
        return False
    return same_calls(ours, label) if is_stack else ours.split() == label.split()


def replay(
    policy: Policy, spaces: Spaces, episodes: Iterable[Episode], seed: int = 0
) -> Iterator[tuple[Episode, list[Step]]]:
    """The policy's reasoning and likeliest action at each step, and at the end if it may stop."""
    random, policy = Random(seed), policy.likeliest()
    for batch in batched(episodes, BATCH, strict=False):
        states = [policy.start(random.getrandbits(32)) for _ in batch]
        observations, previous = zip(*(_inputs(spaces, episode) for episode in batch), strict=True)
        lengths = [
            len(next(iter(e.observations.values()))) if spaces.self_ending else len(e)
            for e in batch
        ]
        steps: list[list[Step]] = [[] for _ in batch]
        for t in range(max(lengths)):
            going = [i for i, n in enumerate(lengths) if t < n and not (t and steps[i][-1].done)]
            if not going:
                break
            seen = [spaces.decode(observations[i], t) for i in going]
            answers = take_steps(
                policy, [states[i] for i in going], seen, [previous[i][t] for i in going]
            )
            for i, step in zip(going, answers, strict=True):
                steps[i].append(step)
        yield from zip(batch, steps, strict=True)


def _inputs(spaces: Spaces, episode: Episode) -> tuple[Columns, list[Any]]:
    """Observations and previous actions, with stand-ins for those that the policy can't read."""
    columns, unseen = dict(episode.observations), unseen_steps(spaces, episode)
    for name in (field.name for field in spaces.observation if unseen[field.name].any()):
        columns[name] = columns[name].copy()
        columns[name][unseen[name]] = 0
    actions = zip(episode.actions, unseen[spaces.action.name], strict=True)
    return columns, [None, *(None if new else spaces.action.decode(row) for row, new in actions)]


def score_offline(
    policy: Policy, spaces: Spaces, episodes: Iterable[Episode], seed: int = 0
) -> OfflineScore:
    tables, ended_rightly, labelled = [], [], []
    unseen: Counter[str] = Counter()
    for episode, steps in replay(policy, spaces, episodes, seed):
        if not (scored := scored_steps(episode)).any():
            continue
        count = len(episode)
        recorded = episode.actions.reshape(count, -1).astype(float)
        ours, last = np.full((2, *recorded.shape), np.nan)
        acted = spaces.action.encode([step.action for step in steps[:count] if not step.done])
        ours[: len(acted)], last[1:] = acted.reshape(-1, ours.shape[1]), recorded[:-1]
        for name, rows in unseen_steps(spaces, episode).items():
            new = rows[:count] & scored
            ours[new] = np.nan
            unseen[name] += int(new.sum())
        tables.append(np.stack([recorded, ours, last])[:, scored])
        ended_rightly.append(len(steps) <= count or steps[-1].done or episode.truncated)
        labelled += _labelled_steps(episode, steps, scored)
    if not tables:
        raise UserError("There are no steps to score.")

    lengths = np.array([table.shape[1] for table in tables])
    recorded, ours, last = np.concatenate(tables, axis=1)

    def by_episode(values: np.ndarray) -> list[float]:
        return (np.add.reduceat(values, lengths.cumsum() - lengths, dtype=float) / lengths).tolist()

    def filled(rows: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), constant, rows)

    weights, rmse, tolerance = np.repeat(1 / lengths, lengths), None, 0.0
    if spaces.action.kind is Kind.NUMBER:
        constant = np.average(recorded, axis=0, weights=weights)
        # A missing action has no error of its own, so it is given the mean action's.
        errors = [
            by_episode(((filled(rows) - recorded) ** 2).mean(axis=1))
            for rows in (ours, constant, last)
        ]
        rmse, *baselines = np.sqrt(np.mean(errors, axis=1)).tolist()
        spread = baselines[0] if np.ptp(recorded, axis=0).any() else abs(constant).max() or 1.0
        tolerance, unexplained = CLOSE_ENOUGH * spread, np.divide(errors[0], spread**2)
        low, high = mean_interval(unexplained.tolist())
        success, interval = 1 - unexplained.mean(), (1 - high, min(1 - low, 1.0))
    else:
        distinct, which = np.unique(recorded, axis=0, return_inverse=True)
        constant = distinct[np.bincount(which, weights).argmax()]
        shares = [by_episode(same_actions(x, recorded)) for x in (ours, constant, filled(last))]
        success, *baselines = np.mean(shares, axis=1).tolist()
        interval = share_interval(shares[0], len(recorded))

    flawless = np.equal(by_episode(same_actions(ours, recorded, tolerance)), 1) & ended_rightly
    wrong = int((~flawless).sum())
    reasoning_accuracy, reasoning_baselines = _score_reasoning(labelled)
    return OfflineScore(
        episodes=len(tables),
        steps=len(recorded),
        success=float(success),
        interval=interval,
        trace_error=wrong / len(tables),
        trace_error_interval=wilson_interval(wrong, len(tables)),
        action_rmse=rmse,
        tolerance=float(tolerance),
        action_baselines=Baselines(*baselines),
        reasoning_accuracy=reasoning_accuracy,
        reasoning_baselines=reasoning_baselines,
        unseen=dict(+unseen),
    )


class _LabelledStep(NamedTuple):
    label: str
    is_stack: bool
    ours: str | None  # None once the policy has ended
    last: str | None  # the episode's label before this one


def _labelled_steps(
    episode: Episode, steps: Sequence[Step], scored: np.ndarray
) -> list[_LabelledStep]:
    """The steps that are labelled with the kind of reasoning that the policy gives."""
    is_stack = any(step.stack for step in steps)
    labels = episode.stacks if is_stack else episode.thoughts
    ours = {t: step.stack if is_stack else step.thought for t, step in enumerate(steps)}
    if labels is None or all(text is None for text in ours.values()):
        return []
    times = np.flatnonzero(scored & labels.astype(bool)).tolist()
    pairs = zip(times, [None, *labels[times]], strict=False)
    return [_LabelledStep(labels[t], is_stack, ours.get(t), last) for t, last in pairs]


def _score_reasoning(steps: list[_LabelledStep]) -> tuple[float | None, Baselines | None]:
    if not steps:
        return None, None
    [(commonest, _)] = Counter(step.label for step in steps).most_common(1)
    hits = [
        [same_reasoning(text, label, is_stack) for text in (ours, commonest, last or commonest)]
        for label, is_stack, ours, last in steps
    ]
    accuracy, *baselines = np.mean(hits, axis=0).tolist()
    return accuracy, Baselines(*baselines)
