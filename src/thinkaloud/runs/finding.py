"""Finding a run, and the parts of an agent that its files only name."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.core.policy import Language
from thinkaloud.core.registered import REGISTERED
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Memory, TaskSpec
from thinkaloud.guards.paraphrase import LanguageModel
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.runs.folder import DESCRIPTION, MODEL
from thinkaloud.tasks import built_in_memory

SHIPPED = Path(__file__).parents[1] / "agents"


def find_run(run: str | Path, also: str = "") -> Path:
    """The folder of a run, given as its path, its weights' path or a shipped agent's name.

    `also` ends the error, if there is none.
    """
    path = Path(run)
    shipped = {each.parent.name: each.parent for each in sorted(SHIPPED.glob(f"*/{MODEL}"))}
    for folder in (path.parent if path.name == MODEL else path, shipped.get(str(run))):
        if folder is not None and (folder / MODEL).is_file():
            return folder
    if (path / DESCRIPTION).is_file():
        raise UserError(f"{run} is an exported agent, which only `load` opens. Give its run.")
    others = f" Shipped agents: {', '.join(shipped)}." if shipped else ""
    raise UserError(f"{run} isn't a run: it has no {MODEL}.{others} {also}".strip())


def find_memory(folder: Path, name: str | None, spec: TaskSpec | None) -> Memory | None:
    if name is None:
        return None
    for memory in (*REGISTERED["memory"].values(), built_in_memory(spec)):
        if memory is not None and memory.name == name:
            return memory
    raise UserError(
        f"{folder} needs the memory {name!r}. Import the file that registers it, or if it isn't "
        "your own, upgrade thinkaloud."
    )


def read_profile(
    spaces: Spaces, stored: Mapping[str, Any] | None, language: Language
) -> GuardProfile:
    profile = GuardProfile.from_json(spaces, stored, language)
    return replace(profile, language_model=entailment_model)


@cache
def entailment_model() -> LanguageModel:
    """One for all agents, loaded when a thought first needs it."""
    torch = import_extra("torch", "pretrained")
    from thinkaloud.nets.pretrained_entailment import EntailmentModel
    from thinkaloud.runs.hardware import uses_bfloat16

    return EntailmentModel(uses_bfloat16("auto", torch.device("cpu"), wanted=True))
