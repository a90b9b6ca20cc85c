"""Writing a dataset's reasoning as a table of spans, which `import --labels` reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.files import atomic_write
from thinkaloud.core.spans import spans_of
from thinkaloud.data.dataset import Dataset, claim, writing
from thinkaloud.importing.tables.readers import format_of
from thinkaloud.importing.tables.writer import needs_numbering, write_text


def write_spans(dataset: Dataset, out: Path) -> None:
    suffix = format_of(out)
    if not dataset.labelled_steps:
        raise UserError(f"{dataset.path} has no thoughts or stacks. `label` infers them.")
    with claim(out), writing(out), atomic_write(out) as scratch:
        table = _table(dataset)
        if suffix == "parquet":
            pq.write_table(table, scratch)
        else:
            write_text(scratch, [table], suffix)


def _table(dataset: Dataset) -> pa.Table:
    """Episodes are named as in a step table, and columns that would be empty are left out."""
    ids, parts = [], []
    for episode in dataset:
        ids.append(episode.id)
        parts.append(pa.Table.from_pylist(list(_rows(episode))))
    names = np.arange(len(ids)) if needs_numbering(ids) else np.array(ids, object)
    table = pa.concat_tables(parts, promote_options="permissive")
    table = table.add_column(0, "episode", pa.array(names.repeat([len(each) for each in parts])))
    return table.select([each.name for each in table.schema if each.type != pa.null()])


def _rows(episode: Episode) -> Iterator[dict[str, Any]]:
    count, notes = len(episode), episode.notes
    thoughts, stacks = (
        [None] * count if each is None else each for each in (episode.thoughts, episode.stacks)
    )
    steps, times = notes.get("step", np.arange(count)), _edges_in_time(episode)
    inferred = np.broadcast_to(episode.origins == Origin.INFERRED, count)
    sure = notes.get("confidence")
    pairs = (pair if any(pair) else None for pair in zip(thoughts, stacks, strict=True))
    for start, stop, (thought, stack) in spans_of(pairs):
        guessed = bool(inferred[start:stop].any())
        yield {
            "start_step": steps[start].item(),
            "end_step": steps[stop - 1].item(),
            "start_time": times[start],
            "end_time": times[stop],
            "thought": thought,
            "stack": stack,
            "inferred": guessed,
            "confidence": _mean(sure[start:stop]) if guessed and sure is not None else None,
        }


def _mean(values: np.ndarray) -> float:
    return round(values.mean().item(), 3)


def _edges_in_time(episode: Episode) -> list[float | None]:
    """When each step starts, and when the last one ends."""
    times = episode.notes.get("time")
    if times is None or times.dtype.kind not in "iuf" or len(times) < 2:
        return [None] * (len(episode) + 1)
    return np.append(times, 2 * times[-1] - times[-2]).astype(float).round(6).tolist()
