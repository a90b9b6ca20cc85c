"""Finding a task by name. Each family's package has `make_task(spec)`, imported when needed."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from thinkaloud.core.task import Memory, Task, TaskSpec
from thinkaloud.tasks.babyai.levels import is_babyai


def family_of(name: str) -> str:
    lowered = name.lower()
    if (prefix := lowered.partition(":")[0]) in ("karel", "metaworld"):
        return prefix
    if is_babyai(name):
        return "babyai"
    if lowered in ("addition", "alfworld", "hanoi"):
        return lowered
    return {"mnist-elevator": "elevator", "bubble-sort": "bubble_sort"}.get(lowered, "user")


def make_task(spec: TaskSpec) -> Task:
    return import_module(f"{__name__}.{family_of(spec.name)}").make_task(spec)


def users_code(spec: TaskSpec, teacher: str | None = None) -> list[str]:
    """Those of a task's and a teacher's names whose meaning is up to the user."""
    names = [spec.name] if family_of(spec.name) == "user" else []
    return [*names, teacher] if teacher and ":" in teacher else names


def built_in_task(spec: TaskSpec | None) -> Task | None:
    """For a task's rules or program. A user's has none, and needn't be installed."""
    return make_task(spec) if spec and family_of(spec.name) != "user" else None


def built_in_memory(spec: TaskSpec | None) -> Memory | None:
    """A task's memory, without the simulator that the task imports."""
    if spec is None or family_of(spec.name) != "babyai":
        return None
    return import_module(f"{__name__}.babyai.memory").GridMapMemory()


def choose_task(
    name: str | None,
    remembered: TaskSpec | None = None,
    options: Mapping[str, Any] | None = None,
    **folders: str | Path | None,
) -> Task | None:
    """The named task, or else the remembered one, unless that would import code unasked."""
    given = dict(options or {})
    given |= {key: str(Path(folder).resolve()) for key, folder in folders.items() if folder}
    if remembered is not None and name in (None, remembered.name):
        if name is None and family_of(remembered.name) == "user" and ":" in remembered.name:
            return None
        return make_task(TaskSpec(remembered.name, {**remembered.options, **given}))
    return None if name is None else make_task(TaskSpec(name, given))
