"""BabyAI: Minigrid's levels, a teacher that thinks aloud, and the agent's memory."""

from thinkaloud.core.task import Task, TaskSpec


def make_task(spec: TaskSpec) -> Task:
    # Minigrid and Numba take a second to import, and looking up a name needs neither.
    from thinkaloud.tasks.babyai.task import build

    return build(spec)
