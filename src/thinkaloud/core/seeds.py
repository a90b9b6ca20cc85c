"""Disjoint environment seeds for training, validation and testing."""

from enum import IntEnum

from thinkaloud.core.errors import UserError

EPISODES_PER_SEED = 10**8
SEEDS_PER_SPLIT = 10**7  # in a row; then the four splits come round again

# Consecutive Fibonacci numbers: no other ratio keeps the multiples of a step so far apart.
_STRIPE, _LAST_STRIPE = 24_157_817, 14_930_352
_RING = 42 * _STRIPE + _LAST_STRIPE


class Split(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    PRACTICE = 3  # an agent's own rollouts, which it trains on


def episode_seeds(split: Split, seed: int, count: int) -> range:
    """`count` episodes' seeds that no other split and no other `seed` shares."""
    if not 0 <= seed < 2**32:
        raise UserError(f"The seed must be from 0 to {2**32 - 1:,}, not {seed}.")
    if count > EPISODES_PER_SEED:
        raise UserError(f"The limit is {EPISODES_PER_SEED:,} episodes, not {count:,}.")
    lap, place = divmod(seed, SEEDS_PER_SPLIT)
    first = ((lap * len(Split) + split) * SEEDS_PER_SPLIT + place) * EPISODES_PER_SEED
    return range(first, first + count)


def split_of(episode_seed: int) -> Split:
    return Split(episode_seed // (SEEDS_PER_SPLIT * EPISODES_PER_SEED) % len(Split))


def in_32_bits(episode_seed: int) -> int:
    """The seed's counterpart below 2^32, which is all that `np.random.RandomState` takes.

    Each split owns a stripe of every hundred million, so splits never meet. Training's comes
    first, which leaves the training seeds that fit in 32 bits as they are. A split's stripes join
    into a ring, round which each `seed` starts one stripe after the last. Two that differ by d
    share none of their first min(24 million, 390 million / d) episodes.
    """
    block, episode = divmod(episode_seed, EPISODES_PER_SEED)
    lap, place = divmod(block, len(Split) * SEEDS_PER_SPLIT)
    seed = lap * SEEDS_PER_SPLIT + place % SEEDS_PER_SPLIT
    stripe, offset = divmod((seed * _STRIPE + episode) % _RING, _STRIPE)
    return stripe * EPISODES_PER_SEED + split_of(episode_seed) * _STRIPE + offset
