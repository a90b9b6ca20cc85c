"""A folder of step tables as one table."""

from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import natural_order, plain
from thinkaloud.data.dataset import MANIFEST
from thinkaloud.importing.tables.cells import episode_id
from thinkaloud.importing.tables.readers import read_tables
from thinkaloud.importing.tables.roles import ImportOptions, role_of
from thinkaloud.importing.tables.table import RawBatch, SpooledTable

# Not .txt or .json, which in a folder are more often notes and settings.
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".pq")


def tables_in(folder: Path) -> list[Path]:
    """Those at any depth, except what is hidden or belongs to a dataset."""
    found = []
    for parent, folders, files in folder.walk():
        folders[:] = [name for name in folders if not name.startswith(".")]
        if MANIFEST not in files or "part-00000.parquet" not in files:
            found += [parent / name for name in files if not name.startswith(".")]
    tables = (path for path in found if path.suffix.lower() in SUFFIXES)
    return sorted(tables, key=lambda path: natural_order(str(path.with_suffix(""))))


def read_folder(folder: Path, options: ImportOptions, scratch: IO[bytes]) -> SpooledTable:
    labels = options.labels
    paths = [path for path in tables_in(folder) if not (labels and path.samefile(labels))]
    if not paths:
        raise UserError(
            f"{folder} holds no .csv, .tsv, .jsonl or .parquet file, and isn't a LeRobot, Zarr or "
            "Minari dataset."
        )
    for other in (path for path in paths if path.suffix.lower() != paths[0].suffix.lower()):
        raise UserError(f"{paths[0]} and {other} are of two formats. Keep one in the folder.")
    names = {path: path.relative_to(folder).with_suffix("") for path in paths}
    if len(paths) > 1 and len({path.name for path in paths}) == 1:  # as in run1/steps.csv
        names = {path: name.parent for path, name in names.items()}
    adapt = partial(_with_episodes, names, options)
    return read_tables(folder, paths, options.encoding, options.is_heading, scratch, adapt)


def _with_episodes(
    names: dict[Path, Path], options: ImportOptions, path: Path, batch: RawBatch
) -> RawBatch:
    """A file that doesn't name its episodes is one, with the file's name."""
    (columns, numbers), name = batch, names[path].as_posix()
    renamed = {plain(old): new for old, new in options.rename.items()}
    named = [c for c in columns if role_of(str(renamed.get(plain(c), c))) == "episode"]
    if not named:
        return {"episode": pa.repeat(name, len(numbers)), **columns}, numbers
    for column in named if options.ids_per_file else ():
        ids = (each.strip() for each in columns[column].cast(pa.string()).fill_null("").to_pylist())
        columns[column] = pa.array([each and f"{name}/{episode_id(each)}" for each in ids])
    return columns, numbers
