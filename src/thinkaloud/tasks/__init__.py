"""Finding a task by name. Each family's package has `make_task(spec)`, imported when needed."""

from importlib import import_module

from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks.babyai.levels import is_babyai


def family_of(name: str) -> str:
    lowered = name.lower()
    if lowered.partition(":")[0] == "karel":
        return "karel"
    if is_babyai(name):
        return "babyai"
    return {"mnist-elevator": "elevator", "bubble-sort": "bubble_sort"}.get(lowered, "user")


def make_task(spec: TaskSpec) -> Task:
    return import_module(f"{__name__}.{family_of(spec.name)}").make_task(spec)


def users_code(spec: TaskSpec, teacher: str | None = None) -> list[str]:
    """Those of a task's and a teacher's names whose meaning is up to the user."""
    names = [spec.name] if family_of(spec.name) == "user" else []
    return [*names, teacher] if teacher and ":" in teacher else names


def names_code(spec: TaskSpec) -> bool:
    """Whether building the task imports a user's module, which only the user may ask for."""
    return family_of(spec.name) == "user" and ":" in spec.name
