"""Missions and thoughts, as text and as values.

A thought is `intention: plan`. The intention repeats one task of the mission, and the plan names
something to do in the present room, so that the next action is a local decision.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, Self

from thinkaloud.core.errors import UserError
from thinkaloud.tasks.babyai.symbols import (
    COLOURS,
    KINDS,
    LOCATIONS,
    SIDES,
    describe,
    read_description,
)


class _Phrased(IntEnum):
    """A number for compiled code, with its words."""

    _value_: int
    phrase: str

    def __new__(cls, value: int, phrase: str = "") -> Self:
        member = int.__new__(cls, value)
        member._value_, member.phrase = value, phrase
        return member


class Verb(_Phrased):
    EXPLORE = 0, "explore this room"
    GO_TO = 1, "go to the {target}"
    PICK_UP = 2, "pick up the {target}"
    OPEN = 3, "open the {target}"
    PUT = 4, "drop the {target} next to the {other}"
    GO_THROUGH = 5, "go through the {target}"
    UNLOCK = 6, "unlock the {target}"
    CLOSE = 7, "close the {target} to open it again"
    DROP = 8, "drop the {target}"


class Purpose(_Phrased):
    TASK = 0, ""
    EXPLORE = 1, " to explore"
    GET_THERE = 2, " to get there"
    FETCH_KEY = 3, " to fetch the {other}"
    REACH_LOCK = 4, " to reach the locked {other}"
    UNLOCK = 5, " to unlock a door"
    CLEAR_WAY = 6, " to clear the way"
    FREE_HANDS = 7, " to free my hands"
    MOVE_OTHER = 8, " to move the {other}"


class Subtask(NamedTuple):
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
_VERBS = {"go to": Verb.GO_TO, "pick up": Verb.PICK_UP, "open": Verb.OPEN, "put": Verb.PUT}


def _either(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(words)})"


_THING = (
    f"(?:{_either(COLOURS)} )?(?:{_either(SIDES)} )?{_either((*KINDS, 'object'))}"
    f"(?: {_either(LOCATIONS)})?"
)
_TASK = re.compile(f"({_either(_VERBS)}) (?:the|a) ({_THING})(?: next to (?:the|a) ({_THING}))?")
_PLAN = _either(verb.phrase for verb in Verb) + _either(purpose.phrase for purpose in Purpose)
_THOUGHT = re.compile(
    f"{_either(ORDINALS)}, {_TASK.pattern}: " + _PLAN.format(target=_THING, other=_THING)
)


@lru_cache(maxsize=4096)
def read_mission(mission: str) -> tuple[tuple[str, Subtask], ...]:
    """The intention and meaning of each task, in an order that completes the mission."""
    stages = reversed(mission.split(" after you "))
    tasks = [task for stage in stages for task in re.split(", then | and ", stage)]
    matches = [match for task in tasks if (match := _TASK.fullmatch(task))]
    if len(matches) != len(tasks) or len(tasks) > len(ORDINALS):
        raise UserError(f"The BabyAI teacher can't read the mission {mission!r}.")
    subtasks = []
    for ordinal, match in zip(ORDINALS, matches, strict=False):
        target, other = map(read_description, match.groups("")[1:])
        subtasks.append((f"{ordinal}, {match[0]}", Subtask(_VERBS[match[1]].value, target, other)))
    return tuple(subtasks)


@lru_cache(maxsize=65536)
def plan_text(plan: Plan) -> str:
    phrase = Verb(plan.verb).phrase + Purpose(plan.purpose).phrase
    return phrase.format(target=describe(plan.target), other=describe(plan.other))


def is_well_formed(thought: str) -> bool:
    return _THOUGHT.fullmatch(thought) is not None
