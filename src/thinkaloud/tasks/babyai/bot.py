"""Minigrid's own BabyAIBot as a teacher, with its stack of subgoals put into the paper's words."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from random import Random
from typing import Any

from minigrid.envs.babyai.core.verifier import ObjDesc
from minigrid.utils import baby_ai_bot as bots

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Reasoning
from thinkaloud.tasks.babyai.bounded_bot import BoundedBot
from thinkaloud.tasks.babyai.symbols import COLOURS, KINDS, Action
from thinkaloud.tasks.babyai.teacher import LONGEST_NOISE, NOISE
from thinkaloud.tasks.stepwise import StepwiseTeacher


class Phrase(StrEnum):
    """All that the bot says. The gap is for a thing, and "open" is "unlock" for a locked door."""

    EXPLORE = "explore unseen area"
    GO_TO = "go to {} to complete goto mission"
    OPEN = "open {} to complete open mission"
    OPEN_TO_EXPLORE = "open {} to explore"
    CLOSE = "close {} to open it again"
    PICKUP = "pickup {} to complete pickup mission"
    PICKUP_TO_PUT = "pickup {} to complete putnext mission"
    PICKUP_KEY = "pickup {} to unlock a door"
    PICKUP_AGAIN = "pickup {} to resume"
    PICKUP_BLOCKER = "remove blocking {}"
    PUT = "drop {} to complete putnext mission"
    DROP = "drop {} to free hands"
    DROP_FOR_KEY = "drop {} to find a key"
    DROP_KEY = "drop {} after opening a door"
    DROP_BLOCKER = "drop {} to remove a blocker"


_THING = f"(?:(?:{'|'.join(COLOURS)}) (?:{'|'.join(KINDS)})|object)"
GRAMMAR = re.compile(
    "|".join(re.sub("^open", "(?:open|unlock)", phrase).format(_THING) for phrase in Phrase)
)


@dataclass
class BotState:
    """The bot reads a simulator, so it gets a copy of the episode, kept in step by the actions."""

    env: Any
    bot: BoundedBot
    random: Random
    missions: dict[Any, Phrase]  # the subgoals that the mission itself set, with their task's
    said: dict[Any, Phrase] = field(default_factory=dict)
    thought: str = Phrase.EXPLORE.value
    action: int | None = None  # None once the bot has given up
    noise_steps: int = 0


class BotTeacher(StepwiseTeacher):
    def __init__(self, make_env: Callable[[], Any], noise: float | None) -> None:
        self._make_env, self._noise = make_env, NOISE if noise is None else noise

    def start(self, seed: int) -> BotState:
        env = self._make_env()
        env.reset(seed=seed)
        bot = BoundedBot(env)
        return BotState(env, bot, Random(seed), _missions_of(bot.stack))

    def step(self, state: BotState, observation: Any, previous_action: int | None) -> Reasoning:
        if previous_action is not None:
            state.env.step(previous_action)
        action, random = state.bot.suggest(observation["image"], previous_action), state.random
        if action is None:
            state.action = None
            return Reasoning()
        if not state.noise_steps and random.random() < self._noise:
            state.noise_steps = random.randint(1, LONGEST_NOISE)
            state.thought = _random_thought(random)
        if state.noise_steps:
            state.noise_steps -= 1
            state.action = random.randint(Action.LEFT, Action.FORWARD)
            return Reasoning(state.thought, origin=Origin.NOISE)
        state.action, state.thought = action, _translate(state)
        return Reasoning(state.thought, origin=Origin.TEACHER)


def _missions_of(stack: list[Any]) -> dict[Any, Phrase]:
    """Read the kind of each task off the fresh stack, which is a fixed pattern for each."""
    missions: dict[Any, Phrase] = {}
    pending = stack[::-1]
    while pending:
        kinds = [type(subgoal) for subgoal in pending[1:3]]
        if kinds[:1] == [bots.OpenSubgoal]:
            phrase, length = Phrase.OPEN, 2
        elif kinds == [bots.PickupSubgoal, bots.DropSubgoal]:
            phrase, length = Phrase.PICKUP, 3
        elif kinds[:1] == [bots.PickupSubgoal]:
            phrase, length = Phrase.PICKUP_TO_PUT, 4
        else:
            phrase, length = Phrase.GO_TO, 1
        missions |= dict.fromkeys(pending[:length], phrase)
        del pending[:length]
    return missions


def _translate(state: BotState) -> str:
    """A walk takes the sentence of the manipulation that it serves."""
    world, stack = state.env.unwrapped, state.bot.stack[::-1]
    walk = None
    for depth, subgoal in enumerate(stack):
        if isinstance(subgoal, bots.ExploreSubgoal) or subgoal.reason == "Explore":
            break
        if isinstance(subgoal, bots.GoNextToSubgoal):
            walk = subgoal
            if state.missions.get(subgoal) is not Phrase.GO_TO:
                continue
        drops = isinstance(subgoal, bots.DropSubgoal)
        thing = world.carrying if drops else _destination(state, walk)
        below = [each for each in stack[depth + 1 :] if each not in state.missions]
        if subgoal not in state.said:
            state.said[subgoal] = _phrase(state, subgoal, walk, below)
        name = f"{thing.color} {thing.type}" if thing else "object"
        phrase = state.said[subgoal].format(name)
        return phrase.replace("open", "unlock", 1) if getattr(thing, "is_locked", False) else phrase
    return Phrase.EXPLORE.value


def _destination(state: BotState, walk: Any) -> Any:
    world = state.env.unwrapped
    if walk is None:
        return world.grid.get(*world.front_pos)
    if isinstance(walk.datum, ObjDesc):
        return state.bot.nearest(walk.datum)
    return walk.datum if hasattr(walk.datum, "type") else world.grid.get(*walk.datum)


def _phrase(state: BotState, subgoal: Any, walk: Any, below: list[Any]) -> Phrase:
    """The plan and intention of a subgoal, judged at first sight from what lies under it."""
    mission = state.missions.get(subgoal)
    then = next((each for each in below if not isinstance(each, bots.GoNextToSubgoal)), None)
    if isinstance(subgoal, bots.CloseSubgoal):
        return Phrase.CLOSE
    if isinstance(subgoal, bots.DropSubgoal):
        if mission:
            return Phrase.PUT if mission is Phrase.PICKUP_TO_PUT else Phrase.DROP
        if state.thought.startswith("unlock"):
            return Phrase.DROP_KEY
        finds_key = any(isinstance(each.datum, ObjDesc) for each in below[:1])
        return Phrase.DROP_FOR_KEY if finds_key else Phrase.DROP_BLOCKER
    if mission:
        return mission
    if isinstance(subgoal, bots.OpenSubgoal):
        return Phrase.OPEN_TO_EXPLORE
    if walk is not None and isinstance(walk.datum, ObjDesc):
        return Phrase.PICKUP_KEY
    return Phrase.PICKUP_BLOCKER if isinstance(then, bots.DropSubgoal) else Phrase.PICKUP_AGAIN


def _random_thought(random: Random) -> str:
    colour, kind = random.choice(COLOURS), random.choice(KINDS[1:])
    pickup = random.choice((Phrase.PICKUP, Phrase.PICKUP_TO_PUT))
    others = Phrase.EXPLORE, Phrase.GO_TO, Phrase.OPEN_TO_EXPLORE
    phrase = random.choice((*others, pickup, Phrase.PUT, Phrase.PICKUP_BLOCKER))
    return phrase.value.format(f"{colour} {'door' if phrase is Phrase.OPEN_TO_EXPLORE else kind}")
