"""Reading the folder of an exported agent, which docs/export.md describes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from thinkaloud.acting.inputs import AgentInfo
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import require_known_format
from thinkaloud.core.policy import Language, Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import TaskSpec
from thinkaloud.exported.cloning import ExportedCloningPolicy
from thinkaloud.exported.graphs import Graphs
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.runs.finding import find_memory, read_profile
from thinkaloud.runs.folder import DESCRIPTION, PROFILE

FORMAT_VERSION = 1


class AgentParts(NamedTuple):
    policy: Policy
    profile: GuardProfile
    task: TaskSpec | None


def exported_files(folder: Path) -> dict[str, bytes]:
    paths = [folder / DESCRIPTION, *folder.glob(PROFILE), *folder.glob("*.onnx")]
    return {path.name: path.read_bytes() for path in paths}


def read_exported(folder: Path, files: Mapping[str, bytes]) -> AgentParts:
    try:
        described = json.loads(files[DESCRIPTION])
        require_known_format(folder, described["format_version"], FORMAT_VERSION)
        names = [PROFILE, *(f"{name}.onnx" for name in described["graphs"])]
        if missing := [name for name in names if name not in files]:
            raise UserError(f"{folder} has no {missing[0]}. Copy the whole folder.")
        spaces = Spaces.from_json(described["spaces"])
        task = described["task"] and TaskSpec(**described["task"])
        info = AgentInfo(spaces, find_memory(folder, described["memory"], task))
        graphs = Graphs({name: files[f"{name}.onnx"] for name in described["graphs"]})
        policy = _policy(described, info, graphs)
        profile = read_profile(spaces, json.loads(files[PROFILE]), policy.language or Language())
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder} is damaged: {error!r:.120}. Export it again.") from error
    return AgentParts(policy, profile, task)


def _policy(described: Mapping[str, Any], info: AgentInfo, graphs: Graphs) -> Policy:
    if "call_graph" not in described:
        return ExportedCloningPolicy(described, info, graphs)
    from thinkaloud.exported.procedures import ExportedProcedurePolicy  # and with it Numba

    return ExportedProcedurePolicy(described, info, graphs)
