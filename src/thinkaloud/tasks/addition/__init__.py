"""Column addition, after Reed and de Freitas, 2016."""

from functools import partial

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.addition.env import ACTIONS, MOST_DIGITS, AdditionEnv, PadAction
from thinkaloud.tasks.scripts import (
    Actions,
    Execution,
    ScriptedTeacher,
    read_options,
    scripted_task,
    whole_number,
)

_CARRY = PadAction.CARRY_LEFT, PadAction.WRITE_CARRY, PadAction.CARRY_RIGHT
_SHIFT = PadAction.FIRST_LEFT, PadAction.SECOND_LEFT, PadAction.CARRY_LEFT, PadAction.SUM_LEFT
CALL_GRAPH = {
    "add": {"calls": ["add_column", "shift"], "actions": []},
    "add_column": {"calls": ["carry"], "actions": ACTIONS[:10], "counter": 2, "recalls": False},
    "carry": {"actions": sorted(ACTIONS[each] for each in _CARRY)},
    "shift": {"actions": sorted(ACTIONS[each] for each in _SHIFT)},
}


def make_task(spec: TaskSpec) -> Task:
    options = read_options(spec, {"shortest": 1, "longest": 5})
    longest = whole_number(options, "longest", 1, MOST_DIGITS)
    return scripted_task(
        spec,
        AdditionEnv,
        ACTIONS,
        make_env=partial(AdditionEnv, whole_number(options, "shortest", 1, longest), longest),
        teachers={"program": partial(ScriptedTeacher, lambda run: run.call("add", _add(run)))},
        call_graph=CALL_GRAPH,
    )


def _add(run: Execution) -> Actions:
    while run.observation["carry"] or not run.observation["blank"]:
        yield from run.call("add_column", _add_column(run))
        yield from run.call("shift", run.act(*_SHIFT))


def _add_column(run: Execution) -> Actions:
    carry, digit = divmod(sum(run.observation[each] for each in ("first", "second", "carry")), 10)
    yield from run.act(digit)
    if carry:
        yield from run.call("carry", run.act(*_CARRY))
