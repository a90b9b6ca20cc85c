"""Bubble sort with two pointers, as in Fox et al., 2019 (arXiv 1912.12612)."""

from dataclasses import replace
from functools import partial

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.bubble_sort.drawing import draw
from thinkaloud.tasks.bubble_sort.env import LONGEST_LIST, BubbleSortEnv, SortAction
from thinkaloud.tasks.bubble_sort.teacher import CALL_GRAPH, sort
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium
from thinkaloud.tasks.scripts import ScriptedTeacher, judge_ending, read_options, whole_number


def make_task(spec: TaskSpec) -> Task:
    options = read_options(spec, {"shortest": 2, "longest": 9})
    longest = whole_number(options, "longest", 2, LONGEST_LIST)
    make_env = partial(BubbleSortEnv, whole_number(options, "shortest", 2, longest), longest)
    env = make_env()
    spaces = spaces_from_gymnasium(env.observation_space, env.action_space)
    return Task(
        spec,
        replace(spaces, self_ending=True, action_names=tuple(a.name.lower() for a in SortAction)),
        make_env,
        judge_ending,
        teachers={"program": partial(ScriptedTeacher, sort)},
        call_graph=CALL_GRAPH,
        exact_traces=True,
        difficulties={"length": lambda env, seed: int(env.reset(seed=seed)[0]["length"])},
        draw=draw,
    )
