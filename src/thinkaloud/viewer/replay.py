"""Drawing an episode's world. Episodes store no scenes, so the environment runs them again."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns
from thinkaloud.core.task import Task
from thinkaloud.viewer.observations import Row
from thinkaloud.viewer.shapes import Picture
from thinkaloud.viewer.worlds import WORLDS

if TYPE_CHECKING:
    import gymnasium as gym


def row_at(columns: Columns, step: int) -> Row:
    """The observation at `step`. Where the final one wasn't kept, the last stands in for it."""
    return {name: column[min(step, len(column) - 1)] for name, column in columns.items()}


def draw_world(task: Task, env: gym.Env, row: Row) -> Picture | None:
    scene = task.scene(env) if task.scene else None
    return WORLDS[scene["kind"]](scene, row) if scene and scene["kind"] in WORLDS else None


def replay(task: Task, episode: Episode, steps: int) -> Sequence[Picture | None] | None:
    """The world before each of the first `steps` actions and after the last.

    None, if the episode's seed and actions don't bring about its observations.
    """
    if episode.seed is None:
        return None
    with closing(task.make_env()) as env:
        seen = task.spaces.encode([env.reset(seed=episode.seed)[0]])
        pictures, ended = [], False
        for step in range(steps + 1):
            if not _agrees(seen, episode.observations, step):
                return None
            pictures.append(draw_world(task, env, row_at(seen, 0)))
            if step < steps:
                if ended:
                    return None
                action = task.spaces.action.decode(episode.actions[step])
                observation, _, terminated, truncated, _ = env.step(action)
                seen, ended = task.spaces.encode([observation]), terminated or truncated
    return pictures


def _agrees(seen: Columns, stored: Columns, step: int) -> bool:
    return seen.keys() == stored.keys() and all(
        step >= len(column) or np.array_equal(seen[name][0], column[step])
        for name, column in stored.items()
    )
