"""The outcome of an episode in a user's environment, however it was recorded."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from thinkaloud.core.episode import Outcome
from thinkaloud.core.task import Ending
from thinkaloud.tasks.babyai import conventions


def reported_outcome(info: Mapping[str, Any]) -> Outcome:
    """How an episode ended, where its last info says so."""
    for key in ("is_success", "success"):
        if info.get(key) is not None:
            return Outcome.SUCCESS if info[key] else Outcome.FAILURE
    return Outcome.UNKNOWN


def rewards_only_success(observation: gym.Space, name: str | None = None) -> bool:
    """Whether an environment with this space or id is known to reward success and nothing else."""
    return conventions.hold_for(observation, name)


def judge_gymnasium(ending: Ending) -> Outcome:
    env = ending.env
    if (reported := reported_outcome(ending.info)) is not Outcome.UNKNOWN:
        return reported
    # A wrapper may change the observations, but the rewards mean the same.
    if rewards_only_success(getattr(env.unwrapped, "observation_space", env.observation_space)):
        return Outcome.SUCCESS if ending.terminated and ending.reward > 0 else Outcome.FAILURE
    # The threshold is meant for the mean, so an episode below it may be a fine demonstration.
    threshold = env.spec.reward_threshold if env.spec else None
    if threshold is not None and sum(ending.rewards) >= threshold:
        return Outcome.SUCCESS
    return Outcome.UNKNOWN
