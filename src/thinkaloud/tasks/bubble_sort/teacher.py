"""Bubble sort as six procedures."""

from thinkaloud.tasks.bubble_sort.env import SortAction
from thinkaloud.tasks.scripts import Actions, Execution, Script

# The length is the root's argument, so no other procedure sees it.
_POINTERS = ["first", "second", "first_at_end", "second_at_end"]
CALL_GRAPH = {
    "sort": {"calls": ["pass", "rewind"], "actions": [], "counter": 1, "counts": ["length"]},
    "pass": {"calls": ["compare"], "actions": ["second_right"], "counter": 2, "sees": _POINTERS},
    "compare": {"calls": ["shift_right"], "actions": ["swap"], "counter": 2, "sees": _POINTERS},
    "shift_right": {"actions": ["first_right", "second_right"], "counter": 2, "sees": _POINTERS},
    "rewind": {"calls": ["shift_left"], "actions": [], "counter": 2, "sees": _POINTERS},
    "shift_left": {"actions": ["first_left", "second_left"], "counter": 2, "sees": _POINTERS},
}


def sort(run: Execution) -> Actions:
    length = int(run.observation["length"])
    yield from run.call("sort", _passes(run, length - 1), length)


def _passes(run: Execution, count: int) -> Actions:
    for _ in range(count):
        yield from run.call("pass", _pass(run))
        yield from run.call("rewind", _until_an_end(run, "shift_left", _shift_left))


def _pass(run: Execution) -> Actions:
    yield from run.act(SortAction.SECOND_RIGHT)
    yield from _until_an_end(run, "compare", _compare)


def _compare(run: Execution) -> Actions:
    if run.observation["first"] > run.observation["second"]:
        yield from run.act(SortAction.SWAP)
    yield from run.call("shift_right", run.act(SortAction.FIRST_RIGHT, SortAction.SECOND_RIGHT))


def _shift_left(run: Execution) -> Actions:
    return run.act(SortAction.FIRST_LEFT, SortAction.SECOND_LEFT)


def _until_an_end(run: Execution, procedure: str, body: Script) -> Actions:
    yield from run.call(procedure, body(run))
    while not (run.observation["first_at_end"] and run.observation["second_at_end"]):
        yield from run.call(procedure, body(run))
