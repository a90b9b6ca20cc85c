"""Choosing episodes to validate on, at random, without taking any class away from training."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind, Spaces

# The choice is made within a sample, so that a huge dataset takes no longer.
_SAMPLED_SHARDS = 16
_SAMPLED_EPISODES = 5000
_MOST_THOUGHT_CLASSES = 100
_FEW_LABELLED = 20  # episodes, among more unlabelled ones, are too few to spare any
_FEWEST_LEFT = 2  # episodes of a class; a word in only one would stay out of the vocabulary


class _Candidate(NamedTuple):
    shard: int
    row: int
    classes: set[tuple[str, Hashable]]  # (column, value)
    labelled: bool


def choose_held_out(
    read: Callable[[int], Sequence[Episode]],
    sizes: np.ndarray,
    spaces: Spaces,
    most: int,
    seed: int,
) -> dict[int, set[int]]:
    """A tenth of the episodes, up to `most`, as rows by shard. `read(n)` gives `sizes[n]`."""
    wanted = min(most, int(sizes.sum()) // 10)
    candidates = _sample(read, sizes, spaces, 10 * wanted, seed) if wanted else []
    counts = Counter(each for candidate in candidates for each in candidate.classes)
    if sum(each.labelled for each in candidates) <= min(_FEW_LABELLED, len(candidates) / 2):
        candidates = [each for each in candidates if not each.labelled]
    # If nearly every episode has a thought of its own, and there are many, they are free text.
    many_thoughts = sum(column == "thoughts" for column, _ in counts) > _MOST_THOUGHT_CLASSES
    held_out: dict[int, set[int]] = defaultdict(set)
    for ignored in (None, "thoughts") if many_thoughts else (None,):
        for shard, row, classes, _ in candidates:
            spare = all(counts[each] > _FEWEST_LEFT or each[0] == ignored for each in classes)
            if wanted and spare and row not in held_out[shard]:
                held_out[shard].add(row)
                counts.subtract(classes)
                wanted -= 1
    return {shard: rows for shard, rows in sorted(held_out.items()) if rows}


def _sample(
    read: Callable[[int], Sequence[Episode]],
    sizes: np.ndarray,
    spaces: Spaces,
    fewest: int,
    seed: int,
) -> list[_Candidate]:
    random = np.random.default_rng(seed)
    shards = random.permutation(np.flatnonzero(sizes))
    enough = int(np.searchsorted(sizes[shards].cumsum(), fewest)) + 1
    shards = shards[: max(enough, _SAMPLED_SHARDS)]
    share = max(fewest, _SAMPLED_EPISODES) / sizes[shards].sum()
    sample = []
    for shard in shards.tolist():
        episodes = read(shard)
        rows = np.flatnonzero(random.random(len(episodes)) < share).tolist()
        for row in rows:
            labelled = bool(episodes[row].labelled.any())
            sample.append(_Candidate(shard, row, _classes(episodes[row], spaces), labelled))
    return [sample[index] for index in random.permutation(len(sample))]


def _classes(episode: Episode, spaces: Spaces) -> set[tuple[str, Hashable]]:
    """The thoughts, stacks, and categories of action and observation, that an episode teaches."""
    columns = {"thoughts": episode.thoughts, "stacks": episode.stacks}
    arrays = {**episode.observations, spaces.action.name: episode.actions}
    for field in (*spaces.observation, spaces.action):
        if field.kind is Kind.CATEGORY:
            elements = arrays[field.name].reshape(-1, len(field.element_names)).T
            columns |= zip(field.element_names, elements, strict=True)
    taught = ~episode.mistaken
    return {
        (name, value)
        for name, values in columns.items()
        if values is not None
        for value in set(values[: len(episode)][taught].tolist())
    }
