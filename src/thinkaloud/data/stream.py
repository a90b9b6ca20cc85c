"""A dataset as an endless shuffled sequence, in bounded memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from thinkaloud.core.episode import Episode, Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.data.dataset import Dataset

POOL_BYTES = 384 << 20
_EPISODE_OVERHEAD = 2000  # bytes of Python objects


class EpisodeStream:
    """`stream[position]` depends only on the seed, so a resumed run sees the same episodes.

    Each epoch deals the shards at random into pools that fit in memory, and shuffles each pool.
    Failed episodes are left out, unless all failed, and so are the `held_out` last ones.
    """

    def __init__(self, dataset: Dataset, seed: int, held_out: int = 0) -> None:
        self.dataset = dataset
        self._seed = seed
        self._skips_failures = dataset.failed < len(dataset)
        self._counts = np.array(
            [shard.episodes - self._skips_failures * shard.failed for shard in dataset.shards]
        )
        self._held_out = np.zeros_like(self._counts)
        for index in reversed(range(len(self._counts))):
            self._held_out[index] = min(held_out - self._held_out.sum(), self._counts[index])
        self._counts -= self._held_out
        if not len(self):
            raise UserError(f"{dataset.path} has too few episodes to train on.")
        size = sum(s.array_bytes + _EPISODE_OVERHEAD * s.episodes for s in dataset.shards)
        self._pool_count = min(-(-size // POOL_BYTES), len(dataset.shards))
        self._loaded: dict[int, list[Episode]] = {}
        self._pool: list[Episode] = []
        self._pool_start = 0

    def __len__(self) -> int:
        """The episodes in one epoch."""
        return int(self._counts.sum())

    def __iter__(self) -> Iterator[Episode]:
        """One pass in stored order."""
        for index, count in enumerate(self._counts):
            yield from self._usable(index)[:count]

    def __getitem__(self, position: int) -> Episode:
        if not 0 <= position - self._pool_start < len(self._pool):
            self._load_pool(position)
        return self._pool[position - self._pool_start]

    def held_out(self) -> list[Episode]:
        return [
            episode
            for index in np.flatnonzero(self._held_out).tolist()
            for episode in self._usable(index)[self._counts[index] :]
        ]

    def _usable(self, index: int) -> Sequence[Episode]:
        episodes = self._loaded.get(index) or self.dataset.read(self.dataset.shards[index])
        return [e for e in episodes if not (self._skips_failures and e.outcome == Outcome.FAILURE)]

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
        for index in members:
            if index not in self._loaded:
                self._loaded[index] = list(self._usable(index))
        pool = [e for index in members for e in self._loaded[index][: self._counts[index]]]
        shuffle = np.random.default_rng([self._seed, epoch, start]).permutation(len(pool))
        self._pool, self._pool_start = [pool[index] for index in shuffle], start
