"""The teacher's upper level: what to do next in the present room.

Each choice depends only on the chart, the current job and the previous plan, all of which a
student can know. So the teacher speaks of a blocker only on meeting it, and of a key only when
there is nowhere else to look.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from thinkaloud.tasks.babyai.chart import (
    MOST_ROOMS,
    NONE,
    STEP,
    Chart,
    distance,
    front,
    observe,
    own_room,
    traits_at,
)
from thinkaloud.tasks.babyai.footwork import fits, follow
from thinkaloud.tasks.babyai.language import Job, Plan, Purpose, Verb
from thinkaloud.tasks.babyai.symbols import (
    ANY_COLOUR,
    ANY_KIND,
    ANY_LOCATION,
    ANY_SIDE,
    CARRIED,
    DOOR,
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


@njit(cache=True)
def take_in(
    charts: np.ndarray, view: np.ndarray, heading: int, previous_action: int, job: Job
) -> bool:
    """Chart a step, and say whether its action completed the job."""
    chart = charts[0]
    had_free_hands = chart.carried == NONE
    observe(chart, view, heading, previous_action)
    faced = traits_at(chart, front(chart))
    if previous_action == NONE:
        return False
    if job.verb == Verb.GO_TO:
        return fits(faced, job.target)
    if job.verb == Verb.OPEN:
        return previous_action == Action.TOGGLE and fits(faced, job.target | OPEN)
    if job.verb == Verb.PICK_UP:
        return had_free_hands and _knows(chart, job.target | CARRIED)
    if had_free_hands or chart.carried != NONE or not fits(faced, job.target):
        return False
    beside = False
    for step in STEP:
        beside |= fits(traits_at(chart, front(chart) + step), job.other)
    return beside


@njit(cache=True)
def decide(charts: np.ndarray, searches: np.ndarray, job: Job, previous: Plan) -> tuple[Plan, int]:
    """The plan and the action."""
    chart, search = charts[0], searches[0]
    plan = _choose(chart, job, previous)
    action = follow(chart, search, plan)
    if is_blocked(chart, plan, action):
        plan = _unblock(chart, chart.thing_at[front(chart)] - 1)
        action = follow(chart, search, plan)
    return plan, Action.LEFT.value if action == NONE else action


@njit(cache=True)
def pursue(charts: np.ndarray, searches: np.ndarray, plan: Plan) -> int:
    """The action for any plan, or NONE if something would have to be moved first."""
    action = follow(charts[0], searches[0], plan)
    return NONE if is_blocked(charts[0], plan, action) else action


@register_jitable
def is_blocked(chart: Chart, plan: Plan, action: int) -> bool:
    wanted = plan.verb == Verb.PICK_UP and fits(traits_at(chart, front(chart)), plan.target)
    return action == Action.PICKUP and not wanted


@register_jitable
def _plan(verb: Verb, purpose: Purpose, target: int, other: int = 0, blocker: int = NONE) -> Plan:
    return Plan(verb.value, purpose.value, int(target), int(other), int(blocker))


@register_jitable
def _choose(chart: Chart, job: Job, previous: Plan) -> Plan:
    if previous.blocker != NONE and fits(chart.things[previous.blocker].traits, LYING):
        return _unblock(chart, previous.blocker)

    lock = _lock_to_open(chart, job)
    if lock:
        key = KEY | lock & ANY_COLOUR
        if _knows(chart, key | CARRIED):
            door = _nearest(chart, lock, previous.target)
            if door:
                return _plan(Verb.UNLOCK, Purpose.TASK, door)
            return _travel(chart, lock, Purpose.REACH_LOCK, previous)
        if chart.carried != NONE:
            return _free_hands(chart)
        if _knows(chart, key | HERE):
            return _plan(Verb.PICK_UP, Purpose.UNLOCK, key)
        return _travel(chart, key, Purpose.FETCH_KEY, previous)

    if job.verb == Verb.PUT and _knows(chart, job.target | CARRIED):
        other = _nearest(chart, job.other, previous.other)
        if other:
            return _plan(Verb.PUT, Purpose.TASK, _looks(chart, chart.carried), other)
        return _travel(chart, job.other | LYING, Purpose.GET_THERE, previous)
    if chart.carried != NONE:
        return _free_hands(chart)

    wanted = job.target | (UNLOCKED if job.verb == Verb.OPEN else LYING)
    target = _nearest(chart, wanted, previous.target)
    if not target:
        return _travel(chart, wanted, Purpose.GET_THERE, previous)
    verb = Verb.GO_TO if job.verb == Verb.GO_TO else Verb.PICK_UP
    if job.verb == Verb.OPEN:
        verb = Verb.CLOSE if _knows(chart, target | OPEN) else Verb.OPEN
    return _plan(verb, Purpose.TASK, target)


@register_jitable
def _lock_to_open(chart: Chart, job: Job) -> int:
    """The description of a locked door that the job now calls for and whose key is known, or 0."""
    wanted = job.target | (UNLOCKED if job.verb == Verb.OPEN else 0)
    if _knows(chart, wanted) and (job.verb != Verb.PUT or _knows(chart, job.other)):
        return 0
    for thing in chart.things[: chart.thing_count]:
        colour = thing.traits & ANY_COLOUR
        if fits(thing.traits, LOCKED) and _knows(chart, KEY | colour):
            if job.verb == Verb.OPEN and fits(thing.traits, job.target):
                return job.target | colour | LOCKED
            if _doors_away(chart, UNEXPLORED)[own_room(chart)] == FAR:
                return DOOR | colour | LOCKED
    return 0


@register_jitable
def _travel(chart: Chart, description: int, purpose: Purpose, previous: Plan) -> Plan:
    """Head for the nearest room with such a thing, or explore if none is known."""
    room, away = own_room(chart), _doors_away(chart, description)
    if away[room] == FAR:
        away, purpose = _doors_away(chart, UNEXPLORED), Purpose.EXPLORE
    best, lowest = NONE, (FAR, False, 0)
    for index in range(chart.thing_count if away[room] else 0):
        door = chart.things[index]
        if fits(door.traits, DOOR | HERE | UNLOCKED):
            changes_mind = _name(door.traits, 0) != previous.target
            rank = (away[door.far_room], changes_mind, distance(chart.cell, door.cell))
            if rank < lowest:
                best, lowest = index, rank
    if best == NONE:
        return _plan(Verb.EXPLORE, Purpose.TASK, 0)
    traits = chart.things[best].traits
    verb = Verb.GO_THROUGH if traits & OPEN else Verb.OPEN
    names_goal = purpose == Purpose.FETCH_KEY or purpose == Purpose.REACH_LOCK
    goal = description & (ANY_KIND | ANY_COLOUR) if names_goal else 0
    return _plan(verb, purpose, _name(traits, 0), goal)


@register_jitable
def _doors_away(chart: Chart, description: int) -> np.ndarray:
    """For each room, the doors between it and such a thing. Room 0 is behind all unseen doors."""
    away = np.full(MOST_ROOMS + 1, FAR)
    things = chart.things[: chart.thing_count]
    if description == UNEXPLORED:
        away[0] = 0
        for edge in chart.edges[: chart.edge_count]:
            away[chart.rooms[edge]] = 0
    else:
        for thing in things:
            if fits(thing.traits, description):
                away[thing.room] = away[thing.far_room] = 0
        away[0] = FAR
    for _ in range(chart.room_count):
        for door in things:
            if fits(door.traits, DOOR | UNLOCKED):
                away[door.room] = min(away[door.room], away[door.far_room] + 1)
                if door.far_room:
                    away[door.far_room] = min(away[door.far_room], away[door.room] + 1)
    return away


@register_jitable
def _nearest(chart: Chart, description: int, previous: int) -> int:
    """The name of such a thing in this room: the previous one if it fits, or else the nearest."""
    best, lowest = 0, (True, FAR)
    for thing in chart.things[: chart.thing_count]:
        if fits(thing.traits, description | HERE):
            name = _name(thing.traits, description)
            rank = (name != previous, distance(chart.cell, thing.cell))
            if rank < lowest:
                best, lowest = name, rank
    return best


@register_jitable
def _name(traits: int, description: int) -> int:
    """Enough traits to tell a thing from others that the description doesn't fit."""
    detail = traits & ANY_SIDE if traits & DOOR else description & ANY_LOCATION
    return traits & (ANY_KIND | ANY_COLOUR) | detail


@register_jitable
def _looks(chart: Chart, index: int) -> int:
    return _name(chart.things[index].traits, 0)


@register_jitable
def _knows(chart: Chart, description: int) -> bool:
    found = False
    for index in range(chart.thing_count):
        found |= fits(chart.things[index].traits, description)
    return found


@register_jitable
def _free_hands(chart: Chart) -> Plan:
    return _plan(Verb.DROP, Purpose.FREE_HANDS, _looks(chart, chart.carried))


@register_jitable
def _unblock(chart: Chart, blocker: int) -> Plan:
    if chart.carried == NONE:
        return _plan(Verb.PICK_UP, Purpose.CLEAR_WAY, _looks(chart, blocker), 0, blocker)
    carried = _looks(chart, chart.carried)
    return _plan(Verb.DROP, Purpose.MOVE_OTHER, carried, _looks(chart, blocker), blocker)
