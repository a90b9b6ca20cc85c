"""Inferring the reasoning behind unlabelled steps."""

from contextlib import closing

from thinkaloud.api.options import PathLike
from thinkaloud.core.console import with_progress
from thinkaloud.data.dataset import open_dataset, write_dataset
from thinkaloud.data.fitting import data_for_agent, in_own_terms
from thinkaloud.data.summary import DatasetSummary, summarise


def label(run: PathLike, data: PathLike, /, out: PathLike) -> DatasetSummary:
    """Copy a dataset, with the likeliest reasoning filled in and marked as inferred.

    Args:
        run: A run's folder, or a shipped agent's name.
        data: The dataset to label. The labels that it has are kept.
        out: The new dataset's folder.
    """
    from thinkaloud.runs.run import open_run

    opened, dataset = open_run(run), open_dataset(data)
    fitted = data_for_agent(dataset, opened.metadata.spaces)
    labelled = opened.method.label(opened.recipe, opened.info, opened.model, fitted)
    source = {**dataset.source, "labelled_by": opened.folder.resolve().name}
    episodes = with_progress("Labelling", in_own_terms(labelled, dataset), len(dataset))
    with closing(episodes):
        return summarise(write_dataset(out, episodes, dataset.spaces, dataset.task, source))
