"""Making a dataset from a user's own logs."""

from collections.abc import Sequence
from pathlib import Path

from thinkaloud.api.options import OptionalPath, Pairs, PathLike
from thinkaloud.core.errors import require_positive
from thinkaloud.core.images import IMAGE_SIZE
from thinkaloud.data.summary import DatasetSummary
from thinkaloud.importing.pipeline import import_dataset
from thinkaloud.importing.tables.roles import ImportOptions


def import_data(
    source: PathLike,
    /,
    out: PathLike,
    *,
    labels: OptionalPath = None,
    thought_offset: int | None = None,
    hold: bool = False,
    self_ending: bool = False,
    rename: Pairs = None,
    drop: Sequence[str] = (),
    kinds: Pairs = None,
    actions: Sequence[str] = (),
    task: str | None = None,
    cameras: Pairs = None,
    image_size: int = IMAGE_SIZE,
    ids_per_file: bool = False,
    encoding: str = "utf-8",
    decimal_comma: bool = False,
    labels_unit: str | None = None,
    labels_ends: str | None = None,
    labels_start: float | None = None,
) -> DatasetSummary:
    """Make a dataset from step tables or another program's data, and say how each column was read.

    A step table has a row for each step: episode, action, and optionally thought, stack, reward,
    step and time. Every other column is an observation, seen before that row's action.

    Args:
        source: A .csv, .tsv, .jsonl or .parquet file, or a folder of them; an agent's chats or
            ReAct transcripts, in .json or .jsonl; or the folder of a LeRobot dataset, a Zarr replay
            buffer or a Minari dataset.
        out: The new dataset's folder.
        labels: Reasoning to join: a table of spans, an .srt or .vtt file, or a folder with
            subtitles named after each episode.
        thought_offset: The thought behind the action in row t is in row t + this.
        hold: A thought or stack lasts until the next. Otherwise an empty one is unknown.
        self_ending: Episodes end because the work was done, so agents learn when to stop.
        rename: New names for columns, of the labels too, such as trial=episode key=action.
        drop: Columns or cameras to leave out.
        kinds: Overrides of what is inferred: COLUMN=number, category, text, grid or image, or
            COLUMN=note to keep it from the agent.
        actions: The names of the actions, in the order of the environment's numbers.
        task: The environment that the steps come from, whose spaces the dataset then takes.
        cameras: Frames to join to the rows, such as front=run.mp4: a video, a folder of pictures,
            or a folder with one of those named after each episode.
        image_size: A camera's frames are shrunk to this many pixels on their shorter side.
        ids_per_file: Each table of a folder numbers its own episodes.
        encoding: Of text files.
        decimal_comma: 1,234 is a little more than one.
        labels_unit: steps or seconds, where the labels' columns don't say.
        labels_ends: included or excluded: whether a span covers the step at its end.
        labels_start: The table's time, in seconds, at which the labels' clock reads 0.
    """
    require_positive(image_size=image_size)
    options = ImportOptions(
        rename=rename or {},
        drop=[drop] if isinstance(drop, str) else drop,
        kinds=kinds or {},
        actions=actions,
        encoding=encoding,
        decimal_comma=decimal_comma,
        thought_offset=thought_offset,
        hold=hold,
        cameras={name: Path(str(path)).expanduser() for name, path in (cameras or {}).items()},
        image_size=image_size,
        ids_per_file=ids_per_file,
        labels=None if labels is None else Path(labels),
        labels_unit=labels_unit,
        labels_ends=labels_ends,
        labels_start=labels_start,
    )
    return import_dataset(Path(source), Path(out), options, task, self_ending)
