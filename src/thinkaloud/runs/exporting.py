"""Writing the folder of an exported agent, which docs/export.md describes."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinkaloud.core.errors import import_extra
from thinkaloud.core.files import atomic_write, require_unused
from thinkaloud.runs.exported import FORMAT_VERSION
from thinkaloud.runs.folder import DESCRIPTION, PROFILE
from thinkaloud.runs.private_task import WITHHELD, public_task

if TYPE_CHECKING:
    from thinkaloud.runs.run import Run

_STRING_OR_INFINITY = re.compile(r'("(?:[^"\\]|\\.)*")|Infinity')


@dataclass(frozen=True)
class ExportSummary:
    path: str
    graphs: list[str]
    megabytes: float

    def __str__(self) -> str:
        return f"Wrote {self.path} ({self.megabytes:.1f} MB). Graphs: {', '.join(self.graphs)}."


def export_run(run: Run, out: Path) -> ExportSummary:
    require_unused(out)
    ir, metadata = import_extra("onnx_ir", "export"), run.metadata
    own, graphs = run.method.export(run.recipe, run.info, run.model)
    task = metadata.task and public_task(metadata.task)
    described = {
        "format_version": FORMAT_VERSION,
        "method": metadata.method,
        "spaces": metadata.spaces.to_json(),
        "task": asdict(task) if task and WITHHELD not in task.options.values() else None,
        "memory": metadata.memory,
        **own,
        "graphs": {
            name: {"inputs": _arrays(each.graph.inputs), "outputs": _arrays(each.graph.outputs)}
            for name, each in graphs.items()
        },
    }
    files = {f"{name}.onnx": ir.to_proto(each).SerializeToString() for name, each in graphs.items()}
    files[PROFILE] = json.dumps(run.stored_profile).encode()
    # Other languages' parsers refuse Python's `Infinity`.
    text = _STRING_OR_INFINITY.sub(lambda x: x[1] or "1e999", json.dumps(described, indent=1))
    files[DESCRIPTION] = text.encode()  # last, since it makes the folder an agent
    out.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        with atomic_write(out / name) as scratch:
            scratch.write_bytes(contents)
    return ExportSummary(str(out), [*graphs], round(sum(map(len, files.values())) / 1e6, 2))


def _arrays(values: Iterable[Any]) -> dict[str, Any]:
    """Null stands for a length that varies."""
    return {
        each.name: {
            "dtype": each.dtype.numpy().name,
            "shape": [size if isinstance(size, int) else None for size in each.shape],
        }
        for each in values
    }
