"""An import from start to end: read a source, find its schema, join labels, and write episodes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from thinkaloud.core.console import progress_bar
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.core.transcript import transcript
from thinkaloud.data.dataset import MANIFEST, write_dataset
from thinkaloud.data.fitting import translation_to_task
from thinkaloud.data.summary import DatasetSummary, describe_field, summarise
from thinkaloud.importing.endings import Endings
from thinkaloud.importing.folders import read_folder
from thinkaloud.importing.lerobot import is_lerobot, read_lerobot
from thinkaloud.importing.logs import log_files, read_logs
from thinkaloud.importing.minari import find_thought_offset, minari_folder, read_minari
from thinkaloud.importing.replay_buffers import is_replay_buffer, read_replay_buffer
from thinkaloud.importing.tables.cameras import join_camera
from thinkaloud.importing.tables.episodes import EpisodeReader
from thinkaloud.importing.tables.label_files import LabelFile
from thinkaloud.importing.tables.metadata import TableMetadata, read_metadata
from thinkaloud.importing.tables.readers import read_table
from thinkaloud.importing.tables.roles import ImportOptions
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.spans import LabelJoiner
from thinkaloud.importing.tables.table import SpooledTable, scratch_file
from thinkaloud.tasks import family_of, make_task


def import_dataset(
    path: Path, out: Path, options: ImportOptions, task: str | None, self_ending: bool
) -> DatasetSummary:
    chosen = None if task is None else make_task(TaskSpec(task))
    labels = LabelFile(options.labels, options) if options.labels else None
    options = replace(options, label_columns=labels.columns if labels else ())
    with scratch_file(out) as scratch:
        table, metadata = _read(path, options, scratch)
        for name, recording in options.cameras.items():
            join_camera(table, name, recording)
        schema = TableSchema(table, metadata, options)
        if (thought_offset := options.thought_offset) is None:
            thought_offset = find_thought_offset(schema) if minari_folder(path) else 0
        joiner = LabelJoiner(labels, schema, options) if labels else None
        image_size = None if chosen else options.image_size  # a task has its own
        reader = EpisodeReader(
            schema, joiner, thought_offset, options.hold, image_size, self_ending
        )
        spaces, episodes = reader.read()
        columns, spec = _describe_columns(schema, spaces, thought_offset), schema.task
        if schema.cameras:
            episodes = _with_progress(episodes, table.rows)
        if chosen := chosen or _babyai_level(schema):
            translation = translation_to_task(spaces, chosen, path)
            episodes = (translation.episode(e, f"{path}, episode {e.id}") for e in episodes)
            spaces, spec = translation.target, chosen.spec
        facts = {"command": "import", "file": path.name, "thought_offset": thought_offset or None}
        facts = metadata.source if metadata.exported else facts | metadata.source
        spaces = replace(spaces, self_ending=self_ending or spaces.self_ending)
        endings = Endings(spaces)
        dataset = write_dataset(out, endings.watch(episodes), spaces, spec, facts)
    details: dict[str, Any] = {
        "columns": columns,
        "rows": None if schema.contiguous else {"interleaved": "grouped by episode"},
        "missing_readings": reader.describe_gaps(),
        "labels": joiner and joiner.summary(),
        "first_episode": transcript(dataset.read(dataset.shards[0])[0], spaces),
        "endings": None if spaces.self_ending or spec else endings.advice(),
    }
    return replace(summarise(dataset), details=details)


def _read(
    path: Path, options: ImportOptions, scratch: IO[bytes]
) -> tuple[SpooledTable, TableMetadata]:
    if folder := minari_folder(path):
        return read_minari(folder, scratch)
    if (path / MANIFEST).is_file():
        raise UserError(f"{path} is a dataset already.")
    if is_lerobot(path):
        return read_lerobot(path, scratch), TableMetadata()
    if is_replay_buffer(path):
        return read_replay_buffer(path, scratch), TableMetadata()
    if files := log_files(path, options):
        return read_logs(path, files, options, scratch), TableMetadata()
    if path.is_dir():
        return read_folder(path, options, scratch), TableMetadata()
    return read_table(path, options.encoding, options.is_heading, scratch), read_metadata(path)


def _with_progress(episodes: Iterator[Episode], steps: int) -> Iterator[Episode]:
    with progress_bar("Reading frames") as show:
        done = 0
        for episode in episodes:
            yield episode
            show((done := done + len(episode)) / steps, "")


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


def _describe_columns(schema: TableSchema, spaces: Spaces, thought_offset: int) -> dict[str, str]:
    roles = schema.roles
    described = dict.fromkeys(roles.notes.values(), "note, which the agent doesn't see")
    described |= {column: role.replace(".", " ") for role, column in roles.columns.items()}
    for role in ("thought", "stack"):
        if thought_offset and role in roles.columns:
            described[roles.columns[role]] = f"{role}, of action t in row t{thought_offset:+}"
    if "time" in roles.columns and math.isnan(schema.first_time):
        described[roles.columns["time"]] = "note, since it isn't seconds, a clock or ISO 8601"
    headings = {}
    fields = *spaces.observation, spaces.action
    for field, found in zip(fields, (*schema.observations, schema.action), strict=True):
        role = "action" if found is schema.action else "observation"
        first, *others = found.columns
        described[first] = f"{role}, {describe_field(field)}"
        headings[first] = ", ".join([first, *(others if len(others) < 4 else ["...", others[-1]])])
    described |= roles.ignored
    return {headings.get(each, each): described[each] for each in roles.names if each in described}
