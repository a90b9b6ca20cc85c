"""Missions and thoughts, as text and as values.

A thought is `intention: plan`. The intention repeats one task of the mission, and the plan names
something to do in the present room, so that the next action is a local decision.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from thinkaloud.core.errors import UserError
from thinkaloud.tasks.babyai.symbols import (
    COLOURS,
    KINDS,
    LOCATIONS,
    SIDES,
    describe,
    read_description,
)


class Verb(IntEnum):
    EXPLORE = 0
    GO_TO = 1
    PICK_UP = 2
    OPEN = 3
    PUT = 4
    GO_THROUGH = 5
    UNLOCK = 6
    CLOSE = 7
    DROP = 8


class Purpose(IntEnum):
    TASK = 0
    EXPLORE = 1
    GET_THERE = 2
    FETCH_KEY = 3
    REACH_LOCK = 4
    UNLOCK = 5
    CLEAR_WAY = 6
    FREE_HANDS = 7
    MOVE_OTHER = 8


class Job(NamedTuple):
    """One task of a mission. Enums are held as ints, which Numba takes in much faster."""

    verb: int
    target: int
    other: int  # what the target is put next to


class Plan(NamedTuple):
    verb: int
    purpose: int
    target: int
    other: int  # what the target is put next to, or what the purpose names
    blocker: int  # the index of the thing in the way, or -1


ORDINALS = ("first", "second", "third", "fourth")
_JOB_VERBS = {"go to": Verb.GO_TO, "pick up": Verb.PICK_UP, "open": Verb.OPEN, "put": Verb.PUT}
_PLAN_PHRASES = {
    Verb.EXPLORE: "explore this room",
    Verb.GO_TO: "go to the {target}",
    Verb.PICK_UP: "pick up the {target}",
    Verb.OPEN: "open the {target}",
    Verb.PUT: "drop the {target} next to the {other}",
    Verb.GO_THROUGH: "go through the {target}",
    Verb.UNLOCK: "unlock the {target}",
    Verb.CLOSE: "close the {target} to open it again",
    Verb.DROP: "drop the {target}",
}
_PURPOSE_PHRASES = {
    Purpose.TASK: "",
    Purpose.EXPLORE: " to explore",
    Purpose.GET_THERE: " to get there",
    Purpose.FETCH_KEY: " to fetch the {other}",
    Purpose.REACH_LOCK: " to reach the locked {other}",
    Purpose.UNLOCK: " to unlock a door",
    Purpose.CLEAR_WAY: " to clear the way",
    Purpose.FREE_HANDS: " to free my hands",
    Purpose.MOVE_OTHER: " to move the {other}",
}


def _either(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(words)})"


_THING = (
    f"(?:{_either(COLOURS)} )?(?:{_either(SIDES)} )?{_either((*KINDS, 'object'))}"
    f"(?: {_either(LOCATIONS)})?"
)
_JOB = re.compile(f"({_either(_JOB_VERBS)}) (?:the|a) ({_THING})(?: next to (?:the|a) ({_THING}))?")
_PLAN = _either(_PLAN_PHRASES.values()) + _either(_PURPOSE_PHRASES.values())
_THOUGHT = re.compile(
    f"{_either(ORDINALS)}, {_JOB.pattern}: " + _PLAN.format(target=_THING, other=_THING)
)


@lru_cache(maxsize=4096)
def read_mission(mission: str) -> tuple[tuple[str, Job], ...]:
    """The intention and job of each task, in an order that completes the mission."""
    stages = reversed(mission.split(" after you "))
    tasks = [task for stage in stages for task in re.split(", then | and ", stage)]
    matches = [match for task in tasks if (match := _JOB.fullmatch(task))]
    if len(matches) != len(tasks) or len(tasks) > len(ORDINALS):
        raise UserError(f"The BabyAI teacher can't read the mission {mission!r}.")
    return tuple(
        (
            f"{ordinal}, {match[0]}",
            Job(
                _JOB_VERBS[match[1]].value,
                read_description(match[2]),
                read_description(match[3] or ""),
            ),
        )
        for ordinal, match in zip(ORDINALS, matches, strict=False)
    )


@lru_cache(maxsize=65536)
def plan_text(plan: Plan) -> str:
    phrase = _PLAN_PHRASES[Verb(plan.verb)] + _PURPOSE_PHRASES[Purpose(plan.purpose)]
    return phrase.format(target=describe(plan.target), other=describe(plan.other))


def is_well_formed(thought: str) -> bool:
    return _THOUGHT.fullmatch(thought) is not None
