"""LeRobot's datasets as a source of rows and frames.

Format 2 has a Parquet file and a video for each episode. Format 3 puts many episodes in each, and
says under `meta/episodes` where in its video an episode lies.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Kind
from thinkaloud.importing.folders import tables_in
from thinkaloud.importing.tables.cameras import pictures_in_cells
from thinkaloud.importing.tables.readers import open_parquet, read_tables, require_file
from thinkaloud.importing.tables.roles import role_of
from thinkaloud.importing.tables.table import EpisodeRows, RawBatch, SpooledTable
from thinkaloud.importing.tables.video import Video

INFO = "meta/info.json"

type Record = dict[str, Any]


def is_lerobot(path: Path) -> bool:
    return (path / INFO).is_file()


def read_lerobot(root: Path, scratch: IO[bytes]) -> SpooledTable:
    with _metadata(root / INFO):
        info = json.loads((root / INFO).read_bytes())
        if not (version := info["codebase_version"]).startswith(("v2.", "v3.")):
            raise UserError(f"{root} has LeRobot's format {version}, and import reads 2 and 3.")
        types = {name: feature["dtype"] for name, feature in info["features"].items()}
    with _metadata(root / "meta"):
        episodes = _episodes(root, info)
        texts = {name: _texts(root, name) for name in ("task", "subtask")}
        paths = {_path(root, info["data_path"], episode) for episode in episodes.values()}
    for path in sorted(paths):
        require_file(path)
    adapt = partial(_adapted, types, texts)
    table = read_tables(root, tables_in(root / "data"), "utf-8", role_of, scratch, adapt)
    for name, dtype in types.items():
        if dtype == "video":
            table.add_camera(name, _VideoCamera(root, info, episodes, name))
        elif dtype == "image":
            table.add_camera(name, partial(pictures_in_cells, table))
    # LeRobot's own policies see only the features that are named as observations.
    seen = [name for name in table.columns if name.startswith("observation")]
    others = set(table.columns) - {*seen, *table.cameras, "task"}
    table.kinds = dict.fromkeys(others if seen else ("task_index", "subtask_index"))
    table.kinds["task"] = Kind.TEXT
    return table


def _episodes(root: Path, info: Record) -> dict[str, Record]:
    if info["codebase_version"].startswith("v2."):
        records = _records(root / "meta/episodes.jsonl")
        for record in records:
            record["episode_chunk"] = record["episode_index"] // info["chunks_size"]
    else:
        paths = tables_in(root / "meta/episodes")
        records = [record for path in paths for record in _records(path)]
    if not records:
        raise UserError(f"{root / 'meta'} lists no episodes.")
    return {str(record["episode_index"]): record for record in records}


def _texts(root: Path, name: str) -> dict[int, str]:
    """The text of each task or subtask. pandas stores it as an index, which may have no name."""
    paths = (root / f"meta/{name}s.{suffix}" for suffix in ("parquet", "jsonl"))
    return {
        record[f"{name}_index"]: record[name if name in record else "__index_level_0__"]
        for path in paths
        if path.exists()
        for record in _records(path)
    }


def _records(path: Path) -> list[Record]:
    require_file(path)
    if path.suffix == ".jsonl":
        with _metadata(path):
            return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    with open_parquet(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
        return file.read(names).to_pylist()


def _path(root: Path, template: str, episode: Record, camera: str | None = None) -> Path:
    prefix = "data/" if camera is None else f"videos/{camera}/"
    values = {key.removeprefix(prefix): value for key, value in episode.items()}
    return root / template.format(**values, video_key=camera)


def _adapted(
    types: dict[str, str], texts: dict[str, dict[int, str]], path: Path, batch: RawBatch
) -> RawBatch:
    """With texts for the indices of tasks and subtasks, and single values out of their lists."""
    columns, numbers = batch
    with _metadata(path):
        persistent = columns.pop("language_persistent", pa.nulls(0))
        columns.pop("language_events", None)
        for name in (name for name, dtype in types.items() if dtype == "image"):
            columns[name] = columns.pop(f"{name}.bytes")
            columns.pop(f"{name}.path", None)
        for name, cells in columns.items():
            if pa.types.is_nested(cells.type) and not name.startswith(("action", "observation")):
                single = pc.all(pc.equal(pc.list_value_length(cells), 1), skip_nulls=False)
                columns[name] = cells.flatten() if single.as_py() else cells
        if "task_index" in columns:
            columns["task"] = _looked_up(columns["task_index"], texts["task"], "task", path)
        subtasks = [columns.pop(name) for name in ("thought", "subtask") if name in columns]
        if persistent.null_count < len(persistent) and len(persistent.flatten()):
            subtasks.append(_active_subtasks(persistent, columns["timestamp"].to_numpy()))
        if "subtask_index" in columns and texts["subtask"]:
            known = texts["subtask"] | {-1: ""}
            subtasks.append(_looked_up(columns["subtask_index"], known, "subtask", path))
        if subtasks:
            columns["thought"] = pc.coalesce(*(each.cast(pa.string()) for each in subtasks))
    return columns, numbers


def _looked_up(indices: pa.Array, texts: dict[int, str], name: str, path: Path) -> pa.Array:
    for index in set(indices.unique().drop_null().to_pylist()) - set(texts):
        raise UserError(f"{path} has the {name}_index {index}, which meta/{name}s doesn't list.")
    return pa.array(map(texts.get, indices.to_pylist()), pa.string())


def _active_subtasks(persistent: pa.Array, times: np.ndarray) -> pa.Array:
    """Each row lists all its episode's annotations. The latest subtask that has begun holds."""
    entries, rows = persistent.flatten(), pc.list_parent_indices(persistent).to_numpy()
    starts = entries.field("timestamp").to_numpy()
    is_subtask = entries.field("style").to_numpy(zero_copy_only=False) == "subtask"
    begun = np.flatnonzero(is_subtask & (starts <= times[rows].astype(starts.dtype)))
    begun = begun[np.argsort(starts[begun], kind="stable")]
    latest = dict(zip(rows[begun].tolist(), begun.tolist(), strict=True))
    return entries.field("content").take(pa.array(map(latest.get, range(len(times))), pa.int64()))


class _VideoCamera:
    """It keeps its video open, since the next episode may go on in it."""

    def __init__(self, root: Path, info: Record, episodes: dict[str, Record], name: str) -> None:
        self._root, self._info, self._episodes, self._name = root, info, episodes, name
        self._video: Video | None = None

    def __call__(self, rows: EpisodeRows) -> Iterator[np.ndarray]:
        if (episode := self._episodes.get(rows.episode)) is None:
            raise UserError(f"{self._root / 'meta'} doesn't list the episode.")
        with _metadata(self._root / "meta"):
            path = _path(self._root, self._info["video_path"], episode, self._name)
            span = 0.0, np.inf
            if self._info["codebase_version"].startswith("v3."):
                key = f"videos/{self._name}"
                span = (
                    float(episode[f"{key}/from_timestamp"]),
                    float(episode[f"{key}/to_timestamp"]),
                )
        if self._video is None or self._video.path != path:
            self._video = Video(path)
        return self._video.frames(self._video.align(len(rows.numbers), rows.times, *span))


@contextmanager
def _metadata(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        raise UserError(f"{path} isn't as LeRobot writes it: {error!r}") from error
