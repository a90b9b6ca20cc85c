"""Making a dataset from a user's own logs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from thinkaloud.api.inspect import DatasetSummary, describe_field, summarise
from thinkaloud.api.options import OptionalPath, Pairs, PathLike
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.task import Task, TaskSpec
from thinkaloud.core.transcript import transcript
from thinkaloud.data.dataset import MANIFEST, write_dataset
from thinkaloud.data.fitting import translation_to_task
from thinkaloud.importing.minari import find_thought_offset, minari_folder, read_minari
from thinkaloud.importing.tables.episodes import EpisodeReader
from thinkaloud.importing.tables.label_files import LabelFile
from thinkaloud.importing.tables.metadata import TableMetadata, read_metadata
from thinkaloud.importing.tables.readers import read_table
from thinkaloud.importing.tables.roles import ColumnOptions, role_of
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.spans import LabelJoiner
from thinkaloud.importing.tables.table import SpooledTable, scratch_file
from thinkaloud.tasks import family_of, make_task


def import_data(
    source: PathLike,
    /,
    out: PathLike,
    *,
    labels: OptionalPath = None,
    thought_offset: int | None = None,
    hold: bool = False,
    rename: Pairs = None,
    drop: Sequence[str] = (),
    kinds: Pairs = None,
    actions: Sequence[str] = (),
    task: str | None = None,
    encoding: str = "utf-8",
    decimal_comma: bool = False,
    labels_unit: str | None = None,
    labels_ends: str | None = None,
    labels_start: float | None = None,
) -> DatasetSummary:
    """Make a dataset from a step table or a Minari dataset, and say how each column was read.

    A step table has a row for each step: episode, action, and optionally thought, stack, reward,
    step and time. Every other column is an observation, seen before that row's action.

    Args:
        source: A .csv, .tsv, .jsonl or .parquet file, or a Minari dataset's folder.
        out: The new dataset's folder.
        labels: Reasoning to join: a table of spans, an .srt or .vtt file, or a folder with
            subtitles named after each episode.
        thought_offset: The thought behind the action in row t is in row t + this.
        hold: A thought or stack lasts until the next. Otherwise an empty one is unknown.
        rename: New names for columns, of the labels too, such as trial=episode key=action.
        drop: Columns to leave out.
        kinds: Overrides of what is inferred: COLUMN=number, category, text, grid or image, or
            COLUMN=note to keep it from the agent.
        actions: The names of the actions, in the order of the environment's numbers.
        task: The environment that the steps come from, whose spaces the dataset then takes.
        encoding: Of text files.
        decimal_comma: 1,234 is a little more than one.
        labels_unit: steps or seconds, where the labels' columns don't say.
        labels_ends: included or excluded: whether a span covers the step at its end.
        labels_start: The table's time, in seconds, at which the labels' clock reads 0.
    """
    path = Path(source)
    drop = [drop] if isinstance(drop, str) else drop
    options = ColumnOptions(rename or {}, drop, kinds or {}, actions, decimal_comma)
    chosen = None if task is None else make_task(TaskSpec(task))
    label_file = None if labels is None else LabelFile(Path(labels), encoding, options)
    if label_file is not None:
        options = replace(options, label_columns=label_file.columns)
    with scratch_file(Path(out)) as scratch:
        table, metadata = _read(path, encoding, options, scratch)
        schema = TableSchema(table, metadata, options)
        if thought_offset is None:
            thought_offset = find_thought_offset(schema) if minari_folder(path) else 0
        joiner = None
        if label_file is not None:
            joiner = LabelJoiner(label_file, schema, labels_unit, labels_ends, labels_start)
        reader = EpisodeReader(schema, joiner, thought_offset, hold)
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
    path: Path, encoding: str, options: ColumnOptions, scratch: IO[bytes]
) -> tuple[SpooledTable, TableMetadata]:
    if folder := minari_folder(path):
        return read_minari(folder, scratch)
    if (path / MANIFEST).is_file():
        raise UserError(f"{path} is a dataset already.")
    if path.is_dir():
        raise UserError(f"{path} is a folder with no Minari dataset. Name a table's file.")
    table = read_table(
        path, encoding, lambda name: role_of(name) or name in options.rename, scratch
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
