"""What models and pages, which get shared, may say of a task. The rest stays beside the model."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write, without_paths
from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import family_of

PRIVATE_FILE = "private.json"
WITHHELD = "(private)"


def public_task(spec: TaskSpec) -> TaskSpec:
    """The task without paths, and without the options of a user's own, which could be secrets."""
    built_in = family_of(spec.name) != "user"

    def is_public(value: Any) -> bool:
        return without_paths(str(value)) == str(value) if built_in else isinstance(value, bool)

    options = {
        name: value if is_public(value) else WITHHELD for name, value in spec.options.items()
    }
    return TaskSpec(without_paths(spec.name), options)


def write_private_task(run: Path, metadata: Mapping[str, Any], spec: TaskSpec | None) -> None:
    if spec is None or spec == public_task(spec):
        return
    with atomic_write(run / PRIVATE_FILE) as scratch:
        scratch.touch(0o600)
        stored = {"model": _fingerprint(metadata), "task": asdict(spec)}
        scratch.write_text(json.dumps(stored, indent=1), "utf-8")


def read_private_task(run: Path, metadata: Mapping[str, Any]) -> TaskSpec | None:
    """The whole task, unless the file is absent, another user's, or another model's."""
    path = run / PRIVATE_FILE
    try:
        stored = json.loads(path.read_bytes())
        return TaskSpec(**stored["task"]) if stored["model"] == _fingerprint(metadata) else None
    except FileNotFoundError, PermissionError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged: {error!r:.120}. Mend it, or delete it.") from error


def _fingerprint(metadata: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(metadata).encode()).hexdigest()
