"""Noticing observations that are unlike the training data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.text import fold, folded_words
from thinkaloud.guards import number_limits
from thinkaloud.guards.number_limits import History, NumberLimits, rounded, top, usual_range

MOST_EPISODES, MOST_BYTES = 1000, 1 << 27  # of the sample
WINDOWS, WINDOW = 8, 64  # a longer episode is sampled in this many runs of this many steps
LONGEST_VECTOR = 512  # a field of more numbers is judged as a frame
PIXELS = 2048  # about how many of a frame's values are read
MARGINS = [[1 / 4], [4]]  # how much dimmer or flatter, and brighter or starker, a frame may be


class Familiarity:
    """Names an observation's fields that are unlike those it was fitted on. Text needs `words`."""

    def __init__(self, spaces: Spaces, limits: dict[str, Any], words: Sequence[str] = ()) -> None:
        self._fields, self._limits, self._known = spaces.observation, limits, set(map(fold, words))
        self._vectors = [field for field in self._fields if _is_vector(field)]
        self._owners = np.array([f.name for f in self._vectors for _ in f.element_names], object)
        self._numbers = limits["numbers"] and NumberLimits(*map(np.array, limits["numbers"]))
        self._symbols = {name: frozenset(seen) for name, seen in limits["symbols"].items()}

    @classmethod
    def fit(cls, spaces: Spaces, episodes: Iterable[Episode], words: Sequence[str] = ()) -> Self:
        """Only the first episodes are read, so give them in a random order."""
        numbers, frames, symbols, texts = _sample(spaces, episodes)
        limits = {
            "numbers": numbers and [each.tolist() for each in number_limits.fit_limits(numbers)],
            "frames": {n: rounded(usual_range(m) * MARGINS).tolist() for n, m in frames.items()},
            "symbols": {n: sorted(set().union(*s)) for n, s in symbols.items() if _is_whole(s)},
            "words": {n: _unknown_limit(each, words) for n, each in texts.items() if words},
        }
        return cls(spaces, limits, words)

    def to_json(self) -> dict[str, Any]:
        return self._limits

    @classmethod
    def from_json(cls, spaces: Spaces, stored: dict[str, Any], words: Sequence[str] = ()) -> Self:
        return cls(spaces, stored, words)

    def start(self) -> History:
        return History()

    def unfamiliar(self, state: History, columns: Columns, row: int) -> tuple[str, ...]:
        """The unfamiliar fields of one row of `spaces.encode`. Call it once at each step."""
        names: set[str] = set()
        if self._numbers:
            parts = [columns[field.name][row] for field in self._vectors]
            numbers = np.concatenate(parts, axis=None, dtype=float)
            names.update(self._owners[self._numbers.faults(state, numbers)])
        for name, (low, high) in self._limits["frames"].items():
            brightness, contrast = _frame_measures(columns[name], slice(row, row + 1))[0]
            if not (low[0] <= brightness <= high[0] and low[1] <= contrast <= high[1]):
                names.add(name)
        for name, limit in self._limits["words"].items():
            if _unknown_share(folded_words(columns[name][row]), self._known) > limit:
                names.add(name)
        for field in self._fields:
            seen = self._symbols.get(field.name)
            if seen and not seen.issuperset(_symbols(field, columns[field.name][row]).tolist()):
                names.add(field.name)
        return tuple(field.name for field in self._fields if field.name in names)


def _sample(spaces: Spaces, episodes: Iterable[Episode]) -> tuple[list, dict, dict, dict]:
    """An entry for each episode: of its numbers, and of each field's frames, symbols and texts."""
    numbers, frames, symbols, texts = [], defaultdict(list), defaultdict(list), defaultdict(list)
    size = 0
    for count, episode in enumerate(episodes, 1):
        if not (length := len(next(iter(episode.observations.values())))):
            continue
        starts = np.linspace(0, max(length - WINDOW, 0), WINDOWS, dtype=int)
        rows, vectors = np.unique(starts[:, None] + np.arange(min(WINDOW, length))), []
        for field in spaces.observation:
            whole = episode.observations[field.name]
            size += whole.nbytes
            if field.sizes:
                symbols[field.name].append(set(np.unique(_symbols(field, whole[rows])).tolist()))
            if field.kind is Kind.TEXT:
                texts[field.name].append(set(map(folded_words, whole[rows].tolist())))
                size += 100 * sum(map(len, texts[field.name][-1]))  # as words
            elif _is_vector(field):
                vectors.append(whole[np.c_[rows, rows - 1]].reshape(len(rows), 2, -1))
                size += 32 * vectors[-1].size  # fitting makes several copies
            elif field.kind is not Kind.CATEGORY:
                frames[field.name].append(_frame_measures(whole, rows))
        if vectors:
            numbers.append(np.concatenate(vectors, axis=2, dtype=float))
            numbers[-1][0, 1] = np.nan  # no row comes before the first
        if count >= (number_limits.FEWEST_EPISODES if size > MOST_BYTES else MOST_EPISODES):
            break
    return numbers, frames, symbols, texts


def _is_vector(field: Field) -> bool:
    return field.kind is Kind.NUMBER and int(np.prod(field.shape)) <= LONGEST_VECTOR


def _frame_measures(frames: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """The brightness and contrast of the frames in `rows`."""
    flat = frames.reshape(len(frames), -1)
    stride = flat.shape[1] // PIXELS // 6 * 6 + 1  # it meets every one of up to four channels
    values = flat[rows, ::stride].astype(float)
    deviations = values - values.sum(1, keepdims=True) / values.shape[1]
    return np.abs((values, deviations)).sum(2).T / values.shape[1]


def _symbols(field: Field, rows: np.ndarray) -> np.ndarray:
    """One integer for each pair of an element, or a grid's channel, and its symbol."""
    count = len(field.sizes)
    return (rows.reshape(-1, count).astype(int) * count + np.arange(count)).ravel()


def _is_whole(episodes: Sequence[Iterable[Any]]) -> bool:
    """Whether no item is likely to be missing from these sets: hardly any has a scarce one."""
    counts = Counter(item for items in episodes for item in items)
    enough = max(2, min(len(episodes), 100 / len(episodes)))
    return not top([any(counts[item] < enough for item in items) for items in episodes])


def _unknown_share(words: Sequence[str], known: set[str]) -> float:
    return len(set(words) - known) / max(len(set(words)), 1)


def _unknown_limit(episodes: list[set[tuple[str, ...]]], words: Sequence[str]) -> float:
    """Each episode is judged as if it were held out, so a word that only it has is unknown."""
    found = [set().union(*texts) for texts in episodes]
    counts = Counter(word for each in found for word in each)
    known = {word for word in map(fold, words) if counts[word] > 1}
    share = top([max(_unknown_share(text, known) for text in texts) for texts in episodes])
    return max(round(2 * float(share), 2), 0 if _is_whole(found) else 0.5)
