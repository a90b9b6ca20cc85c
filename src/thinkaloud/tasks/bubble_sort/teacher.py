"""Bubble sort as six procedures."""

from thinkaloud.tasks.bubble_sort.env import LONGEST_LIST, Action
from thinkaloud.tasks.scripts import Actions, Execution

# The length is the root's argument, so no other procedure sees it.
_POINTERS = ["first", "second", "first_at_end", "second_at_end"]
CALL_GRAPH = {
    "sort": {"calls": ["pass", "rewind"], "actions": [], "counter": 2 * (LONGEST_LIST - 1)},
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
        yield from run.call("rewind", _rewind(run))


def _pass(run: Execution) -> Actions:
    yield from run.act(Action.SECOND_RIGHT)
    while True:
        yield from run.call("compare", _compare(run))
        if _both_at_an_end(run):
            return


def _compare(run: Execution) -> Actions:
    if run.observation["first"] > run.observation["second"]:
        yield from run.act(Action.SWAP)
    yield from run.call("shift_right", run.act(Action.FIRST_RIGHT, Action.SECOND_RIGHT))


def _rewind(run: Execution) -> Actions:
    while True:
        yield from run.call("shift_left", run.act(Action.FIRST_LEFT, Action.SECOND_LEFT))
        if _both_at_an_end(run):
            return


def _both_at_an_end(run: Execution) -> bool:
    return run.observation["first_at_end"] and run.observation["second_at_end"]
