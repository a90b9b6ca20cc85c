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
from thinkaloud.data.tables.readers import format_of, open_parquet
from thinkaloud.data.tables.roles import observation_column

PARQUET_KEY = b"thinkaloud"


@dataclass(frozen=True)
class Description:
    observation: tuple[Field, ...] = ()
    action: Field | None = None
    notes: tuple[Field, ...] = ()
    self_ending: bool = False
    action_names: tuple[str, ...] = ()
    task: TaskSpec | None = None
    source: dict[str, Any] = field(default_factory=dict)
    exported: bool = False  # its text is exactly what was stored, so none of it is tidied
    numbered: bool = False  # its `episode` column only counts them, and isn't their id

    @classmethod
    def of(cls, spaces: Spaces, **others: Any) -> Description:
        flags = {"self_ending": spaces.self_ending, "action_names": spaces.action_names}
        return cls(spaces.observation, spaces.action, **{**flags, **others})

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1)


def sidecar(table: Path) -> Path:
    return table.with_name(f"{table.name}.spaces.json")


def read_description(table: Path) -> Description:
    """That in a Parquet file, or beside any other table; an empty one if there is none."""
    if format_of(table) == "parquet":
        with open_parquet(table) as file:
            path, content = table, (file.schema_arrow.metadata or {}).get(PARQUET_KEY)
    else:
        path = sidecar(table)
        content = path.read_bytes() if path.is_file() else None
    if content is None:
        return Description()
    try:
        stored = json.loads(content)
        require_known_format(path, stored.pop("format_version"), FORMAT_VERSION)
        for name in ("observation", "notes"):
            stored[name] = tuple(map(field_from_json, stored[name]))
        stored["action"] = field_from_json(stored["action"])
        stored["action_names"] = tuple(stored["action_names"])
        stored["task"] = stored["task"] and TaskSpec(**stored["task"])
        return Description(**stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} has a damaged description of its columns: {error!r}") from error


def column_names(field: Field, is_action: bool) -> tuple[str, list[str]]:
    """The name of a column that holds the whole field, and those that would hold its elements."""
    whole = "action" if is_action else observation_column(field.name)
    if field.parts:
        return whole, [p if p.lower().startswith(whole) else f"{whole}.{p}" for p in field.parts]
    count = field.shape[0] if len(field.shape) == 1 else 0
    return whole, [f"{whole}[{index}]" for index in range(count)]
