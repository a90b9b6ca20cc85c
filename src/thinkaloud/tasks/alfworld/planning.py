"""What the teacher has read so far, and what it makes of that."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from thinkaloud.tasks.alfworld.games import Errand, kind_of
from thinkaloud.tasks.alfworld.quick import APPLIANCES, NAME, NOTHING, put_command

# By how often, in the training games, one that can hold the target does.
SEARCH_ORDER = (
    *("handtowelholder", "bed", "coffeemachine", "desk", "bathtubbasin", "diningtable", "dresser"),
    *("toilet", "coffeetable", "sofa", "countertop", "stoveburner", "sidetable", "tvstand"),
    *("fridge", "cart", "toiletpaperhanger", "garbagecan", "armchair", "safe", "sinkbasin"),
    *("shelf", "microwave", "ottoman", "cabinet", "drawer"),
)
_RANKS = {kind: rank for rank, kind in enumerate(SEARCH_ORDER)}
_LAMP_STANDS = frozenset({"desk", "dresser", "coffeetable", "sidetable", "shelf"})
_HOLLOW = re.compile("basin|cabinet|drawer|fridge|garbage|hamper|machine|microwave|safe")
_ADJECTIVES = {"heat": "hot ", "cool": "cool ", "clean": "clean ", None: ""}
_SIGHT = re.compile(r"(?:On the|The) (\w+ \d+)(?: is closed|.*?, you see (.*))\.$")


class Subgoal(NamedTuple):
    verb: str  # look, return, take, put, heat, cool, clean or use
    place: str = ""  # a receptacle, or any of a kind
    thing: str = ""

    def __str__(self) -> str:
        thing = f"the {kind_of(self.thing)}"
        match self.verb:
            case "look":
                return f"look {where(self.place)}"
            case "return":
                return f"go back to {self.place}"
            case "take":
                return f"take {thing}"
            case "put":
                return f"put {thing} {where(self.place)}"
            case "use":
                return f"turn on {thing}"
        return f"{self.verb} {thing} with the {self.place}"


def named(place: str) -> str:
    return place if " " in place else f"the {place}"


def where(place: str) -> str:
    return f"{'in' if _HOLLOW.search(place) else 'on'} {named(place)}"


def intention(goal: Errand) -> str:
    if goal.receptacle is None:
        return f"examine the {goal.target} with the {goal.lamp}"
    article = "two" if goal.number == 2 else "a"
    return f"put {article} {_ADJECTIVES[goal.treatment]}{goal.target} {where(goal.receptacle)}"


@dataclass
class Search:
    done: set[str] = field(default_factory=set)
    lead: str | None = None  # where one was last seen


@dataclass
class Belief:
    """It comes from the text alone, but for `containers`: what kinds of thing can go where."""

    containers: Mapping[str, frozenset[str]]
    room: list[str] = field(default_factory=list)
    at: str = ""
    closed: bool = False
    view: list[str] | None = None  # what is at this receptacle, unless it is closed or unseen
    held: str = ""
    moves: bool | None = None  # as `Wording` has it
    treated: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    contents: dict[str, list[str]] = field(default_factory=dict)
    searches: dict[str, Search] = field(default_factory=lambda: defaultdict(Search))

    def read(self, command: str | None, text: str) -> None:
        names = NAME.findall(text)
        if command is None:
            self.room = NAME.findall(text.partition("Your task is to")[0])
        elif text == NOTHING:
            self._refused(command)
        elif sight := _SIGHT.search(text):
            if self.moves is None and text.startswith("You arrive"):
                self.moves = names[0] == sight[1]  # the two changed together
            self._face(sight[1], closed=sight[2] is None)
            if not self.closed:
                self.view = self.contents[self.at] = NAME.findall(sight[2])
        elif text.startswith("You close"):
            self._face(names[0], closed=True)
        elif text.startswith(("You pick up", "You put", "You move")):
            thing, place = names
            self.held = "" if self.held else thing
            others = [each for each in self.contents.get(place, []) if each != thing]
            self.contents[place] = others if self.held else [*others, thing]
            seen = place == self.at and self.view is not None
            self._face(place)
            self.view = self.contents[place] if seen else None
        elif (verb := kind_of(command)) in APPLIANCES:
            undone = {"heat", "cool"} if verb != "clean" else set()
            self.treated[names[0]] = self.treated[names[0]] - undone | {verb}

    def _refused(self, command: str) -> None:
        place = command.removeprefix("go to ")
        if place in self.room and place != self.at:
            self._face(place)  # there is no going to it, as it shares this spot
        elif self.view is not None and self.fits(self.held, self.at):
            self.moves = bool(self.moves) != (command == self._put(self.at))

    def _face(self, place: str, closed: bool = False) -> None:
        self.at, self.closed, self.view = place, closed, None

    def fits(self, thing: str, place: str) -> bool:
        return kind_of(place) in self.containers.get(kind_of(thing), ())

    def plan(self, goal: Errand) -> Subgoal:
        home = f"{goal.receptacle} 1"  # two have to go in the same one
        if not self.held:
            placed = self.contents.get(home, []) if goal.number == 2 else []
            likely = self.containers.get(goal.target, frozenset())
            return self._seek("take", goal.target, likely, lambda thing: thing not in placed)
        if kind_of(self.held) != goal.target:
            fitting = (place for place in (self.at, *self.room) if self.fits(self.held, place))
            return Subgoal("put", kind_of(next(fitting, self.at)), self.held)
        if goal.lamp:
            return self._seek("use", goal.lamp, _LAMP_STANDS, bool)
        if goal.treatment and goal.treatment not in self.treated[self.held]:
            return Subgoal(goal.treatment, APPLIANCES[goal.treatment], self.held)
        return Subgoal("put", home if goal.number == 2 else kind_of(home), self.held)

    def _seek(
        self, verb: str, kind: str, likely: frozenset[str], wanted: Callable[[str], bool]
    ) -> Subgoal:
        search = self.searches[kind]
        if self.view is not None:
            for thing in self.view:
                if kind_of(thing) == kind and wanted(thing):
                    search.lead = self.at
                    return Subgoal(verb, self.at, thing)
            search.done.add(self.at)
            search.lead = None if search.lead == self.at else search.lead
        if search.lead:
            return Subgoal("return", search.lead)
        if self.at and self.at not in search.done:
            return Subgoal("look", self.at)
        if search.done.issuperset(self.room):
            search.done = {self.at}

        def rank(place: str) -> tuple[bool, int]:
            return kind_of(place) not in likely, _RANKS.get(kind_of(place), len(_RANKS))

        left = (place for place in self.room if place not in search.done)
        return Subgoal("look", min(left, key=rank, default=self.at))

    def command(self, plan: Subgoal) -> str | None:
        """The next one that a plan needs; None once the place to look at has been seen."""
        verb, place, thing = plan
        if verb in ("take", "use"):
            return f"take {thing} from {place}" if verb == "take" else f"use {thing}"
        if " " not in place:
            place = self.at if kind_of(self.at) == place else f"{place} 1"
        if place != self.at:
            return f"go to {place}"
        if verb in APPLIANCES:
            return f"{verb} {thing} with {place}"
        if self.view is None:
            return f"{'open' if self.closed else 'examine'} {place}"
        return self._put(place) if verb == "put" else None

    def _put(self, place: str) -> str:
        return put_command(self.held, place, bool(self.moves))
