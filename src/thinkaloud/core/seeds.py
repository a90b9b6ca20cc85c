"""Disjoint environment seeds for training, validation and testing."""

from enum import IntEnum

from thinkaloud.core.errors import UserError

EPISODES_PER_SEED = 10**8
SEEDS_PER_SPLIT = 10**7


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    PRACTICE = 3  # an agent's own rollouts, which it trains on


def episode_seeds(split: Split, seed: int, count: int) -> range:
    """`count` environment seeds that no other split and no other `seed` shares."""
    if not 0 <= seed < SEEDS_PER_SPLIT:
        raise UserError(f"The seed must be from 0 to {SEEDS_PER_SPLIT - 1:,}, not {seed}.")
    if count > EPISODES_PER_SEED:
        raise UserError(f"The limit is {EPISODES_PER_SEED:,} episodes, not {count:,}.")
    first = (split * SEEDS_PER_SPLIT + seed) * EPISODES_PER_SEED
    return range(first, first + count)


def split_of(episode_seed: int) -> Split:
    return Split(episode_seed // (SEEDS_PER_SPLIT * EPISODES_PER_SEED) % len(Split))
