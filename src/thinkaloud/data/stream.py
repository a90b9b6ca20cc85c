"""A dataset as an endless shuffled sequence, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Kind
from thinkaloud.data.dataset import Dataset
from thinkaloud.data.held_out import choose_held_out

POOL_BYTES = 384 << 20
_EPISODE_OVERHEAD = 2000  # bytes of Python objects


class EpisodeStream:
    """`stream[position]` depends only on the seed, so a resumed run sees the same episodes.

    Each epoch deals the shards at random into pools that fit in memory, and shuffles each pool.
    Failed episodes are left out, unless `with_failures`, and so are up to `most_held_out` others,
    which `split_seed` picks. All that a stream says of itself is of the episodes that remain.
    """

    def __init__(
        self,
        dataset: Dataset,
        seed: int,
        most_held_out: int = 0,
        split_seed: int = 0,
        with_failures: bool = False,
    ) -> None:
        self.dataset, self._seed, self._with_failures = dataset, seed, with_failures
        self._counts = np.array(
            [shard.episodes - (0 if with_failures else shard.failed) for shard in dataset.shards]
        )
        if not len(self):
            raise UserError(
                f"Every episode in {dataset.path} failed, and failed episodes are left out. To "
                "imitate them all the same, add --set learn_from_failures=true."
            )
        self._held_out = choose_held_out(
            self._usable, self._counts, dataset.spaces, most_held_out, split_seed
        )
        for index, rows in self._held_out.items():
            self._counts[index] -= len(rows)
        size = sum(s.array_bytes + _EPISODE_OVERHEAD * s.episodes for s in dataset.shards)
        self._pool_count = min(-(-size // POOL_BYTES), len(dataset.shards))
        self._loaded: dict[int, list[Episode]] = {}
        self._pool: list[Episode] = []
        self._pool_start = 0
        self._survey()

    def __len__(self) -> int:
        """The episodes in one epoch."""
        return int(self._counts.sum())

    def __iter__(self) -> Iterator[Episode]:
        """One pass in stored order."""
        for index in range(len(self._counts)):
            yield from self._training(index)

    def __getitem__(self, position: int) -> Episode:
        if not 0 <= position - self._pool_start < len(self._pool):
            self._load_pool(position)
        return self._pool[position - self._pool_start]

    def held_out(self) -> list[Episode]:
        return [
            episode
            for index, rows in self._held_out.items()
            for row, episode in enumerate(self._usable(index))
            if row in rows
        ]

    def distinct_texts(self, column: str) -> set[str]:
        """Every value of a text column, such as `thoughts` or `observations.mission`."""
        return self._whole.distinct_texts(column) | (self._texts[column] - {None})

    def _survey(self) -> None:
        """The manifest speaks for whole shards. Only those that lack some episodes are read."""
        shards = self.dataset.shards
        is_whole = self._counts == [shard.episodes for shard in shards]
        self._whole = replace(self.dataset, shards=tuple(compress(shards, is_whole)))
        self.steps, self.labelled_steps = self._whole.steps, self._whole.labelled_steps
        self._texts: dict[str, set[Any]] = defaultdict(set)
        observed = [each.name for each in self.dataset.spaces.observation if each.kind is Kind.TEXT]
        columns = ["thoughts", "advised_thoughts", "stacks"]
        if self.dataset.spaces.action.kind is Kind.TEXT:
            columns += ["actions", "advised_actions"]
        for index in np.flatnonzero(~is_whole).tolist():
            for episode in self._training(index):
                self.steps += len(episode)
                self.labelled_steps += int(np.count_nonzero(episode.labelled))
                for name in columns:
                    if (texts := getattr(episode, name)) is not None:
                        self._texts[name].update(texts.tolist())
                for name in observed:
                    self._texts[f"observations.{name}"].update(episode.observations[name].tolist())

    def _usable(self, index: int) -> list[Episode]:
        episodes = self.dataset.read(self.dataset.shards[index])
        return [e for e in episodes if self._with_failures or e.outcome != Outcome.FAILURE]

    def _training(self, index: int) -> list[Episode]:
        if index in self._loaded:
            return self._loaded[index]
        held_out = self._held_out.get(index, ())
        return [e for row, e in enumerate(self._usable(index)) if row not in held_out]

    def _load_pool(self, position: int) -> None:
        epoch = position // len(self)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._counts))
        start = epoch * len(self)
        for members in np.array_split(order, self._pool_count):
            if position < start + self._counts[members].sum():
                break
            start += int(self._counts[members].sum())
        self._pool = []  # free the old pool before reading the next
        self._loaded = {index: self._loaded[index] for index in members if index in self._loaded}
        self._loaded = {index: self._training(index) for index in members}
        pool = [episode for episodes in self._loaded.values() for episode in episodes]
        shuffle = np.random.default_rng([self._seed, epoch, start]).permutation(len(pool))
        self._pool, self._pool_start = [pool[index] for index in shuffle], start
