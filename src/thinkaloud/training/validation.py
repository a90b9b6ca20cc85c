"""Validating during training: in the environment, or else on held-out episodes."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task
from thinkaloud.data.stream import EpisodeStream
from thinkaloud.evaluation.offline import score_offline
from thinkaloud.evaluation.online import play_episodes, score_episodes

# Work, in trained frames.
_BATCH_WORK = 16  # of stepping a batch, however small
_PLAYED_WORK, _REPLAYED_WORK = 2, 1  # of each step in it
_HEADROOM = 1.5  # over what episodes are expected to take


class Validation(NamedTuple):
    score: float  # higher is better
    margin: float  # a difference that chance could make; infinite if episodes were cut short
    perfect: bool
    metrics: Mapping[str, float]


@dataclass
class Meter:
    """A validation's work: counted or, given the work of a second, timed."""

    allowance: float
    pace: float | None = None
    counted: float = 0.0
    cut_short: int = 0  # episodes

    def __post_init__(self) -> None:
        self._started = time.monotonic()

    @property
    def spent(self) -> float:
        return self.pace * (time.monotonic() - self._started) if self.pace else self.counted

    def is_last_step(self, step_work: int, episodes: int) -> bool:
        self.counted += _BATCH_WORK + step_work * episodes
        self.cut_short = episodes if self.spent >= self.allowance else 0
        return self.cut_short > 0


@dataclass(frozen=True)
class Validator:
    score: Callable[[int, Callable[[int], bool]], Validation]  # on the first so many episodes
    episodes: int
    step_work: int
    steps: float  # of a demonstration

    def expected_work(self, episode_work: float | None) -> float:
        """Of all the episodes, given that of one in the last validation."""
        first_guess = (1 + self.steps) * (self.step_work + _BATCH_WORK / self.episodes)
        return self.episodes * (episode_work or first_guess)

    def affordable(self, allowance: float, episode_work: float | None) -> int:
        share = allowance / (_HEADROOM * self.expected_work(episode_work))
        return max(1, int(self.episodes * min(share, 1)))

    def __call__(self, episodes: int, meter: Meter) -> Validation:
        """Episodes that are under way when the allowance runs out count as they stand."""
        result = self.score(episodes, partial(meter.is_last_step, self.step_work))
        if not meter.cut_short:
            return result
        metrics = {**result.metrics, "cut_short": meter.cut_short}
        return Validation(result.score, math.inf, False, metrics)


def validator(
    policy: Policy, task: Task | None, seeds: range, spaces: Spaces, stream: EpisodeStream
) -> Validator | None:
    def in_environment(count: int, is_last_step: Callable[[int], bool]) -> Validation:
        assert task is not None
        options = {"batch_size": 256, "is_last_step": is_last_step}
        played = play_episodes(task.quickened(), policy, seeds[:count], **options)
        score = score_episodes(task, played)
        metrics = {
            name: getattr(score, name) for name in ("mean_reward", "median_steps", "episodes")
        }
        if score.success is None or score.interval is None or not task.pass_or_fail:
            return Validation(score.mean_reward, _width(score.reward_interval), False, metrics)
        margin, perfect = _width(score.interval), score.success == 1
        return Validation(score.success, margin, perfect, {"success": score.success, **metrics})

    def on_held_out(count: int, is_last_step: Callable[[int], bool]) -> Validation:
        score = score_offline(policy, spaces, held_out[:count], is_last_step=is_last_step)
        name = "action_match" if score.action_rmse is None else "variance_explained"
        metrics = {name: score.success}
        if score.reasoning_accuracy is not None:
            metrics["reasoning_match"] = score.reasoning_accuracy
        perfect = min(metrics.values()) == 1
        metrics["episodes"] = score.episodes
        return Validation(score.success, _width(score.interval), perfect, metrics)

    held_out, steps = stream.held_out(), stream.steps / len(stream)
    Random(0).shuffle(held_out)  # so that the first few stand for all
    held_out.sort(key=lambda each: each.mistaken[:1].all())  # and have a step to score
    if task is not None and seeds:
        return Validator(in_environment, len(seeds), _PLAYED_WORK, steps)
    return Validator(on_held_out, len(held_out), _REPLAYED_WORK, steps) if held_out else None


def _width(interval: tuple[float, float]) -> float:
    """The whole of it, since both scores that are compared have an error, and one is a maximum."""
    return interval[1] - interval[0]
