"""Scoring a policy on recorded episodes, with no environment.

A step with a value that the policy never saw is a miss.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.evaluation.accuracy import Answer, accuracy, answers_at, squared_error
from thinkaloud.evaluation.comparison import (
    hashable,
    is_inferred,
    same_action,
    same_reasoning,
    same_tool,
    token_f1,
    tool_name,
)
from thinkaloud.evaluation.intervals import mean_interval, share_interval, wilson_interval
from thinkaloud.evaluation.measures import Baselines, Measure
from thinkaloud.evaluation.replay import replay, unseen_steps
from thinkaloud.rollout.step import Step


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
    action_baselines: Baselines  # of `action_rmse` if there is one, or else of `success`
    unseen: dict[str, int]  # for each field, the steps at which its value is new to the policy
    action_rmse: float | None = None  # for continuous actions
    tolerance: tuple[float, ...] = ()  # within which each of their elements matches
    action_f1: float | None = None  # for text actions
    action_f1_baselines: Baselines | None = None
    tool_accuracy: float | None = None  # where the recorded action is a tool call
    tool_baselines: Baselines | None = None
    argument_accuracy: float | None = None  # the right tool, with all the right arguments
    argument_baselines: Baselines | None = None
    reasoning_accuracy: float | None = None  # where steps are labelled
    reasoning_baselines: Baselines | None = None
    reasoning_f1: float | None = None  # for thoughts
    reasoning_f1_baselines: Baselines | None = None
    inferred: int = 0  # steps whose reasoning isn't scored, since a model filled it in

    @property
    def title(self) -> str:
        """What `success` measures."""
        return "Actions matched" if self.action_rmse is None else "Variance explained"

    @property
    def measures(self) -> list[Measure]:
        if self.action_rmse is None:
            note = _baselines_text(self.action_baselines, "action")
            measures = [
                Measure(self.title, self.success, self.interval, note=note),
                Measure("Episodes with a mismatch", self.trace_error, self.trace_error_interval),
            ]
        else:
            note = "the mean action: {:.4g}; the last action: {:.4g}".format(*self.action_baselines)
            measures = [
                Measure(self.title, self.success, self.interval),
                Measure("Root mean squared error", self.action_rmse, form=".4g", note=note),
            ]
        for name, value, baselines, noun in [
            ("Token F1 of actions", self.action_f1, self.action_f1_baselines, "action"),
            ("Right tool", self.tool_accuracy, self.tool_baselines, "tool"),
            ("Right tool and arguments", self.argument_accuracy, self.argument_baselines, "call"),
            ("Reasoning matched", self.reasoning_accuracy, self.reasoning_baselines, "label"),
            ("Token F1 of thoughts", self.reasoning_f1, self.reasoning_f1_baselines, "label"),
        ]:
            if value is not None and baselines is not None:
                measures.append(Measure(name, value, note=_baselines_text(baselines, noun)))
        return measures

    @property
    def remarks(self) -> list[str]:
        lines = [
            f"Missed because {name} is new to the agent: {count:,} steps"
            for name, count in self.unseen.items()
        ]
        if self.inferred:
            lines.append(f"Reasoning not scored, since it was inferred: {self.inferred:,} steps")
        return lines

    def __str__(self) -> str:
        first, newline, rest = "\n".join([*map(str, self.measures), *self.remarks]).partition("\n")
        return f"{first} in {self.episodes:,} episodes{newline}{rest}"


def _baselines_text(baselines: Baselines, noun: str) -> str:
    return f"the commonest {noun}: {baselines.constant:.1%}; the last {noun}: {baselines.last:.1%}"


def score_offline(
    policy: Policy, spaces: Spaces, episodes: Iterable[Episode], seed: int = 0, **options: Any
) -> OfflineScore:
    scorer = OfflineScorer(spaces)
    for number, (episode, steps) in enumerate(replay(policy, spaces, episodes, seed, **options)):
        scorer.add(episode, steps, number)
    return scorer.finish()[0]


class OfflineScorer:
    """Takes each episode with the policy's steps on it, as `replay` gives them."""

    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        self._numbers: list[int] = []  # of the episodes that have a step to score
        self._steps = self._inferred = 0
        self._ended_rightly: list[bool] = []
        self._unseen: Counter[str] = Counter()
        self._vectors: list[np.ndarray] = []
        self._actions: list[Counter[Answer]] = []
        self._calls: list[Counter[Answer]] = []
        self._thoughts: Counter[Answer] = Counter()
        self._stacks: Counter[Answer] = Counter()

    def add(self, episode: Episode, steps: Sequence[Step], number: int) -> None:
        if (scored := ~episode.mistaken).any():
            self._numbers.append(number)
            self._steps += int(scored.sum())
            ended = len(steps) <= len(episode) or steps[-1].done
            self._ended_rightly.append(ended or episode.truncated)
            self._add_actions(episode, steps, scored)
            self._add_reasoning(episode, steps, scored)

    def _add_actions(self, episode: Episode, steps: Sequence[Step], scored: np.ndarray) -> None:
        count, field = len(episode), self._spaces.action
        acted = field.encode([step.action for step in steps[:count] if not step.done])
        answered = np.arange(count) < len(acted)
        for name, rows in unseen_steps(self._spaces, episode).items():
            answered &= ~rows[:count]
            self._unseen[name] += int((rows[:count] & scored).sum())
        acted = acted[answered[: len(acted)]]
        if field.kind is Kind.NUMBER:
            table = np.full((3, *episode.actions.shape), np.nan)
            table[0], table[1, answered] = episode.actions, acted
            table[2, 1:] = episode.actions[:-1]
            self._vectors.append(table.reshape(3, count, -1)[:, scored])
            return
        recorded, times = hashable(episode.actions), np.flatnonzero(scored).tolist()
        ours = dict(zip(np.flatnonzero(answered).tolist(), hashable(acted), strict=True))
        last = [None, *recorded]
        self._actions.append(Counter(Answer(recorded[t], ours.get(t), last[t]) for t in times))
        if field.kind is Kind.TEXT and (calls := [t for t in times if tool_name(recorded[t])]):
            self._calls.append(answers_at(calls, recorded, ours))

    def _add_reasoning(self, episode: Episode, steps: Sequence[Step], scored: np.ndarray) -> None:
        """Of the kind that the policy gives."""
        given, inferred = np.zeros(len(episode), bool), is_inferred(episode)
        for answers, labels, own in [
            (self._thoughts, episode.thoughts, [step.thought for step in steps]),
            (self._stacks, episode.stacks, [step.stack for step in steps]),
        ]:
            if labels is not None and any(text is not None for text in own):
                given = labels.astype(bool) & scored
                times = np.flatnonzero(given & ~inferred).tolist()
                answers.update(answers_at(times, labels, dict(enumerate(own))))
        self._inferred += int((given & inferred).sum())

    def finish(self) -> tuple[OfflineScore, dict[int, float]]:
        """The score, and each episode's own `success` by its number."""
        if not (count := len(self._numbers)):
            raise UserError("There are no steps to score.")
        more = self._text_scores()
        if self._vectors:
            error = squared_error(self._vectors)
            low, high = mean_interval(error.unexplained.tolist())
            successes, interval = 1 - error.unexplained, (1 - high, min(1 - low, 1.0))
            flawless, baselines = error.flawless, error.baselines
            more |= {"action_rmse": error.root_mean, "tolerance": error.tolerance}
        else:
            successes, baselines = accuracy(self._actions, same_action)
            flawless, interval = successes == 1, share_interval(successes.tolist(), self._steps)
        wrong = int((~(flawless & self._ended_rightly)).sum())
        score = OfflineScore(
            episodes=count,
            steps=self._steps,
            success=float(successes.mean()),
            interval=interval,
            trace_error=wrong / count,
            trace_error_interval=wilson_interval(wrong, count),
            action_baselines=baselines,
            unseen=dict(+self._unseen),
            inferred=self._inferred,
            **more,
        )
        return score, dict(zip(self._numbers, successes.tolist(), strict=True))

    def _text_scores(self) -> dict[str, Any]:
        """Labels are pooled, since some episodes may have few."""
        found = {}
        if self._spaces.action.kind is Kind.TEXT:
            found["action_f1", "action_f1_baselines"] = accuracy(self._actions, token_f1)
        if self._calls:
            found["tool_accuracy", "tool_baselines"] = accuracy(self._calls, same_tool, tool_name)
            found["argument_accuracy", "argument_baselines"] = accuracy(self._calls, same_action)
        if labels := self._stacks or self._thoughts:
            same = partial(same_reasoning, is_stack=bool(self._stacks))
            found["reasoning_accuracy", "reasoning_baselines"] = accuracy([labels], same)
        if self._thoughts:
            found["reasoning_f1", "reasoning_f1_baselines"] = accuracy([self._thoughts], token_f1)
        return {
            name: value
            for names, each in found.items()
            for name, value in zip(names, (each.mean, each.baselines), strict=True)
        }
