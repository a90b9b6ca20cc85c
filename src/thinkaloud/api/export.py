"""Writing a dataset back as a step table."""

from dataclasses import replace
from pathlib import Path

from thinkaloud.api.options import PathLike
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.summary import DatasetSummary, summarise
from thinkaloud.importing.tables.writer import write_table


def export(data: PathLike, /, out: PathLike) -> DatasetSummary:
    """Write a dataset as a step table, from which `import` makes the same dataset again.

    Args:
        data: The dataset's folder.
        out: A new .csv, .tsv, .jsonl or .parquet file. The spaces go inside a Parquet file, and
            beside any other, in OUT.spaces.json.
    """
    dataset = open_dataset(data)
    write_table(dataset, Path(out))
    return replace(summarise(dataset), path=str(out))
