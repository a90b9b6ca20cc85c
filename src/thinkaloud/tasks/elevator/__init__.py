"""MNIST Elevator: go to the floor that one digit names, seeing the current floor as another."""

from functools import partial
from typing import Any

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.elevator.digits import Digits, load_digits
from thinkaloud.tasks.elevator.drawing import draw
from thinkaloud.tasks.elevator.env import FLOORS, ElevatorEnv, Move
from thinkaloud.tasks.scripts import (
    Actions,
    Execution,
    ScriptedTeacher,
    read_options,
    scripted_task,
)

CALL_GRAPH = {
    "elevator": {"calls": ["navigate"], "actions": [], "counter": 1, "sees": ["target"]},
    "navigate": {
        "arguments": list(range(FLOORS)),
        "counter": 1,
        "optional": True,
        "recalls": False,
        "sees": ["floor"],
    },
}


def make_task(spec: TaskSpec) -> Task:
    folder = read_options(spec, {"mnist": None})["mnist"]
    # The images are read on first use, so that training on a dataset doesn't need them.
    digits = partial(load_digits, None if folder is None else str(folder))
    return scripted_task(
        spec,
        ElevatorEnv,
        [move.name.lower() for move in Move],
        make_env=lambda: ElevatorEnv(digits()),
        teachers={"program": lambda noise: ScriptedTeacher(partial(_elevator, digits()), noise)},
        call_graph=CALL_GRAPH,
        difficulties={"distance": _distance},
        draw=draw,
    )


def _distance(env: Any, seed: int) -> int:
    env.reset(seed=seed)
    return abs(env.floor - env.target)


def _elevator(digits: Digits, run: Execution) -> Actions:
    target = digits.read(run.observation["target"])

    def navigate() -> Actions:
        while (floor := digits.read(run.observation["floor"])) != target:
            yield from run.act(Move.UP if floor < target else Move.DOWN)

    yield from run.call("elevator", run.call("navigate", navigate(), target))
