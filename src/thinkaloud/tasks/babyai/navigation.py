"""The teacher's lower level: the next action that serves a plan."""

from enum import IntEnum
from typing import Any

import numpy as np
from numba.extending import register_jitable

from thinkaloud.tasks.babyai.grid_map import (
    CELLS,
    NONE,
    STEP,
    GridMap,
    front,
    is_object,
    is_passable,
    offset,
    own_room,
    traits_at,
)
from thinkaloud.tasks.babyai.language import Plan, Verb
from thinkaloud.tasks.babyai.symbols import (
    ANY_SIDE,
    CLOSED,
    FIRST_SIDE,
    HERE,
    LOCKED,
    OPEN,
    VIEW,
    Action,
    Cell,
)

# A walk's length, in steps, to which passing one of these is held equal.
OBJECT_COST = 30
DOOR_COST = 70

_QUEUE = 1 << 14
_ENTRY = np.dtype([("cell", "i2"), ("heading", "i1"), ("first", "i1"), ("wait", "i2")], align=True)
SEARCH = np.dtype([("queue", _ENTRY, (_QUEUE,)), ("reached", "u1", (CELLS,))], align=True)
type Search = Any  # a record of SEARCH: scratch space


class Goal(IntEnum):
    """A kind of pose to walk to."""

    FACE_THING = 0
    FACE_CELL = 1
    SEE_MORE = 2
    FACE_GAP_BESIDE = 3
    FACE_CELL_BESIDE = 4
    FACE_OPEN_FLOOR = 5
    FACE_SPARE_FLOOR = 6
    FACE_ANY_FLOOR = 7


@register_jitable
def fits(traits: int, description: int) -> bool:
    return traits != 0 and traits & description == description


@register_jitable
def follow(grid: GridMap, search: Search, plan: Plan) -> int:
    """The next action, or NONE if there is no way. PICKUP may mean that an object is in the way."""
    if plan.verb == Verb.EXPLORE:
        return _walk(grid, search, Goal.SEE_MORE, 0, Action.LEFT, True)
    if plan.verb == Verb.DROP:
        for goal in (Goal.FACE_OPEN_FLOOR, Goal.FACE_SPARE_FLOOR, Goal.FACE_ANY_FLOOR):
            action = _walk(grid, search, goal, 0, Action.DROP, False)
            if action != NONE:
                break
        return action
    if plan.verb == Verb.PUT:
        action = _walk(grid, search, Goal.FACE_GAP_BESIDE, plan.other | HERE, Action.DROP, True)
        if action != NONE:
            return action
        return _walk(grid, search, Goal.FACE_CELL_BESIDE, plan.other | HERE, Action.PICKUP, True)
    if plan.blocker != NONE:
        cell = grid.things[plan.blocker].cell
        return _walk(grid, search, Goal.FACE_CELL, cell, Action.PICKUP, True)

    last, target = Action.TOGGLE, plan.target
    if plan.verb == Verb.GO_TO:
        last = Action.DONE
    elif plan.verb == Verb.PICK_UP:
        last = Action.PICKUP
    elif plan.verb != Verb.GO_THROUGH:
        target |= (
            LOCKED if plan.verb == Verb.UNLOCK else OPEN if plan.verb == Verb.CLOSE else CLOSED
        )
    else:
        last, target = Action.FORWARD, target | OPEN
        if fits(traits_at(grid, grid.cell), plan.target):  # back the way it came
            side = int(np.log2((traits_at(grid, grid.cell) & ANY_SIDE) // FIRST_SIDE))
            cell = grid.cell + STEP[side]
            last = Action.PICKUP if is_object(grid.kinds[cell]) else Action.FORWARD
            return _walk(grid, search, Goal.FACE_CELL, cell, last, True)
    action = _walk(grid, search, Goal.FACE_THING, target | HERE, last, True)
    if action != NONE:
        return action
    return _walk(grid, search, Goal.FACE_THING, target, last, True)


@register_jitable
def _walk(
    grid: GridMap, search: Search, goal: Goal, detail: int, last: Action, moves_objects: bool
) -> int:
    """The first action of the cheapest walk to a goal pose, or `last` if the agent is in one.

    A breadth-first search over (cell, heading), where a costly move waits its turns in the queue.
    """
    search.reached[:] = 0
    tail = _push(search, 0, grid.cell, grid.heading, NONE, 0)
    head = 0
    while head != tail:
        entry = search.queue[head]
        cell, heading, first, wait = entry.cell, entry.heading, entry.first, entry.wait
        head = (head + 1) % _QUEUE
        if search.reached[cell] >> heading & 1:
            continue
        if wait:
            tail = _push(search, tail, cell, heading, first, wait - 1)
            continue
        search.reached[cell] |= 1 << heading
        if _is_goal(grid, goal, detail, cell, heading):
            if first == Action.FORWARD and is_object(grid.kinds[front(grid)]):
                return Action.PICKUP.value
            return last.value if first == NONE else first

        ahead = cell + STEP[heading]
        move = Action.FORWARD.value if first == NONE else first
        if is_passable(grid, ahead):
            cost = DOOR_COST if grid.kinds[ahead] == Cell.DOOR else 0
            tail = _push(search, tail, ahead, heading, move, cost)
        elif moves_objects and is_object(grid.kinds[ahead]):
            tail = _push(search, tail, ahead, heading, move, OBJECT_COST)
        for turn, quarters in ((Action.LEFT.value, 3), (Action.RIGHT.value, 1)):
            move = turn if first == NONE else first
            tail = _push(search, tail, cell, (heading + quarters) % 4, move, 0)
    return NONE


@register_jitable
def _push(search: Search, tail: int, cell: int, heading: int, first: int, wait: int) -> int:
    entry = search.queue[tail]
    entry.cell, entry.heading, entry.first, entry.wait = cell, heading, first, wait
    return (tail + 1) % _QUEUE


@register_jitable
def _is_goal(grid: GridMap, goal: Goal, detail: int, cell: int, heading: int) -> bool:
    faced = cell + STEP[heading]
    if goal == Goal.FACE_THING:
        return fits(traits_at(grid, faced), detail)
    if goal == Goal.FACE_CELL:
        return faced == detail
    if goal == Goal.SEE_MORE:
        return _shows_more(grid, cell, heading)
    if goal == Goal.FACE_CELL_BESIDE:
        return is_object(grid.kinds[faced]) and is_beside(grid, faced, detail)
    if grid.kinds[faced] != Cell.EMPTY:
        return False
    if goal == Goal.FACE_GAP_BESIDE:
        return is_beside(grid, faced, detail)
    if goal == Goal.FACE_OPEN_FLOOR:
        return not is_beside(grid, faced, 0) and _can_be_spared(grid, faced)
    # In a tight spot, a thing put back where it lay would be in the way again.
    return faced != grid.taken_from and (goal == Goal.FACE_ANY_FLOOR or _can_be_spared(grid, faced))


@register_jitable
def _shows_more(grid: GridMap, cell: int, heading: int) -> bool:
    """Whether an unseen part of the agent's room would be in view. Rooms are convex."""
    room = own_room(grid)
    if grid.rooms[cell] != room or (cell == grid.cell and heading == grid.heading):
        return False
    for index in range(grid.edge_count):
        edge = grid.edges[index]
        if grid.rooms[edge] == room:
            for step in STEP:
                if grid.kinds[edge + step] == Cell.UNSEEN:
                    ahead, right = offset(cell, heading, edge + step)
                    if 0 <= ahead < VIEW and abs(right) <= VIEW // 2:
                        return True
    return False


@register_jitable
def is_beside(grid: GridMap, cell: int, description: int) -> bool:
    found = False
    for step in STEP:
        found |= fits(traits_at(grid, cell + step), description)
    return found


@register_jitable
def _can_be_spared(grid: GridMap, cell: int) -> bool:
    """Whether filling a cell leaves doors clear, and the floor around it in one piece."""
    pieces = 0
    for heading in range(4):
        side, next_side = cell + STEP[heading], cell + STEP[(heading + 1) % 4]
        if grid.kinds[side] == Cell.DOOR:
            return False
        corner = side + next_side - cell
        joined = grid.kinds[corner] <= Cell.EMPTY and grid.kinds[next_side] <= Cell.EMPTY
        pieces += grid.kinds[side] <= Cell.EMPTY and not joined
    return pieces <= 1
