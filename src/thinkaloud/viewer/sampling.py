"""Choosing the episodes of a dataset that a page has room for."""

import random
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.data.dataset import Dataset, open_dataset
from thinkaloud.data.fitting import data_for_task
from thinkaloud.evaluation.comparison import is_inferred
from thinkaloud.viewer.options import ViewOptions

MOST_SHARDS = 12  # are read, unless they hold too few episodes
RESERVED_SHARE = 0.1  # of a sample, for labelled episodes and again for failed ones


class Recordings:
    """The episodes of a dataset that are shown, and the task that draws them."""

    def __init__(self, path: str | Path, options: ViewOptions, only: int | None) -> None:
        self.dataset, self.only = open_dataset(path), only
        self.task, self.notices = options.task_for_drawing(self.dataset.task)
        if self.task and self.task.draw:
            try:
                self.dataset = data_for_task(self.dataset, self.task)
            except UserError:
                if options.task is not None:
                    raise
        if only is not None:
            self.episodes = {only: episode_at(self.dataset, only)}
            return
        self.episodes = sample(self.dataset, options.episodes, options.seed)
        if (shown := len(self.episodes)) < len(self.dataset):
            notice = f"A sample of {shown:,} of the {len(self.dataset):,} episodes is shown"
            if self.dataset.failed:
                failed = sum(each.outcome == Outcome.FAILURE for each in self.episodes.values())
                notice += f", with {failed:,} of the {self.dataset.failed:,} that failed"
            self.notices.insert(0, f"{notice}.")


def sample(dataset: Dataset, count: int, seed: int) -> dict[int, Episode]:
    """Random episodes by their numbers, in order. Rare labelled and failed ones aren't missed."""
    generator = random.Random(seed)
    shards = list(zip(dataset.shards, _firsts(dataset), strict=True))
    generator.shuffle(shards)
    needed = [
        *[each for each in shards if each[0].labelled_steps][:1],
        *[each for each in shards if each[0].failed][:1],
    ]
    read: dict[int, Episode] = {}
    for done, (shard, first) in enumerate(dict.fromkeys(needed + shards)):
        if done >= MOST_SHARDS and len(read) >= count:
            break
        read.update(enumerate(dataset.read(shard), first))
    shuffled = generator.sample(list(read), len(read))

    def reserved(wanted: Callable[[Episode], object]) -> list[int]:
        found = [number for number in shuffled if wanted(read[number])]
        return found[: max(1, round(RESERVED_SHARE * count))]

    labelled = reserved(lambda episode: (episode.labelled & ~is_inferred(episode)).any())
    failed = reserved(lambda episode: episode.outcome == Outcome.FAILURE)
    chosen = list(dict.fromkeys(labelled + failed + shuffled))[:count]
    return {number: read[number] for number in sorted(chosen)}


def episode_at(dataset: Dataset, number: int) -> Episode:
    for shard, first in zip(dataset.shards, _firsts(dataset), strict=True):
        if first <= number < first + shard.episodes:
            return dataset.read(shard)[number - first]
    raise UserError(f"{dataset.path} has episodes 0 to {len(dataset) - 1:,}, not {number:,}.")


def _firsts(dataset: Dataset) -> list[int]:
    return list(accumulate((shard.episodes for shard in dataset.shards[:-1]), initial=0))
