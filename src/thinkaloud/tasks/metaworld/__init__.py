"""Meta-World (Yu et al., 2019): a simulated arm, whose scripted experts work in subtasks."""

from functools import partial

from thinkaloud.core.errors import import_extra, unknown
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium
from thinkaloud.tasks.judging import reported_outcome
from thinkaloud.tasks.metaworld.env import ArmEnv
from thinkaloud.tasks.metaworld.teacher import SUBTASKS, Operator
from thinkaloud.tasks.scripts import read_options

_MOST_ENVS = 16


def make_task(spec: TaskSpec) -> Task:
    name = spec.name.partition(":")[2].lower()
    if name not in SUBTASKS:
        raise unknown("task of Meta-World", name, SUBTASKS)
    read_options(spec, {})
    simulator = import_extra("metaworld.env_dict", "metaworld").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
    expert = import_extra("metaworld.policies", "metaworld").ENV_POLICY_MAP[f"{name}-v3"]
    return Task(
        spec,
        spaces_from_gymnasium(ArmEnv.observation_space, ArmEnv.action_space),
        partial(ArmEnv, simulator[f"{name}-v3-goal-observable"]),
        lambda ending: reported_outcome({"success": False, **ending.info}),
        teachers={"operator": partial(Operator, expert, SUBTASKS[name])},
        most_envs=_MOST_ENVS,
    )
