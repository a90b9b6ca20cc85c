"""Minari's datasets as a source of rows."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError, import_extra
from thinkaloud.importing.arrays import array_table
from thinkaloud.importing.tables.cells import Cells
from thinkaloud.importing.tables.metadata import TableMetadata
from thinkaloud.importing.tables.roles import role_of
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.table import SpooledTable
from thinkaloud.tasks.gym_spaces import spaces_from_recording
from thinkaloud.tasks.judging import reported_outcome, rewards_only_success

METADATA = "metadata.json"


def minari_folder(path: Path) -> Path | None:
    """The folder with the data, given it, its parent or a file in it."""
    inside = path.parent if path.name in (METADATA, "main_data.hdf5") else path
    for folder in (path / "data", inside):
        # A folder of step tables may have a metadata.json too.
        if (metadata := folder / METADATA).is_file() and (
            (folder / "main_data.hdf5").is_file() or b'"data_format"' in metadata.read_bytes()
        ):
            return folder
    return None


def read_minari(folder: Path, scratch: IO[bytes]) -> tuple[SpooledTable, TableMetadata]:
    module = import_extra("minari.dataset.minari_storage", "minari")
    try:
        metadata = json.loads((folder / METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise UserError(
                f"{folder} doesn't store its spaces, so Minari would run the code that it names to "
                "find them. If you trust it, load it yourself and use thinkaloud.from_arrays."
            )
        # The storage, unlike MinariDataset, opens what other versions of Minari wrote.
        storage = module.MinariStorage.read(folder)
        environment = json.loads(metadata.get("env_spec") or "{}").get("id")
    except (ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
        raise UserError(f"{folder} isn't a whole Minari dataset: {error!r}") from error
    except ImportError as error:
        raise UserError(str(error)) from error
    observation, action = storage.observation_space, storage.action_space
    episodes = _episodes(storage, folder, rewards_only_success(observation, environment))
    first = list(islice(episodes, 1))
    sample = first[0]["observations"] if first else None
    spaces = spaces_from_recording(observation, action, environment, sample)
    source = {"minari": metadata.get("dataset_id"), "environment": environment}
    table = array_table(str(folder), chain(first, episodes), scratch)
    return table, TableMetadata(spaces, source=source)


def _episodes(storage: Any, folder: Path, by_reward: bool) -> Iterator[dict[str, Any]]:
    try:
        numbers = range(storage.total_episodes)
        pairs = zip(
            storage.get_episodes(numbers), storage.get_episode_metadata(numbers), strict=True
        )
        for episode, facts in pairs:
            yield _episode(episode, facts, by_reward)
    except (OSError, ValueError, KeyError, IndexError, AssertionError) as error:
        raise UserError(f"{folder} is damaged: {error}") from error


def _episode(
    episode: Mapping[str, Any], facts: Mapping[str, Any], by_reward: bool
) -> dict[str, Any]:
    steps, infos = len(episode["rewards"]), dict(episode.get("infos") or {})
    reasoning = {
        f"{role}s": infos.pop(key)
        for key in list(infos)
        if (role := role_of(key)) in ("thought", "stack")
    }
    notes = dict(_per_step(infos, steps, ""))
    outcome = reported_outcome({key: values[-1] for key, values in notes.items()})
    if by_reward and outcome is Outcome.UNKNOWN:
        outcome = Outcome.SUCCESS if episode["rewards"][-1] > 0 else Outcome.FAILURE
    return {
        **{key: episode[key] for key in ("id", "observations", "actions", "rewards")},
        **reasoning,
        "notes": notes,
        "seed": facts.get("seed"),
        "outcome": outcome,
        "truncated": bool(episode["truncations"][-1] and not episode["terminations"][-1]),
    }


def _per_step(infos: Mapping[str, Any], steps: int, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, values in infos.items():
        if isinstance(values, Mapping):
            yield from _per_step(values, steps, f"{prefix}{key}.")
        elif np.ndim(values) and len(values) in (steps, steps + 1):
            yield prefix + key, values


def find_thought_offset(schema: TableSchema) -> int:
    """Infos have a row more than actions, and the one that is always empty shows the alignment."""
    columns = [schema.roles.columns[r] for r in ("thought", "stack") if r in schema.roles.columns]
    at_first = at_last = anywhere = False
    for rows in schema.table if columns else ():
        given = np.any([Cells.of(rows, column).filled() for column in columns], axis=0)
        at_first |= given[rows.numbers == 0].any()
        at_last |= given[~Cells.of(rows, schema.action.columns[0]).filled()].any()
        anywhere |= bool(given.any())
    if anywhere and at_first == at_last:
        raise UserError(
            f"{schema.table.name} doesn't show whether the thought behind action t is in infos[t] "
            "or infos[t + 1]. Say which with --thought-offset 0 or --thought-offset 1."
        )
    return int(at_last)
