"""The outcome of an episode in a user's environment, however it was recorded."""

from thinkaloud.core.episode import Outcome
from thinkaloud.core.gym_spaces import is_minigrid, reported_outcome
from thinkaloud.core.task import Ending


def judge_gymnasium(ending: Ending) -> Outcome:
    env = ending.env
    if (reported := reported_outcome(ending.info)) is not Outcome.UNKNOWN:
        return reported
    # A wrapper may hide Minigrid's observations, but its rewards mean the same.
    if is_minigrid(getattr(env.unwrapped, "observation_space", env.observation_space)):
        return Outcome.SUCCESS if ending.terminated and ending.reward > 0 else Outcome.FAILURE
    # The threshold is meant for the mean, so an episode below it may be a fine demonstration.
    threshold = env.spec.reward_threshold if env.spec else None
    if threshold is not None and sum(ending.rewards) >= threshold:
        return Outcome.SUCCESS
    return Outcome.UNKNOWN
