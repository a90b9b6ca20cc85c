"""A map kept by dead reckoning from the views and one's own actions.

The teacher and the agent's memory each keep one. It is a single NumPy record, since Numba passes a
record as a pointer but counts references to every array. Helpers are `register_jitable`, which
compiles them far sooner than `njit` would.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from thinkaloud.tasks.babyai.symbols import (
    CARRIED,
    CLOSED,
    FIRST_COLOUR,
    FIRST_KIND,
    FIRST_LOCATION,
    FIRST_SIDE,
    HERE,
    LOCKED,
    LYING,
    OPEN,
    UNLOCKED,
    VIEW,
    Action,
    Cell,
    DoorState,
)

type GridMap = Any  # a record of GRID_MAP

SIDE = 64  # cells are numbered y * SIDE + x
CELLS = SIDE * SIDE
START = SIDE // 2 * SIDE + SIDE // 2
STEP = (1, SIDE, -1, -SIDE)  # by heading
MOST_THINGS = 64
MOST_ROOMS = 255
NONE = -1

THING = np.dtype(
    [
        ("cell", "i2"),  # NONE when carried or gone
        ("home", "i2"),  # where it was first seen
        ("kind", "i2"),
        ("colour", "i2"),
        ("state", "i2"),
        ("room", "i2"),  # for a door of the agent's room, that room
        ("far_room", "i2"),  # on a door's other side; 0 if unseen
        ("traits", "i4"),
        ("used_at", "i4"),  # when it was last passed through or put down; 0 for never
    ],
    align=True,
)
GRID_MAP = np.dtype(
    [
        ("time", "i4"),
        ("cell", "i4"),
        ("heading", "i4"),
        ("first_heading", "i4"),
        ("anchor", "i4"),  # a floor cell of the agent's room; in a doorway, of the room ahead
        ("carried", "i4"),
        ("taken_from", "i4"),  # the cell where it lay
        ("thing_count", "i4"),
        ("floor_count", "i4"),
        ("edge_count", "i4"),
        ("room_count", "i4"),
        ("things", THING, (MOST_THINGS,)),
        ("kinds", "u1", (CELLS,)),
        ("rooms", "u1", (CELLS,)),  # of floor cells, from 1; the first is the starting room
        ("thing_at", "u1", (CELLS,)),  # a thing's index + 1
        ("floor", "i2", (CELLS,)),
        ("edges", "i2", (CELLS,)),  # floor cells beside an unseen one
    ],
    align=True,
)


def new_map() -> np.ndarray:
    return np.zeros(1, GRID_MAP)


@register_jitable
def front(grid: GridMap) -> int:
    return grid.cell + STEP[grid.heading]


@register_jitable
def own_room(grid: GridMap) -> int:
    return grid.rooms[grid.anchor]


@register_jitable
def is_object(kind: int) -> bool:
    return Cell.KEY <= kind <= Cell.BOX


@register_jitable
def traits_at(grid: GridMap, cell: int) -> int:
    index = grid.thing_at[cell]
    return grid.things[index - 1].traits if index else 0


@register_jitable
def is_passable(grid: GridMap, cell: int) -> bool:
    return grid.kinds[cell] == Cell.EMPTY or traits_at(grid, cell) & OPEN != 0


@register_jitable
def offset(origin: int, heading: int, cell: int) -> tuple[int, int]:
    """How far a cell is ahead of a pose, and to its right."""
    east, south = cell % SIDE - origin % SIDE, cell // SIDE - origin // SIDE
    return ((east, south), (south, -east), (-east, -south), (-south, east))[heading]


@register_jitable
def distance(one: int, other: int) -> int:
    ahead, right = offset(one, 0, other)
    return abs(ahead) + abs(right)


@njit(cache=True)
def observe(grid: GridMap, view: np.ndarray, heading: int, previous_action: int) -> None:
    """Bring the map up to date with one step."""
    if grid.time > 0 and previous_action == Action.FORWARD and is_passable(grid, front(grid)):
        _move(grid)
    x, y = grid.cell % SIDE, grid.cell // SIDE
    if min(x, y) <= VIEW or max(x, y) >= SIDE - 1 - VIEW:  # a new map, or a world too wide for it
        _reset(grid, heading)
    grid.time += 1
    grid.heading = heading
    _track_carried(grid, view)

    discovered = False
    ahead, right = STEP[heading], STEP[(heading + 1) % 4]
    for column in range(VIEW):
        for row in range(VIEW):
            cell = grid.cell + (VIEW - 1 - row) * ahead + (column - VIEW // 2) * right
            kind = view[column, row, 0]
            if cell != grid.cell and kind != Cell.UNSEEN:
                discovered |= grid.kinds[cell] == Cell.UNSEEN
                _see(grid, cell, kind, view[column, row, 1], view[column, row, 2])
    if discovered:
        _label_rooms(grid)
    for index in range(grid.thing_count):
        _update_traits(grid, index)


@register_jitable
def _reset(grid: GridMap, heading: int) -> None:
    grid.kinds[:] = 0
    grid.rooms[:] = 0
    grid.thing_at[:] = 0
    grid.thing_count = grid.floor_count = 0
    grid.cell = grid.anchor = START
    grid.first_heading = heading
    grid.carried = NONE
    _see(grid, START, Cell.EMPTY.value, 0, 0)


@register_jitable
def _move(grid: GridMap) -> None:
    grid.cell = grid.anchor = front(grid)
    if grid.kinds[grid.cell] == Cell.DOOR:
        grid.things[grid.thing_at[grid.cell] - 1].used_at = grid.time
        grid.anchor = front(grid)


@register_jitable
def _track_carried(grid: GridMap, view: np.ndarray) -> None:
    """Keep a thing's identity as it is picked up and put down."""
    kind, colour, _ = view[VIEW // 2, VIEW - 1]  # the agent's own cell shows what it carries
    cell = front(grid)
    if is_object(kind) and grid.carried == NONE:
        grid.carried = grid.thing_at[cell] - 1
        grid.thing_at[cell], grid.taken_from = 0, cell
        if grid.carried == NONE:
            grid.carried = _add_thing(grid, grid.cell, kind, colour)
        if grid.carried != NONE:
            grid.things[grid.carried].cell = NONE
    elif not is_object(kind) and grid.carried != NONE:
        grid.things[grid.carried].cell = cell
        grid.things[grid.carried].used_at = grid.time
        grid.thing_at[cell] = grid.carried + 1
        grid.carried = NONE


@register_jitable
def _see(grid: GridMap, cell: int, kind: int, colour: int, state: int) -> None:
    if grid.kinds[cell] == Cell.UNSEEN and kind != Cell.WALL and kind != Cell.DOOR:
        grid.floor[grid.floor_count] = cell
        grid.floor_count += 1
    grid.kinds[cell] = kind
    index = grid.thing_at[cell] - 1
    if index != NONE and (grid.things[index].kind, grid.things[index].colour) != (kind, colour):
        grid.things[index].cell = index = NONE  # a box was opened
    if index == NONE and (kind == Cell.DOOR or is_object(kind)):
        index = _add_thing(grid, cell, kind, colour)
    grid.thing_at[cell] = index + 1
    if index != NONE:
        grid.things[index].state = state


@register_jitable
def _add_thing(grid: GridMap, cell: int, kind: int, colour: int) -> int:
    if grid.thing_count == MOST_THINGS:
        return NONE
    thing = grid.things[grid.thing_count]
    thing.cell = thing.home = cell
    thing.kind, thing.colour, thing.state, thing.used_at = kind, colour, 0, 0
    grid.thing_count += 1
    return grid.thing_count - 1


@register_jitable
def _label_rooms(grid: GridMap) -> None:
    """Number each stretch of floor that walls and doors enclose, and list its unseen edges."""
    floor, unnumbered = grid.floor[: grid.floor_count], MOST_ROOMS
    for cell in floor:
        grid.rooms[cell] = unnumbered
    grid.room_count = grid.edge_count = 0
    pending = np.empty(len(floor), np.int16)
    for seed in floor:
        if grid.rooms[seed] != unnumbered or grid.room_count == MOST_ROOMS - 1:
            continue
        grid.room_count += 1
        grid.rooms[seed], pending[0], count = grid.room_count, seed, 1
        while count:
            count -= 1
            cell, is_edge = pending[count], False
            for step in STEP:
                is_edge |= grid.kinds[cell + step] == Cell.UNSEEN
                if grid.rooms[cell + step] == unnumbered:
                    grid.rooms[cell + step], pending[count] = grid.room_count, cell + step
                    count += 1
            grid.edges[grid.edge_count] = cell
            grid.edge_count += is_edge


@register_jitable
def _update_traits(grid: GridMap, index: int) -> None:
    thing, room = grid.things[index], own_room(grid)
    if thing.cell == NONE and index != grid.carried:
        thing.traits = 0
        return
    traits = FIRST_KIND << (thing.kind - Cell.DOOR.value) | FIRST_COLOUR << thing.colour
    thing.room, thing.far_room = room if thing.cell == NONE else grid.rooms[thing.cell], 0
    from_first_room = grid.rooms[thing.home] == 1
    if thing.kind == Cell.DOOR:
        for side, step in enumerate(STEP):
            near = grid.rooms[thing.cell - step]
            if near and (thing.room == 0 or near == room):
                thing.room, thing.far_room = near, grid.rooms[thing.cell + step]
                traits |= FIRST_SIDE << side if near == room else 0
        from_first_room = thing.room == 1 or thing.far_room == 1
        traits |= (OPEN, CLOSED, LOCKED)[thing.state]
    traits |= 0 if thing.state == DoorState.LOCKED else UNLOCKED
    if index == grid.carried:
        traits |= CARRIED
    else:
        traits |= LYING | (HERE if thing.room == room else 0)
    if from_first_room:
        ahead, right = offset(START, grid.first_heading, thing.home)
        for location, extent in enumerate((ahead, right, -ahead, -right)):
            traits |= FIRST_LOCATION << location if extent > 0 else 0
    thing.traits = traits
