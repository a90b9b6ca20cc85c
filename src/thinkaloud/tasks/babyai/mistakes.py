"""Wrong plans, for demonstrations of going astray and recovering."""

from random import Random

import numpy as np

from thinkaloud.tasks.babyai.chart import NONE
from thinkaloud.tasks.babyai.language import Plan, Purpose, Verb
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
_TRAVEL = (Purpose.EXPLORE, Purpose.GET_THERE, Purpose.FETCH_KEY, Purpose.REACH_LOCK)


def _plan(verb: Verb, target: int, purpose: int = Purpose.TASK, other: int = 0) -> Plan:
    return Plan(verb.value, int(purpose), target, other, NONE)


def random_plan(random: Random) -> Plan:
    """A well-formed plan with no regard to the world."""
    colour = FIRST_COLOUR << random.randrange(6)
    thing = colour | random.choice((KEY, BALL, BOX))
    door = colour | DOOR | FIRST_SIDE << random.randrange(4)
    plans = (
        _plan(Verb.EXPLORE, 0),
        _plan(Verb.GO_TO, thing),
        _plan(Verb.PICK_UP, thing),
        _plan(Verb.DROP, thing, Purpose.FREE_HANDS),
        _plan(Verb.OPEN, door, random.choice(_TRAVEL)),
        _plan(Verb.GO_THROUGH, door, random.choice(_TRAVEL)),
    )
    return random.choice(plans)


def tempting_plan(chart: np.ndarray, right: Plan, random: Random) -> Plan | None:
    """A plan that could be carried out now, about some thing nearby."""
    known = chart["things"][0, : chart["thing_count"][0]]["traits"].tolist()
    carried = next((traits & _LOOKS for traits in known if traits & CARRIED), 0)
    here = [traits for traits in known if traits & HERE]
    doors = [traits for traits in here if traits & DOOR and not traits & LOCKED]
    lying = [traits for traits in known if traits & LYING]
    luck = random.random()
    if doors and luck < 0.35:
        door = random.choice(doors)
        purpose = right.purpose if right.purpose in _TRAVEL else random.choice(_TRAVEL[:2])
        verb = Verb.GO_THROUGH if door & OPEN else Verb.OPEN
        return _plan(verb, door & (_LOOKS | ANY_SIDE), purpose)
    if lying and luck > 0.85:
        return _plan(Verb.GO_TO, random.choice(lying[-6:]) & _LOOKS)  # perhaps in the next room
    if not here:
        return None
    thing = random.choice(here)
    name = thing & _LOOKS
    if random.random() < 0.3:
        locations = ANY_LOCATION & FIRST_LOCATION * 0b11 << random.choice((0, 2))
        detail = thing & (ANY_SIDE if thing & DOOR else locations)
        name |= detail & -detail  # one of them at most
    if luck < 0.65:
        return _plan(Verb.GO_TO, name)
    if carried:
        dropping = _plan(Verb.DROP, carried, Purpose.FREE_HANDS)
        return random.choice((dropping, _plan(Verb.PUT, carried, other=name)))
    if not thing & DOOR:
        return _plan(Verb.PICK_UP, name)
    return None if thing & LOCKED else _plan(Verb.CLOSE if thing & OPEN else Verb.OPEN, name)
