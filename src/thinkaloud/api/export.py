"""Writing a dataset back as a table."""

from dataclasses import replace
from pathlib import Path

from thinkaloud.api.options import PathLike
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.summary import DatasetSummary, summarise
from thinkaloud.importing.tables.span_writer import write_spans
from thinkaloud.importing.tables.writer import write_table


def export(data: PathLike, /, out: PathLike, *, spans: bool = False) -> DatasetSummary:
    """Write a dataset as a step table, from which `import` makes the same dataset again.

    Args:
        data: The dataset's folder.
        out: A new .csv, .tsv, .jsonl or .parquet file. The spaces go inside a Parquet file, and
            beside any other, in OUT.spaces.json.
        spans: Write only the reasoning, such as the subtasks that `label` inferred, with a row for
            each span of steps. `import --labels` reads that.
    """
    dataset = open_dataset(data)
    (write_spans if spans else write_table)(dataset, Path(out))
    return replace(summarise(dataset), path=str(out))
