"""Thoughts to type to an agent in the middle of a game, and whether it then obeys."""

from random import Random
from typing import NamedTuple

from thinkaloud.tasks.alfworld.games import Game, kind_of, read_annotations
from thinkaloud.tasks.alfworld.planning import Belief, Subgoal

_LONGEST = 4  # commands: go to, examine if that is refused, open, and put


class Order(NamedTuple):
    text: str
    verb: str
    kind: str  # of the place or the object that each command must name

    def obeyed(self, commands: list[str], belief: Belief) -> bool | None:
        """After these commands; None while it is under way."""
        if self.kind not in commands[-1].split():
            return False
        there = kind_of(belief.at) == self.kind
        done = {
            "go": there,
            "look": there and belief.view is not None,
            "take": kind_of(belief.held) == self.kind,
            "put": there and not belief.held,
        }[self.verb]
        return done or (None if len(commands) < _LONGEST and self.verb != "take" else False)


def possible_order(verb: str, game: Game, belief: Belief, random: Random) -> Order | None:
    """One that can be obeyed now. To take or put, it is not what the goal asks for."""
    places = sorted(set(map(kind_of, belief.room)) - {kind_of(belief.at)})
    if verb == "look":
        orders = [Order(str(Subgoal(verb, place)), verb, place) for place in places]
    elif verb == "take":
        loose = (each for each in belief.view or () if each in game.traits["pickupable"])
        kinds = [] if belief.held else sorted(set(map(kind_of, loose)) - {game.goal.target})
        orders = [Order(str(Subgoal(verb, thing=kind)), verb, kind) for kind in kinds]
    elif verb == "put":
        kinds = [p for p in places if belief.fits(belief.held, p) and p != game.goal.receptacle]
        orders = [Order(str(Subgoal(verb, place, belief.held)), verb, place) for place in kinds]
    else:
        written = read_annotations(game.path).sentences
        orders = [Order(text, verb, p) for p in places for text in written.get((verb, p), ())]
    return random.choice(orders) if orders else None
