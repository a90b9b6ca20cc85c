"""The games' PDDL rules, written out in Python, for collecting and validating. Tests never use it.

It gives the simulator's text for every command that the teacher has. The others (look, inventory,
help, slice, and examining an object) are of no use for these goals, and here nothing happens.
"""

import re
from collections import defaultdict

from thinkaloud.tasks.alfworld.games import kind_of
from thinkaloud.tasks.alfworld.levels import Level

NOTHING = "Nothing happens."
APPLIANCES = {"heat": "microwave", "cool": "fridge", "clean": "sinkbasin"}
NAME = re.compile(r"[a-z]+ \d+")

_STATES = {"heat": "ishot", "cool": "iscool", "clean": "isclean"}
_UNDOES = {"heat": "iscool", "cool": "ishot"}


def put_command(thing: str, receptacle: str, moves: bool) -> str:
    return f"move {thing} to {receptacle}" if moves else f"put {thing} in/on {receptacle}"


class QuickSimulator:
    def start(self, level: Level) -> str:
        game = self._game = level.game
        self._wording = level.wording
        self._location, self._held = game.start, ""
        self._contents = defaultdict(set, {r: set(each) for r, each in game.contents.items()})
        self._traits = defaultdict(set, {name: set(each) for name, each in game.traits.items()})
        room = "You are in the middle of a room. Looking quickly around you, you see"
        return (
            f"-= Welcome to TextWorld, ALFRED! =-\n\n{room} {_listed(list(game.locations))}."
            f"\n\nYour task is to: {level.goal}."
        )

    def step(self, command: str) -> tuple[str, bool]:
        command = command.strip()
        form, names = NAME.sub("{}", command), NAME.findall(command)
        return (names and self._apply(form, names[0], names[-1])) or NOTHING, self._won()

    def close(self) -> None:
        pass

    def _apply(self, form: str, thing: str, place: str) -> str | None:
        game, traits, verb = self._game, self._traits, kind_of(form)
        if form == "use {}" and thing in traits["toggleable"] and thing in self._nearby():
            traits["istoggled"].add(thing)
            return f"You turn on the {thing}."
        if (location := game.locations.get(place)) is None:
            return None
        if location != self._location:
            if form != "go to {}":
                return None
            self._location = location
            arrival = place if self._wording.names_arrival else location
            return f"You arrive at {arrival}. {self._describe(place)}"

        closed, inside = self._is_closed(place), self._contents[place]
        if form == "examine {}":
            return self._describe(place)
        if form == "open {}" and closed:
            traits["opened"].add(place)
            return f"You open the {place}. {self._describe(place)}"
        if form == "close {}" and place in traits["openable"] and not closed:
            traits["opened"].remove(place)
            return f"You close the {place}."
        if form == "take {} from {}" and not (closed or self._held):
            if thing not in inside & traits["pickupable"]:
                return None
            inside.remove(thing)
            self._held = thing
            return f"You pick up the {thing} from the {place}."
        if thing != self._held:
            return None
        if form == put_command("{}", "{}", self._wording.moves):
            if closed or kind_of(place) not in game.containers.get(kind_of(thing), ()):
                return None
            inside.add(thing)
            self._held = ""
            return f"You {form.format(f'the {thing}', f'the {place}')}."
        suits = APPLIANCES.get(verb) == kind_of(place) and thing in traits[f"{verb}able"]
        if suits and form == verb + " {} with {}":
            traits[_STATES[verb]].add(thing)
            traits[_UNDOES.get(verb, "")].discard(thing)
            return f"You {verb} the {thing} using the {place}."
        return None

    def _is_closed(self, place: str) -> bool:
        return place in self._traits["openable"] and place not in self._traits["opened"]

    def _nearby(self) -> set[str]:
        places = (r for r, at in self._game.locations.items() if at == self._location)
        return {thing for place in places for thing in self._contents[place]}

    def _describe(self, place: str) -> str:
        if self._is_closed(place):
            return f"The {place} is closed."
        things = _listed(sorted(self._contents[place], key=self._game.order.__getitem__))
        if place in self._traits["openable"]:
            return f"The {place} is open. In it, you see {things}."
        return f"On the {place}, you see {things}."

    def _won(self) -> bool:
        goal = self._game.goal
        if goal.lamp:
            lit = self._traits["istoggled"] & self._nearby()
            return kind_of(self._held) == goal.target and goal.lamp in map(kind_of, lit)
        for place, things in self._contents.items():
            if kind_of(place) == goal.receptacle:
                ready = things & self._traits[_STATES[goal.treatment]] if goal.treatment else things
                if sum(kind_of(thing) == goal.target for thing in ready) >= goal.number:
                    return True
        return False


def _listed(names: list[str]) -> str:
    *others, last = [f"a {name}" for name in names] or ["nothing"]
    return f"{', '.join(others)}, and {last}" if others else last
