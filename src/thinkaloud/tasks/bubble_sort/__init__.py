"""Bubble sort with two pointers, as in Fox et al., 2019 (arXiv 1912.12612)."""

from functools import partial

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.bubble_sort.drawing import draw
from thinkaloud.tasks.bubble_sort.env import LONGEST_LIST, BubbleSortEnv, SortAction
from thinkaloud.tasks.bubble_sort.teacher import CALL_GRAPH, sort
from thinkaloud.tasks.scripts import ScriptedTeacher, read_options, scripted_task, whole_number


def make_task(spec: TaskSpec) -> Task:
    options = read_options(spec, {"shortest": 2, "longest": 9})
    longest = whole_number(options, "longest", 2, LONGEST_LIST)
    return scripted_task(
        spec,
        BubbleSortEnv,
        [action.name.lower() for action in SortAction],
        make_env=partial(BubbleSortEnv, whole_number(options, "shortest", 2, longest), longest),
        teachers={"program": partial(ScriptedTeacher, sort)},
        call_graph=CALL_GRAPH,
        difficulties={"length": lambda env, seed: int(env.reset(seed=seed)[0]["length"])},
        draw=draw,
    )
