"""Describing a dataset."""

from thinkaloud.api.options import PathLike
from thinkaloud.data.dataset import open_dataset
from thinkaloud.data.summary import DatasetSummary, survey


def inspect(data: PathLike, /) -> DatasetSummary:
    """Check every shard of a dataset, and describe what it holds.

    Args:
        data: The dataset's folder.
    """
    return survey(open_dataset(data))
