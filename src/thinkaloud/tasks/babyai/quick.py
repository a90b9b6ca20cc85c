"""Minigrid levels with their two slowest lookups replaced, for collecting and validating.

Generation, dynamics and verification stay Minigrid's, and the observations are identical.
Evaluation never uses this.
"""

from itertools import product
from typing import Any

import numpy as np
from numba import njit

from thinkaloud.tasks.babyai.safety import tasks_of
from thinkaloud.tasks.babyai.symbols import AHEAD, VIEW, Cell, DoorState

_EMPTY = (Cell.EMPTY.value, 0, 0)


class _FastLookups:
    def __init__(self, world: Any) -> None:
        self.world = world
        self.cells = np.zeros((world.height, world.width, 3), np.uint8)

    def gen_obs(self) -> dict[str, Any]:
        world = self.world
        x, y, heading = int(world.agent_pos[0]), int(world.agent_pos[1]), int(world.agent_dir)
        things = world.grid.grid
        if world.step_count == 0:
            flat = self.cells.reshape(-1, 3)
            flat[:] = _EMPTY
            filled = [index for index, thing in enumerate(things) if thing is not None]
            flat[filled] = [things[index].encode() for index in filled]
        else:  # an action changes no cell but the one ahead
            east, south = AHEAD[heading]
            thing = things[(y + south) * world.width + x + east]
            self.cells[y + south, x + east] = _EMPTY if thing is None else thing.encode()
        image = np.zeros((VIEW, VIEW, 3), np.uint8)
        _render_view(self.cells, x, y, heading, image)
        if world.carrying is not None:
            image[VIEW // 2, VIEW - 1] = world.carrying.encode()
        return {"image": image, "direction": world.agent_dir, "mission": world.mission}

    def update_objs_poss(self) -> None:
        for task, name in product(tasks_of(self.world.instrs), ("desc", "desc_move", "desc_fixed")):
            if (description := getattr(task, name, None)) is not None:
                description.obj_poss = [
                    tuple(thing.cur_pos)
                    for thing in description.obj_set
                    if thing.cur_pos[0] >= 0 and self.world.grid.get(*thing.cur_pos) is thing
                ]


def quicken(world: Any) -> Any:
    lookups = _FastLookups(world)
    world.gen_obs, world.update_objs_poss = lookups.gen_obs, lookups.update_objs_poss
    return world


@njit(cache=True)
def cell_in_view(x: int, y: int, heading: int, column: int, depth: int) -> tuple[int, int]:
    """Where in the world a column of the agent's view is, `depth` cells ahead."""
    (east, south), right = AHEAD[heading], column - VIEW // 2
    return x + depth * east - right * south, y + depth * south + right * east


@njit(cache=True)
def is_solid(kind: int, state: int) -> bool:
    return kind == Cell.WALL or (kind == Cell.DOOR and state != DoorState.OPEN)


@njit(cache=True)
def _render_view(cells: np.ndarray, x: int, y: int, heading: int, image: np.ndarray) -> None:
    """Light spreads from the agent, row by row, sideways and onwards through clear cells."""
    middle = VIEW // 2
    lit = 1 << middle
    for depth in range(VIEW):
        clear = 0
        for column in range(VIEW):
            cell_x, cell_y = cell_in_view(x, y, heading, column, depth)
            seen = image[column, VIEW - 1 - depth]
            if 0 <= cell_x < cells.shape[1] and 0 <= cell_y < cells.shape[0]:
                for channel in range(3):
                    seen[channel] = cells[cell_y, cell_x, channel]
                clear |= (not is_solid(seen[0], seen[2])) << column
        for _ in range(VIEW):
            lit |= (lit & clear) << 1 | (lit & clear) >> 1
        for column in range(VIEW):
            if not lit >> column & 1:
                image[column, VIEW - 1 - depth] = 0
        lit &= clear
        lit |= lit << 1 | lit >> 1
    image[middle, VIEW - 1] = _EMPTY
