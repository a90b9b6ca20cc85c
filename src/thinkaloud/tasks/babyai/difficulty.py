"""The paper's two measures of a level's difficulty."""

from typing import Any

from thinkaloud.tasks.babyai.bounded_bot import BoundedBot
from thinkaloud.tasks.babyai.safety import tasks_of

_BIN = 50
_HARDEST_BIN = 425


def behavioural_difficulty(env: Any, seed: int) -> int:
    """The middle of the bin of the bot's solution length, or -1 if it finds none."""
    observation = env.reset(seed=seed)[0]
    bot = BoundedBot(env)
    for steps in range(1, env.unwrapped.max_steps):
        if (action := bot.suggest(observation["image"])) is None:
            break
        observation, reward, *_ = env.step(action)
        if reward > 0:
            return min(steps // _BIN * _BIN + _BIN // 2, _HARDEST_BIN)
    return -1


def cognitive_difficulty(env: Any, seed: int) -> int:
    """One for each task, two for putting, and one more if there is an order."""
    mission = env.reset(seed=seed)[0]["mission"]
    tasks = len(list(tasks_of(env.unwrapped.instrs)))
    return tasks + mission.count("put ") + (", then " in mission or " after you " in mission)
