"""The teacher's upper level: what to do next in the present room, and wrong plans to stray on.

Each choice depends only on the map, the current task and the previous plan, all of which a
student can know. So the teacher speaks of a blocker only on meeting it, and of a key only when
there is nowhere else to look.
"""

from random import Random

import numpy as np
from numba import njit
from numba.extending import register_jitable

from thinkaloud.tasks.babyai.grid_map import (
    MOST_ROOMS,
    NONE,
    GridMap,
    distance,
    front,
    observe,
    own_room,
    traits_at,
)
from thinkaloud.tasks.babyai.language import Plan, Purpose, Subtask, Verb
from thinkaloud.tasks.babyai.navigation import fits, follow, is_beside
from thinkaloud.tasks.babyai.symbols import (
    ANY_COLOUR,
    ANY_KIND,
    ANY_LOCATION,
    ANY_SIDE,
    BALL,
    BOX,
    CARRIED,
    DOOR,
    FIRST_COLOUR,
    FIRST_LOCATION,
    FIRST_SIDE,
    HERE,
    KEY,
    LOCKED,
    LYING,
    OPEN,
    UNLOCKED,
    Action,
)

FAR = 1000  # doors away: there is no known way
UNEXPLORED = -1  # in place of a description

_LOOKS = ANY_KIND | ANY_COLOUR
_GOALS = {
    Purpose.EXPLORE: 0,
    Purpose.GET_THERE: 0,
    Purpose.FETCH_KEY: KEY,
    Purpose.REACH_LOCK: DOOR,
}
_ABOUT_A_LOCK = (Purpose.FETCH_KEY, Purpose.UNLOCK)


@njit(cache=True)
def update_map(
    grids: np.ndarray, view: np.ndarray, heading: int, previous_action: int, task: Subtask
) -> bool:
    """Map a step, and say whether its action completed the task."""
    grid = grids[0]
    had_free_hands = grid.carried == NONE
    observe(grid, view, heading, previous_action)
    faced = traits_at(grid, front(grid))
    if previous_action == NONE:
        return False
    if task.verb == Verb.GO_TO:
        return fits(faced, task.target)
    if task.verb == Verb.OPEN:
        return previous_action == Action.TOGGLE and fits(faced, task.target | OPEN)
    if task.verb == Verb.PICK_UP:
        return had_free_hands and _knows(grid, task.target | CARRIED)
    if had_free_hands or grid.carried != NONE or not fits(faced, task.target):
        return False
    return is_beside(grid, front(grid), task.other)


@njit(cache=True)
def decide(
    grids: np.ndarray, searches: np.ndarray, task: Subtask, previous: Plan
) -> tuple[Plan, int]:
    """The plan and the action."""
    grid, search = grids[0], searches[0]
    plan = _choose(grid, task, previous)
    action = follow(grid, search, plan)
    if _is_blocked(grid, plan, action):
        plan = _unblock(grid, grid.thing_at[front(grid)] - 1)
        action = follow(grid, search, plan)
    return plan, Action.LEFT.value if action == NONE else action


@njit(cache=True)
def try_plan(grids: np.ndarray, searches: np.ndarray, plan: Plan) -> int:
    """The action for any plan, or NONE if something would have to be moved first."""
    action = follow(grids[0], searches[0], plan)
    return NONE if _is_blocked(grids[0], plan, action) else action


@register_jitable
def _is_blocked(grid: GridMap, plan: Plan, action: int) -> bool:
    wanted = plan.verb == Verb.PICK_UP and fits(traits_at(grid, front(grid)), plan.target)
    return action == Action.PICKUP and not wanted


@register_jitable
def make_plan(
    verb: Verb, target: int, purpose: Purpose = Purpose.TASK, other: int = 0, blocker: int = NONE
) -> Plan:
    return Plan(verb.value, purpose.value, int(target), int(other), int(blocker))


@register_jitable
def _choose(grid: GridMap, task: Subtask, previous: Plan) -> Plan:
    if previous.blocker != NONE and fits(grid.things[previous.blocker].traits, LYING):
        return _unblock(grid, previous.blocker)

    lock = _lock_to_open(grid, task)
    if lock:
        key = KEY | lock & ANY_COLOUR
        if _knows(grid, key | CARRIED):
            door = _nearest(grid, lock, previous.target)
            if door:
                return make_plan(Verb.UNLOCK, door)
            return _travel(grid, lock, Purpose.REACH_LOCK, previous)
        if grid.carried != NONE:
            return _free_hands(grid)
        if _knows(grid, key | HERE):
            return make_plan(Verb.PICK_UP, key, Purpose.UNLOCK)
        return _travel(grid, key, Purpose.FETCH_KEY, previous)

    if task.verb == Verb.PUT and _knows(grid, task.target | CARRIED):
        other = _nearest(grid, task.other, previous.other)
        if other:
            return make_plan(Verb.PUT, _name_of(grid, grid.carried), Purpose.TASK, other)
        return _travel(grid, task.other | LYING, Purpose.GET_THERE, previous)
    if grid.carried != NONE:
        return _free_hands(grid)

    wanted = task.target | (UNLOCKED if task.verb == Verb.OPEN else LYING)
    target = _nearest(grid, wanted, previous.target)
    if not target:
        return _travel(grid, wanted, Purpose.GET_THERE, previous)
    verb = Verb.GO_TO if task.verb == Verb.GO_TO else Verb.PICK_UP
    if task.verb == Verb.OPEN:
        verb = Verb.CLOSE if _knows(grid, target | OPEN) else Verb.OPEN
    return make_plan(verb, target)


@register_jitable
def _lock_to_open(grid: GridMap, task: Subtask) -> int:
    """The description of a locked door that the task now calls for and whose key is known, or 0."""
    wanted = task.target | (UNLOCKED if task.verb == Verb.OPEN else 0)
    if _knows(grid, wanted) and (task.verb != Verb.PUT or _knows(grid, task.other)):
        return 0
    for thing in grid.things[: grid.thing_count]:
        colour = thing.traits & ANY_COLOUR
        if fits(thing.traits, LOCKED) and _knows(grid, KEY | colour):
            if task.verb == Verb.OPEN and fits(thing.traits, task.target):
                return task.target | colour | LOCKED
            if _doors_away(grid, UNEXPLORED)[own_room(grid)] == FAR:
                return DOOR | colour | LOCKED
    return 0


@register_jitable
def _travel(grid: GridMap, description: int, purpose: Purpose, previous: Plan) -> Plan:
    """Head for the nearest room with such a thing, or explore if none is known."""
    room, away = own_room(grid), _doors_away(grid, description)
    if away[room] == FAR:
        away, purpose = _doors_away(grid, UNEXPLORED), Purpose.EXPLORE
    best, lowest = NONE, (FAR, False, 0)
    for index in range(grid.thing_count if away[room] else 0):
        door = grid.things[index]
        if fits(door.traits, DOOR | HERE | UNLOCKED):
            changes_mind = _name(door.traits, 0) != previous.target
            rank = (away[door.far_room], changes_mind, distance(grid.cell, door.cell))
            if rank < lowest:
                best, lowest = index, rank
    if best == NONE:
        return make_plan(Verb.EXPLORE, 0)
    traits = grid.things[best].traits
    verb = Verb.GO_THROUGH if traits & OPEN else Verb.OPEN
    names_goal = purpose == Purpose.FETCH_KEY or purpose == Purpose.REACH_LOCK
    goal = description & _LOOKS if names_goal else 0
    return make_plan(verb, _name(traits, 0), purpose, goal)


@register_jitable
def _doors_away(grid: GridMap, description: int) -> np.ndarray:
    """For each room, the doors between it and such a thing. Room 0 is behind all unseen doors."""
    away = np.full(MOST_ROOMS + 1, FAR)
    things = grid.things[: grid.thing_count]
    if description == UNEXPLORED:
        away[0] = 0
        for edge in grid.edges[: grid.edge_count]:
            away[grid.rooms[edge]] = 0
    else:
        for thing in things:
            if fits(thing.traits, description):
                away[thing.room] = away[thing.far_room] = 0
        away[0] = FAR
    for _ in range(grid.room_count):
        for door in things:
            if fits(door.traits, DOOR | UNLOCKED):
                away[door.room] = min(away[door.room], away[door.far_room] + 1)
                if door.far_room:
                    away[door.far_room] = min(away[door.far_room], away[door.room] + 1)
    return away


@register_jitable
def _nearest(grid: GridMap, description: int, previous: int) -> int:
    """The name of such a thing in this room: the previous one if it fits, or else the nearest."""
    best, lowest = 0, (True, FAR)
    for thing in grid.things[: grid.thing_count]:
        if fits(thing.traits, description | HERE):
            name = _name(thing.traits, description)
            rank = (name != previous, distance(grid.cell, thing.cell))
            if rank < lowest:
                best, lowest = name, rank
    return best


@register_jitable
def _name(traits: int, description: int) -> int:
    """Enough traits to tell a thing from others that the description doesn't fit."""
    detail = traits & ANY_SIDE if traits & DOOR else description & ANY_LOCATION
    return traits & _LOOKS | detail


@register_jitable
def _name_of(grid: GridMap, index: int) -> int:
    return _name(grid.things[index].traits, 0)


@register_jitable
def _knows(grid: GridMap, description: int) -> bool:
    found = False
    for index in range(grid.thing_count):
        found |= fits(grid.things[index].traits, description)
    return found


@register_jitable
def _free_hands(grid: GridMap) -> Plan:
    return make_plan(Verb.DROP, _name_of(grid, grid.carried), Purpose.FREE_HANDS)


@register_jitable
def _unblock(grid: GridMap, blocker: int) -> Plan:
    if grid.carried == NONE:
        return make_plan(Verb.PICK_UP, _name_of(grid, blocker), Purpose.CLEAR_WAY, 0, blocker)
    carried = _name_of(grid, grid.carried)
    return make_plan(Verb.DROP, carried, Purpose.MOVE_OTHER, _name_of(grid, blocker), blocker)


def _random_colour(random: Random) -> int:
    return FIRST_COLOUR << random.randrange(6)


def _random_purpose(random: Random) -> tuple[Purpose, int]:
    purpose, kind = random.choice(list(_GOALS.items()))
    return purpose, kind and kind | _random_colour(random)


def random_plan(random: Random) -> Plan:
    """A well-formed plan with no regard to the world."""
    thing = _random_colour(random) | random.choice((KEY, BALL, BOX))
    door = _random_colour(random) | DOOR | FIRST_SIDE << random.randrange(4)
    plans = (
        make_plan(Verb.EXPLORE, 0),
        make_plan(Verb.GO_TO, thing),
        make_plan(Verb.PICK_UP, thing),
        make_plan(Verb.DROP, thing, Purpose.FREE_HANDS),
        make_plan(Verb.UNLOCK, door),
        make_plan(Verb.OPEN, door, *_random_purpose(random)),
        make_plan(Verb.GO_THROUGH, door, *_random_purpose(random)),
    )
    return random.choice(plans)


def detour_plan(grid: np.ndarray, task: Subtask, right: Plan, random: Random) -> Plan | None:
    """A plan that could be carried out now: a wrong door, a wrong object or a wrong key."""
    known = grid["things"][0, : grid["thing_count"][0]]["traits"].tolist()
    carried = next((traits & _LOOKS for traits in known if traits & CARRIED), 0)
    here = [traits for traits in known if traits & HERE]
    doors = [traits for traits in here if traits & DOOR and not traits & LOCKED]
    keys = [traits & _LOOKS for traits in here if traits & KEY]
    draw = random.random()
    if keys and not carried and draw < (0.6 if right.purpose in _ABOUT_A_LOCK else 0.03):
        return make_plan(Verb.PICK_UP, random.choice(keys), Purpose.UNLOCK)
    if doors and draw < 0.3:
        door, why = random.choice(doors), _random_purpose(random)
        if right.purpose in _GOALS and random.random() < 0.7:
            why = Purpose(right.purpose), right.other
        verb = Verb.GO_THROUGH if door & OPEN else Verb.OPEN
        return make_plan(verb, _name(door, 0), *why)
    if draw > 0.85 and (lying := [traits for traits in known if traits & LYING]):
        return make_plan(Verb.GO_TO, random.choice(lying[-6:]) & _LOOKS)  # perhaps in the next room
    wanted = task.other if carried and task.other else task.target
    near_misses = [traits for traits in here if traits & wanted & ANY_KIND]
    things = near_misses if near_misses and random.random() < 0.5 else here
    return _plan_about(random.choice(things), carried, draw < 0.55, random) if things else None


def _plan_about(thing: int, carried: int, only_visit: bool, random: Random) -> Plan:
    name = thing & _LOOKS
    if random.random() < 0.3:
        locations = ANY_LOCATION & FIRST_LOCATION * 0b11 << random.choice((0, 2))
        detail = thing & (ANY_SIDE if thing & DOOR else locations)
        name |= detail & -detail  # one of them at most
    if only_visit:
        return make_plan(Verb.GO_TO, name)
    if thing & LOCKED:
        return make_plan(Verb.UNLOCK, name)
    if carried:
        dropping = make_plan(Verb.DROP, carried, Purpose.FREE_HANDS)
        return dropping if random.random() < 0.3 else make_plan(Verb.PUT, carried, other=name)
    if thing & DOOR:
        return make_plan(Verb.CLOSE if thing & OPEN else Verb.OPEN, name)
    return make_plan(Verb.PICK_UP, name)
