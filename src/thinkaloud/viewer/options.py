"""The options of `view` that choose the episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.tasks import choose_task


@dataclass(frozen=True)
class ViewOptions:
    task: str | None = None
    task_options: Mapping[str, Any] | None = None
    folders: Mapping[str, str | Path | None] = field(default_factory=dict)
    data: str | Path | None = None
    episodes: int = 1
    seed: int = 0
    guards: Sequence[Any] = ()
    think_again: bool = False

    def choose_task(self, remembered: TaskSpec | None) -> Task | None:
        return choose_task(self.task, remembered, self.task_options, **self.folders)

    def task_for_drawing(self, remembered: TaskSpec | None) -> tuple[Task | None, list[str]]:
        """Recorded episodes can be shown without their task, which may need files that are gone."""
        try:
            return self.choose_task(remembered), []
        except UserError as error:
            if self.task is not None:
                raise
            log.warning("%s", error)  # not for the page: it may quote the task's options
            return None, ["The world can't be drawn, so the observations are shown."]
