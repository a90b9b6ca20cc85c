"""Minigrid's BabyAIBot, made to stop when it is lost, and with its looking and searching compiled.

It takes the same actions as the original.
"""

from collections.abc import Callable
from enum import IntEnum
from itertools import compress
from typing import Any

import numpy as np
from minigrid.utils import baby_ai_bot as bots
from numba import njit

from thinkaloud.tasks.babyai.quick import cell_in_view, is_solid
from thinkaloud.tasks.babyai.symbols import AHEAD, VIEW, Cell

type Position = tuple[int, int]
_MOST_SEARCHES = 200  # in one step


class _Ground(IntEnum):
    SOLID = 0  # or unseen
    BLOCKED = 1
    FREE = 2


class BoundedBot(bots.BabyAIBot):
    """The original can replan for ever, or trip its own assertions. This one gives up instead."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._world, self._ground = env.unwrapped, np.zeros(self.vis_mask.shape, np.uint8)

    def suggest(self, view: np.ndarray, action_taken: int | None = None) -> int | None:
        """Call this at every step, with the observation's image."""
        self._view = view
        self._searches_left = _MOST_SEARCHES
        try:
            action = self.replan(action_taken)
        except AssertionError, TimeoutError, bots.DisappearedBoxError, TypeError:
            return None
        return int(action) if self.stack else None

    def nearest(self, description: Any) -> Any:
        self._searches_left = len(description.obj_set)
        return self._find_obj_pos(description)[0]

    def _process_obs(self) -> None:
        world = self._world
        x, y, heading = int(world.agent_pos[0]), int(world.agent_pos[1]), int(world.agent_dir)
        _mark(self._view, x, y, heading, self.vis_mask, self._ground)
        # The order in which a search visits cells doesn't depend on what it looks for.
        self._visits, self._unblocked = _flood(self._ground, x, y, heading)
        self._positions = list(zip(*self._visits[:, :2].T.tolist(), strict=True))

    def _shortest_path(
        self, accept_fn: Callable[[Position, Any], bool], try_with_blockers: bool = False
    ) -> tuple[list[Position] | None, Position | None, bool]:
        self._searches_left -= 1
        if self._searches_left < 0:
            raise TimeoutError
        positions, things, width = self._positions, self._world.grid.grid, self._world.width
        accepted = map(
            accept_fn, positions, (things[y * width + x] for x, y in positions), strict=True
        )
        allowed = range(len(positions) if try_with_blockers else self._unblocked)
        found = at = next(compress(allowed, accepted), -1)
        if found < 0:
            return None, None, try_with_blockers
        path = []
        while at:
            path.append(positions[at])
            at = self._visits[at, 2]
        return path[::-1], positions[found], found >= self._unblocked


@njit(cache=True)
def _mark(
    view: np.ndarray, x: int, y: int, heading: int, seen: np.ndarray, ground: np.ndarray
) -> None:
    for column in range(VIEW):
        for row in range(VIEW):
            at, kind = cell_in_view(x, y, heading, column, VIEW - 1 - row), view[column, row, 0]
            if kind != Cell.UNSEEN and 0 <= at[0] < seen.shape[0] and 0 <= at[1] < seen.shape[1]:
                seen[at] = True
                ground[at] = _Ground.FREE if kind in (Cell.EMPTY, Cell.DOOR) else _Ground.BLOCKED
                if is_solid(kind, view[column, row, 2]):
                    ground[at] = _Ground.SOLID
    ground[x, y] = _Ground.FREE  # the view shows what is carried there


@njit(cache=True)
def _flood(ground: np.ndarray, x: int, y: int, heading: int) -> tuple[np.ndarray, int]:
    """Breadth first, straight on before turning; then on from there, through blockers.

    Returns a row (x, y, the row that it came from, east, south) for each cell, and how many of them
    are reached without moving a blocker.
    """
    visits, queued = np.zeros((ground.size, 5), np.int64), np.zeros(ground.shape, np.bool_)
    visits[0] = (x, y, 0, *AHEAD[heading])
    queued[x, y], count, unblocked = True, 1, 0
    for worst in (_Ground.FREE, _Ground.BLOCKED):
        at = 0
        while at < count:
            x, y, _, east, south = visits[at]
            if at < unblocked:
                east, south = 1, 0
            for dx, dy in ((east, south), (south, east), (-south, -east), (-east, -south)):
                if ground[x, y] >= worst and not queued[x + dx, y + dy]:
                    visits[count] = x + dx, y + dy, at, dx, dy
                    queued[x + dx, y + dy] = True
                    count += 1
            at += 1
        unblocked = unblocked or count
    return visits[:count], unblocked
