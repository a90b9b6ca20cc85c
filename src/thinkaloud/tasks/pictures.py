"""Pictures of recorded episodes. Datasets store none, so the environment runs them again."""

from contextlib import closing

import numpy as np

from thinkaloud.core.drawing import Picture, Row
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns
from thinkaloud.core.task import Task
from thinkaloud.tasks.babyai.drawing import draw_view


def row_at(columns: Columns, step: int) -> Row:
    """The observation at `step`. Where the final one wasn't kept, the last stands in for it."""
    return {name: column[min(step, len(column) - 1)] for name, column in columns.items()}


def draw_known_format(row: Row) -> Picture | None:
    """An observation that a built-in task recognises as its own kind, wherever it comes from."""
    return draw_view(row)


def replay_pictures(task: Task, episode: Episode, steps: int) -> list[Picture] | None:
    """The world before each of the first `steps` actions and after the last.

    None, if the episode's seed and actions don't bring about its observations.
    """
    if episode.seed is None or task.draw is None:
        return None
    with closing(task.make_env()) as env:
        observation, ended, pictures = env.reset(seed=episode.seed)[0], False, []
        for step in range(steps + 1):
            seen = row_at(task.spaces.encode([observation]), 0)
            if not _agrees(seen, episode.observations, step) or (ended and step < steps):
                return None
            pictures.append(task.draw(env, seen))
            if step < steps:
                action = task.spaces.action.decode(episode.actions[step])
                observation, _, terminated, truncated, _ = env.step(action)
                ended = terminated or truncated
    return pictures


def _agrees(seen: Row, stored: Columns, step: int) -> bool:
    return seen.keys() == stored.keys() and all(
        step >= len(column) or np.array_equal(seen[name], column[step])
        for name, column in stored.items()
    )
