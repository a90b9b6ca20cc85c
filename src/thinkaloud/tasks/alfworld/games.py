"""The games of ALFWorld's download, and what ALFRED's annotators wrote about them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from thinkaloud.core.errors import UserError

GAME_FILE, ANNOTATION_FILE = "game.tw-pddl", "traj_data.json"
GOAL_LINE = re.compile(r'(?<=Your task is to: )(.*)(?=\.")')  # in a game's grammar

_FACT = re.compile(r"\((\w+) ([\w ]+)\)")
_TREATMENTS = {"ishot": "heat", "iscool": "cool", "isclean": "clean"}
_VERBS = {
    "GotoLocation": "go",
    "PickupObject": "take",
    "PutObject": "put",
    "HeatObject": "heat",
    "CoolObject": "cool",
    "CleanObject": "clean",
    "ToggleObject": "use",
}


class Errand(NamedTuple):
    """Objects and receptacles are named by their kind, such as "apple"."""

    target: str
    receptacle: str | None = None
    treatment: str | None = None  # heat, cool or clean
    number: int = 1
    lamp: str | None = None  # to hold the target under, in place of a receptacle


class Wording(NamedTuple):
    """Where ALFWorld's releases differ. The first had neither."""

    moves: bool  # "move X to Y", not "put X in/on Y"
    names_arrival: bool  # "You arrive at fridge 1", not "You arrive at loc 5"


@dataclass(frozen=True, eq=False)
class Game:
    """Things have the simulator's names, such as "apple 1", and come in its order."""

    path: Path
    goal: Errand
    template: str  # the goal, as the game words it
    wording: Wording
    order: dict[str, int]
    start: str  # the agent's location
    locations: dict[str, str]  # of each receptacle
    contents: dict[str, list[str]]
    traits: dict[str, frozenset[str]]  # the things that are "openable", "iscool" and so on
    containers: dict[str, frozenset[str]]  # by kind of object, the kinds that it may be put in


class Annotations(NamedTuple):
    goals: list[str]
    # By a command's verb and the kind that it names last, such as ("go", "fridge").
    sentences: dict[tuple[str, str], list[str]]


def kind_of(name: str) -> str:
    return name.partition(" ")[0]


@cache
def find_games(folder: Path, split: str) -> list[Path]:
    """The folders of a split's usual games: solvable, with no slicing or movable receptacle."""
    root = next((each for each in (folder / "json_2.1.1", folder) if (each / split).is_dir()), None)
    files = sorted((root / split).glob(f"*/*/{GAME_FILE}")) if root else []
    usual = (file.parent for file in files if not re.search("movable|Sliced", file.parts[-3]))
    if not (games := [game for game in usual if read_game_file(game).get("solvable")]):
        raise UserError(
            f"{folder} holds no ALFWorld games in json_2.1.1/{split}. Fetch them with "
            "alfworld-download, or name their folder in ALFWORLD_DATA."
        )
    return games


def read_game_file(game: Path) -> dict[str, Any]:
    try:
        return json.loads((game / GAME_FILE).read_bytes())
    except ValueError as error:
        raise UserError(f"{game / GAME_FILE} is damaged: {error}") from error


@cache
def read_game(path: Path) -> Game:
    stored = read_game_file(path)
    grammar, problem = stored["grammar"], stored["pddl_problem"].lower()
    state, _, goal = problem.partition("(:init")[2].partition("(:goal")
    facts = defaultdict[str, list[list[str]]](list)
    for predicate, arguments in _FACT.findall(state):
        facts[predicate].append(arguments.split())
    facts.pop("distance", None)
    names = _names(each for rows in facts.values() for row in rows for each in row)
    contents, containers = defaultdict(list), defaultdict(set)
    for thing, receptacle in sorted(facts["inreceptacle"]):
        contents[names[receptacle]].append(names[thing])
    for receptacle, thing in facts["cancontain"]:
        containers[thing.removesuffix("type")].add(receptacle.removesuffix("type"))
    return Game(
        path=path,
        goal=_read_goal(goal),
        template=GOAL_LINE.findall(grammar)[0],
        wording=Wording('"move {o} to {r}"' in grammar, "You arrive at {r.name}" in grammar),
        order={name: rank for rank, name in enumerate(names.values())},
        start=names[facts["atlocation"][0][1]],
        locations={names[r]: names[at] for r, at in sorted(facts["receptacleatlocation"])},
        contents=dict(contents),
        traits={
            predicate: frozenset(names[each] for (each,) in rows)
            for predicate, rows in facts.items()
            if rows and len(rows[0]) == 1
        },
        containers={thing: _shared(frozenset(kinds)) for thing, kinds in containers.items()},
    )


@cache
def _shared(kinds: frozenset[str]) -> frozenset[str]:
    """Thousands of games have the same few."""
    return kinds


def _names(ids: Iterable[str]) -> dict[str, str]:
    """ALFWorld numbers the things of a kind downwards, in the order of their ids."""
    kinds = {
        each: each.partition("_bar_")[0] + "basin" * ("basin" in each)
        for each in sorted(set(ids))
        if "_bar_" in each
    }
    left, names = Counter(kinds.values()), {}
    for each, kind in kinds.items():
        names[each] = f"{kind} {left[kind]}"
        left[kind] -= 1
    return names


def _read_goal(pddl: str) -> Errand:
    kinds = dict(re.findall(r"\((?:object|receptacle)type \?(\w+) (\w+)type\)", pddl))
    treatment = next((verb for fact, verb in _TREATMENTS.items() if f"({fact} " in pddl), None)
    target = kinds.get("o") or kinds["o1"]
    return Errand(target, kinds.get("r"), treatment, 1 + ("o2" in kinds), kinds.get("ot"))


@cache
def read_annotations(game: Path) -> Annotations:
    try:
        text = (game / ANNOTATION_FILE).read_text("utf-8")
        people, steps = _value(text, "turk_annotations")["anns"], _value(text, "high_pddl")
    except (OSError, ValueError) as error:
        raise UserError(f"{game / ANNOTATION_FILE} can't be read: {error}") from error
    sentences = defaultdict(list)
    for person in people:
        for step, sentence in zip(steps, person["high_descs"], strict=False):
            action = step["discrete_action"]
            if verb := _VERBS.get(action["action"]):
                sentences[verb, action["args"][-1]].append(_tidy(sentence))
    return Annotations([_tidy(person["task_desc"]) for person in people], dict(sentences))


def _value(text: str, key: str) -> Any:
    """One value of a JSON file, without reading the long list of frames beside it."""
    start = text.index(":", text.index(f'"{key}"')) + 1
    return json.JSONDecoder().raw_decode(text[start:].lstrip())[0]


def _tidy(sentence: str) -> str:
    return " ".join(sentence.split()).rstrip(". ")
