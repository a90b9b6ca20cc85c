"""What a step table can't say of itself. `export` writes it down, and `import` reads it back."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.files import require_known_format
from thinkaloud.core.spaces import Field, Spaces, field_from_json
from thinkaloud.core.task import TaskSpec
from thinkaloud.data.dataset import FORMAT_VERSION
from thinkaloud.importing.tables.readers import format_of, open_parquet

PARQUET_KEY = b"thinkaloud"


@dataclass(frozen=True)
class TableMetadata:
    spaces: Spaces | None = None
    notes: tuple[Field, ...] = ()
    task: TaskSpec | None = None
    source: dict[str, Any] = field(default_factory=dict)
    exported: bool = False  # its text is exactly what was stored, so none of it is tidied
    numbered: bool = False  # its `episode` column only counts them, and isn't their id

    def to_json(self) -> str:
        stored = asdict(self)
        spaces = stored.pop("spaces")
        return json.dumps({"format_version": FORMAT_VERSION, **spaces, **stored}, indent=1)


def sidecar(table: Path) -> Path:
    return table.with_name(f"{table.name}.spaces.json")


def read_metadata(table: Path) -> TableMetadata:
    """That in a Parquet file, or beside any other table; empty if there is none."""
    if format_of(table) == "parquet":
        with open_parquet(table) as file:
            path, content = table, (file.schema_arrow.metadata or {}).get(PARQUET_KEY)
    else:
        path = sidecar(table)
        content = path.read_bytes() if path.is_file() else None
    if content is None:
        return TableMetadata()
    try:
        stored = json.loads(content)
        require_known_format(path, stored["format_version"], FORMAT_VERSION)
        notes = tuple(map(field_from_json, stored["notes"]))
        task = stored["task"] and TaskSpec(**stored["task"])
        others = stored["source"], stored["exported"], stored["numbered"]
        return TableMetadata(Spaces.from_json(stored), notes, task, *others)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} has a damaged description of its columns: {error!r}") from error
