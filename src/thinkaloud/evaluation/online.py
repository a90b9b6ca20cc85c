"""Scoring a policy by running it in its environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.policy import Policy
from thinkaloud.core.task import Task
from thinkaloud.evaluation.intervals import reward_interval, wilson_interval
from thinkaloud.evaluation.measures import Measure
from thinkaloud.rollout.loop import roll_out


@dataclass(frozen=True)
class Score:
    task: str
    episodes: int
    success: float | None  # None where the task has rewards but no notion of success
    interval: tuple[float, float] | None
    mean_reward: float
    reward_interval: tuple[float, float]
    median_steps: float
    trace_error: float | None  # for tasks with exact traces
    details: dict[str, Any] = field(default_factory=dict)
    unknown: int = 0  # episodes with no outcome, which `success` counts as unsuccessful

    @property
    def measures(self) -> list[Measure]:
        measures = []
        if self.success is not None and self.unknown:
            note = f"{self.unknown:,} of the {self.episodes:,} outcomes are unknown"
            measures.append(Measure("Known successes", self.success, note=note))
        elif self.success is not None:
            measures.append(Measure("Success", self.success, self.interval))
        if self.trace_error is not None:
            measures.append(Measure("Trace error", self.trace_error))
        else:
            measures.append(Measure("Mean reward", self.mean_reward, self.reward_interval, ".3f"))
        return [*measures, Measure("Median steps", self.median_steps, form="g")]

    def __str__(self) -> str:
        heading = f"{self.task}, {self.episodes:,} unseen episodes"
        return "\n".join([heading, *map(str, self.measures), *_outline(self.details, "")])


def _outline(details: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in details.items():
        name = key.replace("_", " ") if indent else key.replace("_", " ").capitalize()
        if isinstance(value, dict) and "interval" in value:
            share = Measure(name, value["success"], value["interval"])
            lines.append(f"{indent}{share}, {value['episodes']} episodes")
        elif isinstance(value, dict):
            lines += [f"{indent}{name}:", *_outline(value, indent + "  ")] if value else []
        elif value is not None:
            shown = round(value, 4) if isinstance(value, float) else value
            lines.append(f"{indent}{name}: {shown}")
    return lines


def play_episodes(
    task: Task, policy: Policy, seeds: Sequence[int], **options: Any
) -> list[Episode]:
    """Roll out, as `roll_out` does, and hold tasks with exact traces to the teacher's."""
    episodes = list(roll_out(task, policy, seeds, **options))
    if not task.exact_traces or (teacher := task.clean_teacher()) is None:
        return episodes
    pairs = zip(episodes, roll_out(task, teacher, seeds[: len(episodes)]), strict=True)
    return [_held_to(episode, reference) for episode, reference in pairs]


def _held_to(episode: Episode, reference: Episode) -> Episode:
    if episode.outcome == Outcome.HALTED:
        return episode
    same = np.array_equal(episode.actions, reference.actions)
    same = same and episode.truncated == reference.truncated
    return replace(episode, outcome=Outcome.SUCCESS if same else Outcome.FAILURE)


def score_episodes(task: Task, episodes: Sequence[Episode]) -> Score:
    count = len(episodes)
    successes = sum(episode.outcome == Outcome.SUCCESS for episode in episodes)
    unknown = sum(episode.outcome == Outcome.UNKNOWN for episode in episodes)
    judged = successes > 0 or not unknown
    rewards = [episode.total_reward for episode in episodes]
    return Score(
        task=task.spec.name,
        episodes=count,
        success=successes / count if judged else None,
        interval=wilson_interval(successes, count) if judged else None,
        mean_reward=float(np.mean(rewards)),
        reward_interval=reward_interval(rewards),
        median_steps=float(np.median([len(episode) for episode in episodes])),
        trace_error=(count - successes) / count if task.exact_traces else None,
        unknown=unknown,
    )
