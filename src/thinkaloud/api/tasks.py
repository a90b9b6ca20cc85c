"""Building the task that a user names, or that a dataset or run remembers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks import make_task, names_code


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
        if name is None and names_code(remembered):
            return None
        return make_task(TaskSpec(remembered.name, {**remembered.options, **given}))
    return None if name is None else make_task(TaskSpec(name, given))


def require_same_spaces(expected: Spaces, found: Spaces, source: object) -> None:
    def outline(spaces: Spaces) -> list[str]:
        fields = (*sorted(spaces.observation, key=lambda field: field.name), spaces.action)
        return [f"{field.name}{list(field.shape) or ''}" for field in fields]

    if outline(expected) != outline(found):
        raise UserError(
            f"{source} has {', '.join(outline(found))}, but the agent takes "
            f"{', '.join(outline(expected))}."
        )
