"""Writing a dataset back as a table, or an agent as ONNX."""

from dataclasses import replace
from pathlib import Path

from thinkaloud.api.options import PathLike
from thinkaloud.core.errors import UserError
from thinkaloud.data.dataset import MANIFEST, open_dataset
from thinkaloud.data.summary import DatasetSummary, summarise
from thinkaloud.importing.tables.span_writer import write_spans
from thinkaloud.importing.tables.writer import write_table
from thinkaloud.runs.exporting import ExportSummary, export_run
from thinkaloud.runs.finding import find_run


def export(
    source: PathLike, /, out: PathLike, *, spans: bool = False
) -> DatasetSummary | ExportSummary:
    """Write an agent as ONNX, or a dataset as a step table.

    `load` runs an exported agent without PyTorch. `import` makes the same dataset from the table.

    Args:
        source: A run's folder, a shipped agent's name, or a dataset's folder.
        out: For an agent, a new folder. For a dataset, a new .csv, .tsv, .jsonl or .parquet file.
            The spaces go inside a Parquet file, and beside any other, in OUT.spaces.json.
        spans: Write only a dataset's reasoning, such as the subtasks that `label` inferred, with a
            row for each span of steps. `import --labels` reads that.
    """
    if (Path(source) / MANIFEST).is_file():
        dataset = open_dataset(source)
        (write_spans if spans else write_table)(dataset, Path(out))
        return replace(summarise(dataset), path=str(out))
    folder = find_run(source, also=f"Nor is it a dataset: it has no {MANIFEST}.")
    if spans:
        raise UserError(f"--spans is for a dataset, and {source} is a run.")
    from thinkaloud.runs.run import read_run

    run = read_run(folder)
    run.warn_if_unfinished()
    return export_run(run, Path(out))
