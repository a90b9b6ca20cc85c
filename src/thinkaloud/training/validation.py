"""Validating during training: in the environment, or else on held-out episodes."""

from collections.abc import Callable

from thinkaloud.core.episode import Episode
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task
from thinkaloud.evaluation.offline import score_offline
from thinkaloud.evaluation.online import play_episodes, score_episodes
from thinkaloud.training.trainer import Validation


def validator(
    policy: Policy, task: Task | None, seeds: range, spaces: Spaces, held_out: list[Episode]
) -> Callable[[], Validation] | None:
    def in_environment() -> Validation:
        assert task is not None
        score = score_episodes(task, play_episodes(task.quickened(), policy, seeds, batch_size=256))
        metrics = {"mean_reward": score.mean_reward, "median_steps": score.median_steps}
        if score.success is None or score.interval is None or not task.pass_or_fail:
            return Validation(score.mean_reward, _width(score.reward_interval), False, metrics)
        margin, perfect = _width(score.interval), score.success == 1
        return Validation(score.success, margin, perfect, {"success": score.success, **metrics})

    def on_held_out() -> Validation:
        score = score_offline(policy, spaces, held_out)
        name = "action_match" if score.action_rmse is None else "variance_explained"
        metrics = {name: score.success}
        if score.reasoning_accuracy is not None:
            metrics["reasoning_match"] = score.reasoning_accuracy
        perfect = min(metrics.values()) == 1
        return Validation(score.success, _width(score.interval), perfect, metrics)

    if task is not None and seeds:
        return in_environment
    return on_held_out if held_out else None


def _width(interval: tuple[float, float]) -> float:
    """The whole of it, since both scores that are compared have an error, and one is a maximum."""
    return interval[1] - interval[0]
