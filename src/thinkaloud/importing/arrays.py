"""Episodes from arrays in memory. They go through the same inference and checks as a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import gymnasium as gym
import numpy as np
import pyarrow as pa

from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.tool_calls import canonical
from thinkaloud.data.checks import placed
from thinkaloud.data.dataset import Dataset, write_dataset
from thinkaloud.importing.tables.cells import column_of, nested
from thinkaloud.importing.tables.episodes import EpisodeReader
from thinkaloud.importing.tables.metadata import TableMetadata
from thinkaloud.importing.tables.roles import NOTE, ImportOptions, observation_column
from thinkaloud.importing.tables.schema import TableSchema
from thinkaloud.importing.tables.table import BATCH_BYTES, RawBatch, SpooledTable, scratch_file
from thinkaloud.tasks.gym_spaces import spaces_from_env

_PER_STEP = {"actions": "action", "rewards": "reward", "thoughts": "thought", "stacks": "stack"}
_PER_EPISODE = ("seed", "outcome", "truncated")
_KEYS = ("observations", *_PER_STEP, "notes", "id", *_PER_EPISODE)


def from_arrays(
    episodes: Iterable[Mapping[str, Any]],
    out: str | Path,
    *,
    env: gym.Env | None = None,
    kinds: Mapping[str, str] | None = None,
    self_ending: bool = False,
) -> Dataset:
    """Store episodes as a new dataset, one at a time.

    Args:
        episodes: A dict for each. `actions` has T rows. `observations` has T or T + 1: an array,
            a nested dict of arrays, or a list of what the environment returned. Optional:
            `thoughts`, `stacks`, `rewards`, `notes` (a dict of arrays), `id`, `seed`, `outcome`
            and `truncated`.
        out: The new dataset's folder.
        env: An environment whose spaces to use. Without one, they are inferred from the values.
        kinds: Overrides of that inference, such as {"room": "category", "action": "number"}.
        self_ending: Episodes end because the work was done, so agents learn when to stop.
    """
    if isinstance(episodes, Mapping):
        episodes = [episodes]
    spaces = None if env is None else spaces_from_env(env)
    with scratch_file(Path(out)) as scratch:
        table = array_table("from_arrays", episodes, scratch)
        schema = TableSchema(table, TableMetadata(spaces), ImportOptions(kinds=kinds or {}))
        found = {field.name for field in schema.spaces.observation}
        if spaces and (missing := [f.name for f in spaces.observation if f.name not in found]):
            raise UserError(f"The observations lack {', '.join(sorted(missing))}, which env has.")
        reader = EpisodeReader(schema)
        spaces, read = reader.read()
        spaces = replace(spaces, self_ending=self_ending)
        dataset = write_dataset(out, read, spaces, source={"command": "from_arrays"})
    for name, gaps in reader.describe_gaps().items():
        log.warning("%s: %s.", name, gaps)
    return dataset


def array_table(
    name: str, episodes: Iterable[Mapping[str, Any]], scratch: IO[bytes]
) -> SpooledTable:
    def batches() -> Iterator[RawBatch]:
        for number, episode in enumerate(episodes):
            with placed(f"{name}, episode {number}"):
                yield from _batches(episode, number)

    return SpooledTable(name, batches(), scratch, unit=None)


def _batches(episode: Mapping[str, Any], number: int) -> Iterator[RawBatch]:
    if not isinstance(episode, Mapping) or not {"observations", "actions"} <= episode.keys():
        raise UserError("it must be a dict with `observations` and `actions`.")
    for key in episode.keys() - set(_KEYS):
        raise unknown("key", key, _KEYS)
    seen = {
        observation_column(name or "observation"): cells
        for name, cells in _leaves(episode["observations"], "")
    }
    done = {
        name: cells
        for key, column in _PER_STEP.items()
        if episode.get(key) is not None
        for name, cells in _leaves(_unnested(episode[key]), column)
    }
    noted = dict(_leaves(episode.get("notes") or {}, NOTE.rstrip(".")))
    steps = next((len(cells) for name, cells in done.items() if name.startswith("action")), 0)
    rows = max(map(len, seen.values()), default=0)
    for name, cells in (seen | done | noted).items():
        allowed = (rows,) if name in seen else (steps,) if name[:6] == "action" else (steps, rows)
        if not steps or rows - steps not in (0, 1) or len(cells) not in allowed:
            raise UserError(
                f"it has {steps} actions and {len(cells)} rows of {name}. An episode has T "
                "actions, at least one, and T or T + 1 observations."
            )
    constants = {f"episode.{key}": episode.get(key) for key in _PER_EPISODE}
    constants["episode"] = number if episode.get("id") is None else episode["id"]
    columns = seen | done | noted
    size = 1 + BATCH_BYTES // sum(getattr(each[0], "nbytes", 8) for each in columns.values())
    for start in range(0, rows, size):
        steps_here = np.arange(start, min(rows, start + size))
        count = len(steps_here)
        batch = {name: pa.repeat(str(v), count) for name, v in constants.items() if v is not None}
        batch["step"] = pa.array(steps_here)
        for name, values in columns.items():
            cells = _cells(values[start : start + size])
            gap = pa.nulls(count - len(cells), cells.type)
            batch[name] = pa.concat_arrays([cells, gap]) if len(gap) else cells
        yield batch, steps_here


def _unnested(values: Any) -> Any:
    """A tuple or a dict is a nested observation, but as an action a vector or a tool call."""
    if not isinstance(values, list | tuple):
        return values
    return [list(each) if isinstance(each, tuple) else canonical(each) for each in values]


def _leaves(values: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Columns from arrays in dicts and tuples, or from a list of dicts and tuples."""
    if isinstance(values, list) and values and isinstance(values[0], Mapping):
        values = {key: [step.get(key) for step in values] for key in values[0]}
    if (
        isinstance(values, tuple)
        and values
        and np.ndim(values[0]) == 0
        and not isinstance(values[0], Mapping)
    ):
        values = list(values)
    if isinstance(values, Mapping | tuple):
        for key, member in values.items() if isinstance(values, Mapping) else enumerate(values):
            yield from _leaves(member, f"{name}.{key}" if name else str(key))
    elif isinstance(values, list) and values and isinstance(values[0], tuple):
        yield from _leaves(tuple(map(list, zip(*values, strict=False))), name)
    elif isinstance(values, list):
        yield name, values
    elif (array := np.asarray(values)).ndim and 0 not in array.shape[1:]:
        yield name, array
    else:
        raise UserError(f"{name or 'observations'} must have a row for each step.")


def _cells(values: list[Any] | np.ndarray) -> pa.Array:
    if not len(values):
        return pa.nulls(0)
    if isinstance(values, list) and not all(
        isinstance(each, np.ndarray | np.generic) for each in values
    ):
        return column_of([v.tolist() if isinstance(v, np.ndarray) else v for v in values])
    try:
        array = np.asarray(values)
    except ValueError:
        return column_of([each.tolist() for each in values])  # ragged, which is reported later
    if array.dtype.kind == "S" or (array.size and isinstance(array.flat[0], bytes)):
        array = np.char.decode(array.astype("S"), "utf-8", "backslashreplace")
    return nested(array)
