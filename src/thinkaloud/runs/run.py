"""Opening a run, or a shipped agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Language, Policy
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.data.fitting import encoding_between, policy_for_task
from thinkaloud.guards.guard import Guard, GuardSpecs, make_guard
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.methods import find_method
from thinkaloud.methods.base import Method, TaskInfo
from thinkaloud.runs.checkpoint import CheckpointMetadata, parse_checkpoint
from thinkaloud.runs.finding import find_memory, find_run, read_profile
from thinkaloud.runs.folder import MODEL
from thinkaloud.runs.hardware import choose_device
from thinkaloud.runs.private_task import PRIVATE_FILE, WITHHELD, read_private_task


@dataclass(frozen=True)
class Run:
    folder: Path
    metadata: CheckpointMetadata
    state: dict[str, Any]  # update, frames and finished
    method: Method
    recipe: Recipe
    info: TaskInfo
    model: nn.Module
    incomplete_task: TaskSpec | None  # in place of the metadata's, if private options are missing
    stored_profile: Mapping[str, Any] | None

    def warn_if_unfinished(self) -> None:
        if not self.state["finished"]:
            log.warning(
                "%s is unfinished: its training has only reached update %d.",
                self.folder.resolve().name,
                self.state["update"],
            )

    def policy(self, task: Task | None = None, quietly: bool = False) -> Policy:
        """In the task's terms, or else its own. It says how they differ, unless `quietly`."""
        own = self.method.policy(self.recipe, self.info, self.model)
        return policy_for_task(own, self.metadata.spaces, task, quietly) if task else own

    def teacher(self, task: Task) -> Policy | None:
        """The one whose words it learned."""
        return task.clean_teacher(self.metadata.training.get("teacher"))

    @cached_property
    def language(self) -> Language:
        return self.policy().language or Language()

    @cached_property
    def profile(self) -> GuardProfile:
        return read_profile(self.metadata.spaces, self.stored_profile, self.language)

    def guard(self, specs: GuardSpecs, task: Task | None, think_again: bool) -> Guard:
        """For the task's observations and actions."""
        encoding = None if task is None else encoding_between(task.spaces, self.metadata.spaces)
        return make_guard(specs, task, think_again, self.profile, self.language, encoding)


def open_run(run: str | Path, device: str = "cpu") -> Run:
    """Read a run, and warn of what it lacks."""
    opened = read_run(run, device)
    opened.warn_if_unfinished()
    if task := opened.incomplete_task:
        log.warning(
            "%s learned %s with options that are kept in its %s, which isn't there. To run it in "
            "that task, give --task and --task-options with %s.",
            opened.folder.resolve().name,
            task.name,
            PRIVATE_FILE,
            ", ".join(task.options),
        )
    return opened


def read_run(run: str | Path, device: str = "cpu") -> Run:
    folder = find_run(run)
    return parse_run(folder, (folder / MODEL).read_bytes(), device)


def parse_run(folder: Path, checkpoint: bytes, device: str) -> Run:
    weights, header = parse_checkpoint(folder / MODEL, checkpoint)
    try:
        metadata = CheckpointMetadata.from_json(header["metadata"])
        spec = read_private_task(folder, header["metadata"]) or metadata.task
        incomplete = spec if spec and WITHHELD in spec.options.values() else None
        metadata = replace(metadata, task=None if incomplete else spec)
        method = find_method(metadata.method)
        recipe = method.presets[metadata.preset].with_settings(metadata.recipe)
        memory = find_memory(folder, metadata.memory, metadata.task)
        info = TaskInfo(metadata.spaces, memory, choose_device(device))
        with torch.random.fork_rng(devices=[]):  # loading leaves the user's generator alone
            if header["format_version"] == 1:
                model_spec, weights = method.migrate(recipe, info, metadata.model_spec, weights)
                metadata = replace(metadata, model_spec=model_spec)
            model = method.model(recipe, info, metadata.model_spec)
        model.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{folder / MODEL} is damaged: {error!r:.120}") from error
    model.to(info.device).eval()
    return Run(
        folder,
        metadata,
        header["state"],
        method,
        recipe,
        info,
        model,
        incomplete,
        header.get("profile"),
    )
