"""A small download in ALFWorld's layout: one kitchen, with a game for each kind of goal."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import make_task

# Each receptacle's location and what it holds. The two cabinets share a spot.
ROOM = {
    "Cabinet_bar_a": ("loc_bar_a", ["Apple_bar_a"]),
    "Cabinet_bar_b": ("loc_bar_a", ["Cup_bar_a"]),
    "CounterTop_bar_a": ("loc_bar_b", ["Mug_bar_a", "Apple_bar_b", "Tomato_bar_a"]),
    "Fridge_bar_a": ("loc_bar_c", []),
    "Microwave_bar_a": ("loc_bar_d", []),
    "SideTable_bar_a": ("loc_bar_e", ["DeskLamp_bar_a"]),
    "Sink_bar_a_bar_SinkBasin": ("loc_bar_f", []),
}
PLACED = (
    "(exists (?r - receptacle) (exists (?o - object) (and {} (objectType ?o {}Type) "
    "(receptacleType ?r {}Type) (inReceptacle ?o ?r))))"
)
GOALS = {
    "put a cup in sidetable": PLACED.format("", "Cup", "SideTable"),
    "put a hot mug in cabinet": PLACED.format("(isHot ?o)", "Mug", "Cabinet"),
    "put a cool cup in countertop": PLACED.format("(isCool ?o)", "Cup", "CounterTop"),
    "put a clean apple in fridge": PLACED.format("(isClean ?o)", "Apple", "Fridge"),
    "put two apple in fridge": (
        "(exists (?r - receptacle ?o1 - object ?o2 - object) (and (not (= ?o1 ?o2)) "
        "(objectType ?o1 AppleType) (objectType ?o2 AppleType) (receptacleType ?r FridgeType) "
        "(inReceptacle ?o1 ?r) (inReceptacle ?o2 ?r)))"
    ),
    "look at cup under the desklamp": (
        "(and (exists (?ot - object ?r - receptacle ?a - agent ?l - location) (and "
        "(objectType ?ot DeskLampType) (isToggled ?ot) (receptacleAtLocation ?r ?l) "
        "(atLocation ?a ?l) (inReceptacle ?ot ?r))) "
        "(exists (?o - object ?a - agent) (and (objectType ?o CupType) (holds ?a ?o))))"
    ),
}
ANNOTATIONS = {
    "plan": {
        "high_pddl": [{"discrete_action": {"action": "GotoLocation", "args": ["countertop"]}}]
    },
    "turk_annotations": {
        "anns": [
            {"task_desc": goal, "high_descs": ["Walk over to the  counter. "]}
            for goal in ('Move the "glass"; #1 {first}.', "Tidy up")
        ]
    },
}
TWO_APPLES = {  # as ALFWorld's own expert reads it
    "task_type": "pick_two_obj_and_place",
    "pddl_params": {"object_target": "Apple", "parent_target": "Fridge"},
}


def problem(goal):
    def kind(name):
        return ("SinkBasin" if "Basin" in name else name.partition("_")[0]) + "Type"

    things = [thing for _, held in ROOM.values() for thing in held]
    loose = [thing for thing in things if "Lamp" not in thing]
    declared = {
        "agent": ["agent1"],
        "location": ["loc_bar_z", *(at for at, _ in ROOM.values())],
        "receptacle": ROOM,
        "object": things,
        "rtype": map(kind, ROOM),
        "otype": [*map(kind, things), "KnifeType", "ButterKnifeType"],
    }
    facts = ["atLocation agent1 loc_bar_z", "toggleable DeskLamp_bar_a"]
    facts += [f"objectType {thing} {kind(thing)}" for thing in things]
    for trait in ("pickupable", "heatable", "coolable", "cleanable"):
        facts += [f"{trait} {thing}" for thing in loose]
    for place, (at, held) in ROOM.items():
        facts += [f"receptacleType {place} {kind(place)}", f"receptacleAtLocation {place} {at}"]
        facts += [f"inReceptacle {thing} {place}" for thing in held]
        facts += [f"openable {place}"] * place.startswith(("Cabinet", "Fridge", "Microwave"))
        fitting = [each for each in loose if not ("Tomato" in each and "Cabinet" in place)]
        facts += [f"canContain {kind(place)} {kind(thing)}" for thing in fitting]
    objects = (f"{name} - {sort}" for sort, names in declared.items() for name in sorted({*names}))
    state = " ".join(f"({fact})" for fact in dict.fromkeys(facts))
    head = f"(define (problem p) (:domain alfred) (:objects {' '.join(objects)})"
    return f"{head} (:init {state}) (:goal {goal}))"


@pytest.fixture(scope="session")
def download(tmp_path_factory):
    """With ALFWorld installed, the games have its rules, and its simulator can play them."""
    domain, grammar = "", '"Your task is to: UNKNOWN GOAL."'
    if package := find_spec("alfworld"):
        data = Path(package.origin).with_name("data")
        domain, grammar = (data / "alfred.pddl").read_text(), (data / "alfred.twl2").read_text()
    folder = tmp_path_factory.mktemp("alfworld")
    for split in ("train", "valid_seen", "valid_unseen"):
        games = [(f"errand-{n}", *goal, True) for n, goal in enumerate(GOALS.items())]
        games += [("errand-AppleSliced", "", "", True), ("errand-lost", "", "", False)]
        for name, template, goal, solvable in games:
            (game := folder / "json_2.1.1" / split / name / "trial").mkdir(parents=True)
            errand = TWO_APPLES if "two" in template else {}
            stored = {
                "pddl_domain": domain,
                "grammar": grammar.replace("UNKNOWN GOAL", template),
                "pddl_problem": problem(goal),
                "solvable": solvable,
            }
            (game / "game.tw-pddl").write_text(json.dumps(stored))
            (game / "traj_data.json").write_text(json.dumps(ANNOTATIONS | errand))
    return folder


@pytest.fixture
def task(download):
    return lambda **options: make_task(TaskSpec("alfworld", {"folder": download} | options))
