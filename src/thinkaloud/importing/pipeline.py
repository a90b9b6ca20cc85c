"""An import from start to end: read a source, find its schema, join labels, and write episodes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.core.transcript import transcript
from thinkaloud.data.dataset import MANIFEST, write_dataset
from thinkaloud.data.fitting import translation_to_task
from thinkaloud.data.summary import DatasetSummary, describe_field, summarise
from thinkaloud.importing.minari import find_thought_offset, minari_folder, read_minari
from thinkaloud.importing.tables.episodes import EpisodeReader
from thinkaloud.importing.tables.label_files import LabelFile
from thinkaloud.importing.tables.metadata import TableMetadata, read_metadata
from thinkaloud.importing.tables.readers import read_table
from thinkaloud.importing.tables.roles import ImportOptions, role_of
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.spans import LabelJoiner
from thinkaloud.importing.tables.table import SpooledTable, scratch_file
from thinkaloud.tasks import family_of, make_task


def import_dataset(
    path: Path, out: Path, options: ImportOptions, task: str | None
) -> DatasetSummary:
    chosen = None if task is None else make_task(TaskSpec(task))
    labels = LabelFile(options.labels, options) if options.labels else None
    options = replace(options, label_columns=labels.columns if labels else ())
    with scratch_file(out) as scratch:
        table, metadata = _read(path, options, scratch)
        schema = TableSchema(table, metadata, options)
        if (thought_offset := options.thought_offset) is None:
            thought_offset = find_thought_offset(schema) if minari_folder(path) else 0
        joiner = LabelJoiner(labels, schema, options) if labels else None
        reader = EpisodeReader(schema, joiner, thought_offset, options.hold)
        episodes: Iterable[Episode] = reader
        spaces, spec = schema.spaces, schema.task
        if chosen := chosen or _babyai_level(schema):
            translation = translation_to_task(spaces, chosen, path)
            episodes = (translation.episode(e, f"{path}, episode {e.id}") for e in episodes)
            spaces, spec = translation.target, chosen.spec
        facts = {"command": "import", "file": path.name, "thought_offset": thought_offset or None}
        facts = metadata.source if metadata.exported else facts | metadata.source
        dataset = write_dataset(out, episodes, spaces, spec, facts)
    details: dict[str, Any] = {
        "columns": _describe_columns(schema, thought_offset),
        "rows": None if schema.contiguous else {"interleaved": "grouped by episode"},
        "missing_readings": reader.describe_gaps(),
        "labels": joiner and joiner.summary(),
        "first_episode": transcript(dataset.read(dataset.shards[0])[0], spaces),
    }
    return replace(summarise(dataset), details=details)


def _read(
    path: Path, options: ImportOptions, scratch: IO[bytes]
) -> tuple[SpooledTable, TableMetadata]:
    if folder := minari_folder(path):
        return read_minari(folder, scratch)
    if (path / MANIFEST).is_file():
        raise UserError(f"{path} is a dataset already.")
    if path.is_dir():
        raise UserError(f"{path} is a folder with no Minari dataset. Name a table's file.")
    table = read_table(
        path, options.encoding, lambda name: role_of(name) or name in options.rename, scratch
    )
    return table, read_metadata(path)


def _babyai_level(schema: TableSchema) -> Task | None:
    """The level that a Minari dataset names, if it has that level's spaces."""
    name = schema.metadata.source.get("environment")
    if schema.metadata.exported or not isinstance(name, str) or family_of(name) != "babyai":
        return None
    try:
        level = make_task(TaskSpec(name))
    except UserError:
        return None
    same = set(level.spaces.observation) == set(schema.spaces.observation)
    return level if same and level.spaces.action == schema.spaces.action else None


def _describe_columns(schema: TableSchema, thought_offset: int) -> dict[str, str]:
    roles = schema.roles
    described = dict.fromkeys(roles.notes.values(), "note, which the agent doesn't see")
    described |= {column: role.replace(".", " ") for role, column in roles.columns.items()}
    for role in ("thought", "stack"):
        if thought_offset and role in roles.columns:
            described[roles.columns[role]] = f"{role}, of action t in row t{thought_offset:+}"
    if "time" in roles.columns and math.isnan(schema.first_time):
        described[roles.columns["time"]] = "note, since it isn't seconds, a clock or ISO 8601"
    headings = {}
    for found in (*schema.observations, schema.action):
        role = "action" if found is schema.action else "observation"
        first, *others = found.columns
        described[first] = f"{role}, {describe_field(found.field)}"
        headings[first] = ", ".join([first, *(others if len(others) < 4 else ["...", others[-1]])])
    described |= roles.ignored
    return {headings.get(each, each): described[each] for each in roles.names if each in described}
