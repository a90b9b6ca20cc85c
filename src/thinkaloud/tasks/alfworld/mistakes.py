"""The teacher's deliberate mistakes, which show an agent how to recover and how to obey."""

import re
from random import Random

from thinkaloud.tasks.alfworld.games import Errand, kind_of
from thinkaloud.tasks.alfworld.levels import Level
from thinkaloud.tasks.alfworld.planning import SEARCH_ORDER, Belief, Subgoal, named, where
from thinkaloud.tasks.alfworld.quick import put_command

# Kinds that one everyday word covers, or that look alike in ALFRED's videos.
_ALIKE = [
    set(kinds.split())
    for kinds in (
        "coffeetable countertop desk diningtable dresser shelf sidetable",
        "cabinet drawer dresser shelf safe cart",
        "armchair ottoman sofa",
        "bathtubbasin sinkbasin countertop",
        "toilet toiletpaperhanger",
        "cup mug",
        "bowl pan plate",
        "kettle pan pot",
        "butterknife knife",
        "ladle spatula spoon",
        "pen pencil",
        "apple potato tomato",
        "egg potato",
        "peppershaker saltshaker",
        "glassbottle soapbottle spraybottle winebottle",
        "soapbar soapbottle dishsponge",
        "cloth handtowel",
        "box tissuebox",
        "tissuebox toiletpaper",
        "cellphone remotecontrol",
        "statue vase",
        "alarmclock watch",
        "book newspaper",
    )
]
# Model-written: how people say that a thing is to be treated, or that two are wanted.
_CUES = {
    "heat": "heat|hot|warm|cook|microwaved",
    "cool": "cool|cold|chill|fridge|refrig|froz",
    "clean": "clean|wash|rins|wet|water|fill",
    None: "two|2|both|pair",
}
# The chance of a misreading where the words point away from the truth, nowhere, or at it. An agent
# learns what to try next only if the teacher goes wrong where a reader would.
_MISLED, _UNTOLD, _TOLD = 0.8, 0.3, 0.02
_FIXED = {"desklamp", "floorlamp", "faucet", "lightswitch", "stoveknob", "window", "mirror"}

# Model-written. {0} is "the fridge", {1} is "in the fridge", and {2} is "apple".
_WORDINGS = {
    "look": ["look {1}", "look {1}", "look in {0}", "check {0}", "search {0}", "go to {0}"],
    "take": ["take the {2}", "take the {2}", "pick up the {2}", "grab the {2}", "get the {2}"],
    "put": ["put the {2} {1}", "put the {2} in {0}", "put it {1}", "place the {2} {1}"],
}


def misreadings(level: Level, random: Random) -> list[Errand]:
    """Other goals that a person's words may be taken for, in the order of trying them."""
    game, goal, text = level.game, level.game.goal, level.goal.lower().replace(" ", "")
    room, things = set(map(kind_of, game.locations)), set(map(kind_of, game.order))

    def alike(kind: str, present: set[str]) -> list[str]:
        others = sorted({each for kinds in _ALIKE if kind in kinds for each in kinds} & present)
        left = [each for each in random.sample(others, len(others)) if each != kind]
        left.sort(key=lambda each: each in text)
        chosen = []
        while left and random.random() < (
            _TOLD if kind in text else _MISLED if left[-1] in text else _UNTOLD
        ):
            chosen.append(left.pop())
        return chosen

    wrong = [goal._replace(target=kind) for kind in alike(goal.target, things)]
    wrong += [goal._replace(receptacle=kind) for kind in alike(goal.receptacle or "", room)]
    if random.random() < (_TOLD if re.search(_CUES[goal.treatment], text) else _MISLED):
        wrong.append(goal._replace(treatment=None, number=1))
    return [
        each
        for each in wrong
        if each != goal and (each.lamp or each.receptacle in game.containers.get(each.target, ()))
    ]


def detour(belief: Belief, random: Random) -> tuple[Subgoal, str]:
    """Something else that could be done here, and words for it."""
    loose = [thing for thing in belief.view or () if kind_of(thing) not in _FIXED]
    fitting = sorted({kind_of(place) for place in belief.room if belief.fits(belief.held, place)})
    elsewhere = [place for place in belief.room if place != belief.at] or belief.room
    if loose and not belief.held and random.random() < 0.4:
        kind = kind_of(random.choice(loose))
        plan = Subgoal("take", belief.at, next(each for each in loose if kind_of(each) == kind))
        place = plan.place
    elif fitting and random.random() < 0.3:
        plan = Subgoal("put", place := random.choice(fitting), belief.held)
    elif random.random() < 0.25:
        plan = Subgoal("look", place := random.choice(elsewhere))
    else:
        place = random.choice(sorted(set(map(kind_of, elsewhere))))
        options = [each for each in elsewhere if kind_of(each) == place]
        plan = Subgoal("look", next((e for e in options if e not in belief.contents), options[0]))
    wording = random.choice(_WORDINGS[plan.verb])
    return plan, wording.format(named(place), where(place), kind_of(plan.thing))


def slip(belief: Belief, plan: Subgoal, random: Random) -> str:
    """A command such as a learner gets wrong: too early, or with the wrong number or place."""
    place = plan.place if " " in plan.place else f"{plan.place} 1"
    alike = [each for each in belief.room if kind_of(each) == kind_of(place)]
    slips = [
        f"go to {kind_of(place)} {random.randint(1, len(alike) + 1)}",
        f"go to {random.choice(SEARCH_ORDER)} 1",
        f"go to {belief.at or place}",
        f"open {belief.at or place}",
    ]
    if belief.held:
        slips.append(put_command(belief.held, place, bool(belief.moves)))
    else:
        sought = kind_of(plan.thing) or next(iter(belief.searches))
        slips.append(f"take {sought} {random.randint(1, 3)} from {belief.at or place}")
    return random.choice(slips)
