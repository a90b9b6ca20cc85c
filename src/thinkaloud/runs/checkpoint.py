"""Safetensors files that describe themselves."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, require_known_format
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import TaskSpec

FORMAT_VERSION = 2
_KEY = "thinkaloud"


@dataclass(frozen=True)
class CheckpointMetadata:
    """All that is needed, beside the weights, to build an agent."""

    method: str
    preset: str
    recipe: Mapping[str, Any]
    model_spec: Mapping[str, Any]
    spaces: Spaces
    task: TaskSpec | None
    memory: str | None
    training: Mapping[str, Any]  # the seed, the budget and the data's source

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> CheckpointMetadata:
        task = stored["task"] and TaskSpec(**stored["task"])
        return cls(**{**stored, "spaces": Spaces.from_json(stored["spaces"]), "task": task})


def write_checkpoint(
    path: Path, tensors: Mapping[str, Tensor], contents: Mapping[str, Any]
) -> None:
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = {**contents, "format_version": FORMAT_VERSION}
    header["sha256"] = _digest(copies, header)
    with atomic_write(path) as scratch:
        # One key, since safetensors writes several in no fixed order.
        scratch.write_bytes(save(copies, {_KEY: json.dumps(header)}))


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    return parse_checkpoint(path, path.read_bytes())


def parse_checkpoint(path: Path, contents: bytes) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        tensors = load(contents)
        # Safetensors gives the metadata only of a file. It follows the 8 bytes of its length.
        stored = json.loads(contents[8 : 8 + int.from_bytes(contents[:8], "little")])
        header = json.loads(stored["__metadata__"][_KEY])
        require_known_format(path, header["format_version"], FORMAT_VERSION)
        digest = header.pop("sha256")
        if header["format_version"] == 1:
            header["metadata"], header["state"] = header.pop("card"), header.pop("tally")
            header["metadata"]["model_spec"] = header["metadata"].pop("blueprint")
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or isn't a thinkaloud checkpoint: {error}") from error
    if digest != _digest(tensors, header):
        raise UserError(f"{path} is damaged: its contents don't match their checksum.")
    return tensors, header


def _digest(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> str:
    digest, names = hashlib.sha256(), sorted(tensors)
    if header["format_version"] > 1:  # format 1 covers the tensors' bytes alone
        layout = [(name, str(tensors[name].dtype), tensors[name].shape) for name in names]
        digest.update(json.dumps([header, layout]).encode())
    for name in names:
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


def with_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
