"""Minigrid's own BabyAIBot as a teacher, with its stack of subgoals put into the paper's words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from minigrid.envs.babyai.core.verifier import ObjDesc
from minigrid.utils import baby_ai_bot as bots

from thinkaloud.core.episode import Origin
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.tasks.babyai.bounded_bot import BoundedBot
from thinkaloud.tasks.babyai.symbols import COLOURS, KINDS, Action
from thinkaloud.tasks.babyai.teacher import LONGEST_NOISE, NOISE

EXPLORE = "explore unseen area"
_THING = f"(?:(?:{'|'.join(COLOURS)}) (?:{'|'.join(KINDS)})|object)"
_PHRASES = (
    EXPLORE,
    "go to {} to complete goto mission",
    "(?:open|unlock) {} to (?:complete open mission|explore)",
    "close {} to open it again",
    "pickup {} to (?:complete (?:pickup|putnext) mission|unlock a door|resume)",
    "drop {} to (?:complete putnext mission|free hands|find a key|remove a blocker)",
    "drop {} after opening a door",
    "remove blocking {}",
)
GRAMMAR = re.compile("|".join(_PHRASES).replace("{}", _THING))


@dataclass
class Twin:
    """The bot reads a simulator, so it gets a copy of the episode, kept in step by the actions."""

    env: Any
    bot: BoundedBot
    random: Random
    missions: dict[Any, str]  # the subgoals that the mission itself set, and for which kind of task
    said: dict[Any, str] = field(default_factory=dict)
    thought: str = EXPLORE
    action: int = Action.DONE
    noise_steps: int = 0
    gave_up: bool = False


class BotTeacher(Policy[Twin]):
    def __init__(self, make_env: Callable[[], Any], noise: float | None) -> None:
        self._make_env, self._noise = make_env, NOISE if noise is None else noise

    def start(self, seed: int) -> Twin:
        env = self._make_env()
        env.reset(seed=seed)
        bot = BoundedBot(env)
        return Twin(env, bot, Random(seed), _missions_of(bot.stack))

    def think(
        self, states: Sequence[Twin], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        return list(map(self._think, states, previous_actions, strict=True))

    def act(self, states: Sequence[Twin]) -> list[Choice]:
        return [Choice(None if twin.gave_up else twin.action) for twin in states]

    def _think(self, twin: Twin, previous_action: int | None) -> Reasoning:
        if previous_action is not None:
            twin.env.step(previous_action)
        action, random = twin.bot.suggest(previous_action), twin.random
        if action is None:
            twin.gave_up = True
            return Reasoning()
        if not twin.noise_steps and random.random() < self._noise:
            twin.noise_steps, twin.thought = (
                random.randint(1, LONGEST_NOISE),
                _random_thought(random),
            )
        if twin.noise_steps:
            twin.noise_steps -= 1
            twin.action = random.randint(Action.LEFT, Action.FORWARD)
            return Reasoning(twin.thought, origin=Origin.NOISE)
        twin.action, twin.thought = action, _translate(twin)
        return Reasoning(twin.thought, origin=Origin.TEACHER)


def _missions_of(stack: list[Any]) -> dict[Any, str]:
    """Read the kind of each task off the fresh stack, which is a fixed pattern for each."""
    missions: dict[Any, str] = {}
    pending = stack[::-1]
    while pending:
        kinds = [type(subgoal) for subgoal in pending[1:3]]
        if kinds[:1] == [bots.OpenSubgoal]:
            name, length = "open", 2
        elif kinds == [bots.PickupSubgoal, bots.DropSubgoal]:
            name, length = "pickup", 3
        else:
            name, length = ("putnext", 4) if kinds[:1] == [bots.PickupSubgoal] else ("goto", 1)
        missions |= dict.fromkeys(pending[:length], name)
        del pending[:length]
    return missions


def _translate(twin: Twin) -> str:
    """A walk takes the sentence of the manipulation that it serves."""
    world, stack = twin.env.unwrapped, twin.bot.stack[::-1]
    walk = None
    for depth, subgoal in enumerate(stack):
        if isinstance(subgoal, bots.ExploreSubgoal) or subgoal.reason == "Explore":
            return EXPLORE
        if isinstance(subgoal, bots.GoNextToSubgoal):
            walk = subgoal
            if twin.missions.get(subgoal) != "goto":
                continue
        thing = (
            world.carrying if isinstance(subgoal, bots.DropSubgoal) else _destination(twin, walk)
        )
        below = [each for each in stack[depth + 1 :] if each not in twin.missions]
        if subgoal not in twin.said:
            twin.said[subgoal] = _phrase(twin, subgoal, walk, below)
        name = f"{thing.color} {thing.type}" if thing else "object"
        phrase = twin.said[subgoal].format(name)
        return phrase.replace("open", "unlock", 1) if getattr(thing, "is_locked", False) else phrase
    return EXPLORE


def _destination(twin: Twin, walk: Any) -> Any:
    world = twin.env.unwrapped
    if walk is None:
        return world.grid.get(*world.front_pos)
    if isinstance(walk.datum, ObjDesc):
        return twin.bot.nearest(walk.datum)
    return walk.datum if hasattr(walk.datum, "type") else world.grid.get(*walk.datum)


def _phrase(twin: Twin, subgoal: Any, walk: Any, below: list[Any]) -> str:
    """The plan and intention of a subgoal, judged at first sight from what lies under it."""
    mission = twin.missions.get(subgoal)
    then = next((each for each in below if not isinstance(each, bots.GoNextToSubgoal)), None)
    if isinstance(subgoal, bots.CloseSubgoal):
        return "close {} to open it again"
    if isinstance(subgoal, bots.DropSubgoal):
        if mission:
            return "drop {} " + (
                "to complete putnext mission" if mission == "putnext" else "to free hands"
            )
        if twin.thought.startswith("unlock"):
            return "drop {} after opening a door"
        finds_key = any(isinstance(each.datum, ObjDesc) for each in below[:1])
        return "drop {} to find a key" if finds_key else "drop {} to remove a blocker"
    verb = {bots.OpenSubgoal: "open", bots.PickupSubgoal: "pickup"}.get(type(subgoal), "go to")
    if mission:
        return f"{verb} {{}} to complete {mission} mission"
    if verb == "open":
        return "open {} to explore"
    if walk is not None and isinstance(walk.datum, ObjDesc):
        return "pickup {} to unlock a door"
    return "remove blocking {}" if isinstance(then, bots.DropSubgoal) else "pickup {} to resume"


def _random_thought(random: Random) -> str:
    colour, kind = random.choice(COLOURS), random.choice(("key", "ball", "box"))
    mission = random.choice(("pickup", "putnext"))
    return random.choice(
        (
            EXPLORE,
            f"go to {colour} {kind} to complete goto mission",
            f"open {colour} door to explore",
            f"pickup {colour} {kind} to complete {mission} mission",
            f"drop {colour} {kind} to complete putnext mission",
            f"remove blocking {colour} {kind}",
        )
    )
