"""The Towers of Hanoi. Nothing in sight says how deep it is, so only recursion solves it."""

from functools import partial

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.hanoi.env import MOST_DISCS, HanoiAction, HanoiEnv
from thinkaloud.tasks.scripts import (
    Actions,
    Execution,
    ScriptedTeacher,
    read_options,
    scripted_task,
    whole_number,
)

CALL_GRAPH = {"tower": {"calls": ["tower"], "counter": 16}}


def make_task(spec: TaskSpec) -> Task:
    options = read_options(spec, {"fewest": 1, "most": 4})
    most = whole_number(options, "most", 1, MOST_DISCS)
    return scripted_task(
        spec,
        HanoiEnv,
        [action.name.lower() for action in HanoiAction],
        make_env=partial(HanoiEnv, whole_number(options, "fewest", 1, most), most),
        teachers={"program": partial(ScriptedTeacher, _call_tower)},
        call_graph=CALL_GRAPH,
    )


def _call_tower(run: Execution) -> Actions:
    return run.call("tower", _tower(run))


def _tower(run: Execution) -> Actions:
    if run.observation["smallest"]:
        yield from run.act(HanoiAction.MOVE)
        return
    yield from run.act(HanoiAction.SMALLER, HanoiAction.SWAP_TARGET)
    yield from _call_tower(run)
    yield from run.act(HanoiAction.SWAP_TARGET, HanoiAction.MOVE, HanoiAction.SWAP_SOURCE)
    yield from _call_tower(run)
    yield from run.act(HanoiAction.SWAP_SOURCE, HanoiAction.LARGER)
