"""Wrong plans, for demonstrations of going astray and recovering."""

from random import Random

import numpy as np

from thinkaloud.tasks.babyai.chart import NONE
from thinkaloud.tasks.babyai.language import Job, Plan, Purpose, Verb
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
)

_LOOKS = ANY_KIND | ANY_COLOUR
_GOALS = {
    Purpose.EXPLORE: 0,
    Purpose.GET_THERE: 0,
    Purpose.FETCH_KEY: KEY,
    Purpose.REACH_LOCK: DOOR,
}
_ABOUT_A_LOCK = (Purpose.FETCH_KEY, Purpose.UNLOCK)


def _plan(verb: Verb, target: int, purpose: int = Purpose.TASK, other: int = 0) -> Plan:
    return Plan(verb.value, int(purpose), target, other, NONE)


def _any_colour(random: Random) -> int:
    return FIRST_COLOUR << random.randrange(6)


def _any_errand(random: Random) -> tuple[int, int]:
    purpose, kind = random.choice(list(_GOALS.items()))
    return purpose, kind and kind | _any_colour(random)


def random_plan(random: Random) -> Plan:
    """A well-formed plan with no regard to the world."""
    thing = _any_colour(random) | random.choice((KEY, BALL, BOX))
    door = _any_colour(random) | DOOR | FIRST_SIDE << random.randrange(4)
    plans = (
        _plan(Verb.EXPLORE, 0),
        _plan(Verb.GO_TO, thing),
        _plan(Verb.PICK_UP, thing),
        _plan(Verb.DROP, thing, Purpose.FREE_HANDS),
        _plan(Verb.UNLOCK, door),
        _plan(Verb.OPEN, door, *_any_errand(random)),
        _plan(Verb.GO_THROUGH, door, *_any_errand(random)),
    )
    return random.choice(plans)


def tempting_plan(chart: np.ndarray, job: Job, right: Plan, random: Random) -> Plan | None:
    """A plan that could be carried out now: a wrong door, a wrong object or a wrong key."""
    known = chart["things"][0, : chart["thing_count"][0]]["traits"].tolist()
    carried = next((traits & _LOOKS for traits in known if traits & CARRIED), 0)
    here = [traits for traits in known if traits & HERE]
    doors = [traits for traits in here if traits & DOOR and not traits & LOCKED]
    keys = [traits & _LOOKS for traits in here if traits & KEY]
    luck = random.random()
    if keys and not carried and luck < (0.6 if right.purpose in _ABOUT_A_LOCK else 0.03):
        return _plan(Verb.PICK_UP, random.choice(keys), Purpose.UNLOCK)
    if doors and luck < 0.3:
        door, errand = random.choice(doors), _any_errand(random)
        if right.purpose in _GOALS and random.random() < 0.7:
            errand = right.purpose, right.other
        return _plan(
            Verb.GO_THROUGH if door & OPEN else Verb.OPEN, door & (_LOOKS | ANY_SIDE), *errand
        )
    if luck > 0.85 and (lying := [traits for traits in known if traits & LYING]):
        return _plan(Verb.GO_TO, random.choice(lying[-6:]) & _LOOKS)  # perhaps in the next room
    wanted = job.other if carried and job.other else job.target
    near_misses = [traits for traits in here if traits & wanted & ANY_KIND]
    things = near_misses if near_misses and random.random() < 0.5 else here
    return _about(random.choice(things), carried, luck < 0.55, random) if things else None


def _about(thing: int, carried: int, only_visit: bool, random: Random) -> Plan:
    name = thing & _LOOKS
    if random.random() < 0.3:
        locations = ANY_LOCATION & FIRST_LOCATION * 0b11 << random.choice((0, 2))
        detail = thing & (ANY_SIDE if thing & DOOR else locations)
        name |= detail & -detail  # one of them at most
    if only_visit:
        return _plan(Verb.GO_TO, name)
    if thing & LOCKED:
        return _plan(Verb.UNLOCK, name)
    if carried:
        dropping = _plan(Verb.DROP, carried, Purpose.FREE_HANDS)
        return dropping if random.random() < 0.3 else _plan(Verb.PUT, carried, other=name)
    if thing & DOOR:
        return _plan(Verb.CLOSE if thing & OPEN else Verb.OPEN, name)
    return _plan(Verb.PICK_UP, name)
