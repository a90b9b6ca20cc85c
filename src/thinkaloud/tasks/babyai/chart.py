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

type Chart = Any  # a record of CHART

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
CHART = np.dtype(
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


def new_chart() -> np.ndarray:
    return np.zeros(1, CHART)


@register_jitable
def front(chart: Chart) -> int:
    return chart.cell + STEP[chart.heading]


@register_jitable
def own_room(chart: Chart) -> int:
    return chart.rooms[chart.anchor]


@register_jitable
def is_object(kind: int) -> bool:
    return Cell.KEY <= kind <= Cell.BOX


@register_jitable
def traits_at(chart: Chart, cell: int) -> int:
    index = chart.thing_at[cell]
    return chart.things[index - 1].traits if index else 0


@register_jitable
def is_passable(chart: Chart, cell: int) -> bool:
    return chart.kinds[cell] == Cell.EMPTY or traits_at(chart, cell) & OPEN != 0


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
def observe(chart: Chart, view: np.ndarray, heading: int, previous_action: int) -> None:
    """Bring the chart up to date with one step."""
    if chart.time > 0 and previous_action == Action.FORWARD and is_passable(chart, front(chart)):
        _move(chart)
    x, y = chart.cell % SIDE, chart.cell // SIDE
    if min(x, y) <= VIEW or max(x, y) >= SIDE - 1 - VIEW:  # a new chart, or a world too wide for it
        _start_afresh(chart, heading)
    chart.time += 1
    chart.heading = heading
    _follow_hands(chart, view)

    discovered = False
    ahead, right = STEP[heading], STEP[(heading + 1) % 4]
    for column in range(VIEW):
        for row in range(VIEW):
            cell = chart.cell + (VIEW - 1 - row) * ahead + (column - VIEW // 2) * right
            kind = view[column, row, 0]
            if cell != chart.cell and kind != Cell.UNSEEN:
                discovered |= chart.kinds[cell] == Cell.UNSEEN
                _see(chart, cell, kind, view[column, row, 1], view[column, row, 2])
    if discovered:
        _outline_rooms(chart)
    for index in range(chart.thing_count):
        _describe(chart, index)


@register_jitable
def _start_afresh(chart: Chart, heading: int) -> None:
    chart.kinds[:] = 0
    chart.rooms[:] = 0
    chart.thing_at[:] = 0
    chart.thing_count = chart.floor_count = 0
    chart.cell = chart.anchor = START
    chart.first_heading = heading
    chart.carried = NONE
    _see(chart, START, Cell.EMPTY.value, 0, 0)


@register_jitable
def _move(chart: Chart) -> None:
    chart.cell = chart.anchor = front(chart)
    if chart.kinds[chart.cell] == Cell.DOOR:
        chart.things[chart.thing_at[chart.cell] - 1].used_at = chart.time
        chart.anchor = front(chart)


@register_jitable
def _follow_hands(chart: Chart, view: np.ndarray) -> None:
    """Keep a thing's identity as it is picked up and put down."""
    kind, colour, _ = view[VIEW // 2, VIEW - 1]  # the agent's own cell shows what it carries
    cell = front(chart)
    if is_object(kind) and chart.carried == NONE:
        chart.carried = chart.thing_at[cell] - 1
        chart.thing_at[cell], chart.taken_from = 0, cell
        if chart.carried == NONE:
            chart.carried = _add_thing(chart, chart.cell, kind, colour)
        if chart.carried != NONE:
            chart.things[chart.carried].cell = NONE
    elif not is_object(kind) and chart.carried != NONE:
        chart.things[chart.carried].cell = cell
        chart.things[chart.carried].used_at = chart.time
        chart.thing_at[cell] = chart.carried + 1
        chart.carried = NONE


@register_jitable
def _see(chart: Chart, cell: int, kind: int, colour: int, state: int) -> None:
    if chart.kinds[cell] == Cell.UNSEEN and kind != Cell.WALL and kind != Cell.DOOR:
        chart.floor[chart.floor_count] = cell
        chart.floor_count += 1
    chart.kinds[cell] = kind
    index = chart.thing_at[cell] - 1
    if index != NONE and (chart.things[index].kind, chart.things[index].colour) != (kind, colour):
        chart.things[index].cell = index = NONE  # a box was opened
    if index == NONE and (kind == Cell.DOOR or is_object(kind)):
        index = _add_thing(chart, cell, kind, colour)
    chart.thing_at[cell] = index + 1
    if index != NONE:
        chart.things[index].state = state


@register_jitable
def _add_thing(chart: Chart, cell: int, kind: int, colour: int) -> int:
    if chart.thing_count == MOST_THINGS:
        return NONE
    thing = chart.things[chart.thing_count]
    thing.cell = thing.home = cell
    thing.kind, thing.colour, thing.state, thing.used_at = kind, colour, 0, 0
    chart.thing_count += 1
    return chart.thing_count - 1


@register_jitable
def _outline_rooms(chart: Chart) -> None:
    """Number each stretch of floor that walls and doors enclose, and list its unseen edges."""
    floor, unnumbered = chart.floor[: chart.floor_count], MOST_ROOMS
    for cell in floor:
        chart.rooms[cell] = unnumbered
    chart.room_count = chart.edge_count = 0
    pending = np.empty(len(floor), np.int16)
    for seed in floor:
        if chart.rooms[seed] != unnumbered or chart.room_count == MOST_ROOMS - 1:
            continue
        chart.room_count += 1
        chart.rooms[seed], pending[0], count = chart.room_count, seed, 1
        while count:
            count -= 1
            cell, is_edge = pending[count], False
            for step in STEP:
                is_edge |= chart.kinds[cell + step] == Cell.UNSEEN
                if chart.rooms[cell + step] == unnumbered:
                    chart.rooms[cell + step], pending[count] = chart.room_count, cell + step
                    count += 1
            chart.edges[chart.edge_count] = cell
            chart.edge_count += is_edge


@register_jitable
def _describe(chart: Chart, index: int) -> None:
    thing, room = chart.things[index], own_room(chart)
    if thing.cell == NONE and index != chart.carried:
        thing.traits = 0
        return
    traits = FIRST_KIND << (thing.kind - Cell.DOOR.value) | FIRST_COLOUR << thing.colour
    thing.room, thing.far_room = room if thing.cell == NONE else chart.rooms[thing.cell], 0
    from_first_room = chart.rooms[thing.home] == 1
    if thing.kind == Cell.DOOR:
        for side, step in enumerate(STEP):
            near = chart.rooms[thing.cell - step]
            if near and (thing.room == 0 or near == room):
                thing.room, thing.far_room = near, chart.rooms[thing.cell + step]
                traits |= FIRST_SIDE << side if near == room else 0
        from_first_room = thing.room == 1 or thing.far_room == 1
        traits |= (OPEN, CLOSED, LOCKED)[thing.state]
    traits |= 0 if thing.state == DoorState.LOCKED else UNLOCKED
    if index == chart.carried:
        traits |= CARRIED
    else:
        traits |= LYING | (HERE if thing.room == room else 0)
    if from_first_room:
        ahead, right = offset(START, chart.first_heading, thing.home)
        for location, extent in enumerate((ahead, right, -ahead, -right)):
            traits |= FIRST_LOCATION << location if extent > 0 else 0
    thing.traits = traits
