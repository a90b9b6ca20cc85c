"""Opening a run, or a shipped agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Language, Policy
from thinkaloud.core.recipe import Recipe
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Memory, Task, TaskSpec
from thinkaloud.data.fitting import encoding_between, policy_for_task
from thinkaloud.guards.guard import Guard, GuardSpecs, make_guard
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.methods import find_method
from thinkaloud.methods.base import Method, TaskInfo
from thinkaloud.nets.pretrained_entailment import EntailmentModel
from thinkaloud.runs.checkpoint import CheckpointMetadata, read_checkpoint
from thinkaloud.runs.folder import MODEL
from thinkaloud.runs.hardware import choose_device, uses_bfloat16
from thinkaloud.runs.private_task import PRIVATE_FILE, WITHHELD, read_private_task
from thinkaloud.tasks import built_in_task

SHIPPED = Path(__file__).parents[1] / "agents"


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
        stored = GuardProfile.from_json(self.metadata.spaces, self.stored_profile, self.language)
        return replace(stored, language_model=entailment_model)

    def guard(
        self, specs: GuardSpecs, task: Task | None, think_again: bool, spaces: Spaces | None = None
    ) -> Guard:
        """For observations and actions in these `spaces`; by default, the task's."""
        own = self.metadata.spaces
        encoding = None if task is None else encoding_between(spaces or task.spaces, own)
        return make_guard(specs, task, think_again, self.profile, self.language, encoding)


@cache
def entailment_model() -> EntailmentModel:
    """One for all agents, loaded when a thought first needs it."""
    return EntailmentModel(uses_bfloat16("auto", torch.device("cpu"), wanted=True))


def find_run(run: str | Path) -> Path:
    """The folder of a run, given as its path, its weights' path or a shipped agent's name."""
    path = Path(run)
    shipped = {each.parent.name: each.parent for each in sorted(SHIPPED.glob(f"*/{MODEL}"))}
    for folder in (path.parent if path.name == MODEL else path, shipped.get(str(run))):
        if folder is not None and (folder / MODEL).is_file():
            return folder
    others = f" Shipped agents: {', '.join(shipped)}." if shipped else ""
    raise UserError(f"{run} isn't a run: it has no {MODEL}.{others}")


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
    weights, header = read_checkpoint(folder / MODEL)
    try:
        metadata = CheckpointMetadata.from_json(header["metadata"])
        spec = read_private_task(folder, header["metadata"]) or metadata.task
        incomplete = spec if spec and WITHHELD in spec.options.values() else None
        metadata = replace(metadata, task=None if incomplete else spec)
        method = find_method(metadata.method)
        recipe = method.presets[metadata.preset].with_settings(metadata.recipe)
        memory = _find_memory(run, metadata.memory, metadata.task) if metadata.memory else None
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


def _find_memory(run: str | Path, name: str, spec: TaskSpec | None) -> Memory:
    for memory in REGISTERED["memory"].values():
        if memory.name == name:
            return memory
    task = built_in_task(spec)
    if task is None or task.memory is None or task.memory.name != name:
        raise UserError(
            f"{run} needs the memory {name!r}. Import the file that registers it, or if it isn't "
            "your own, upgrade thinkaloud."
        )
    return task.memory
