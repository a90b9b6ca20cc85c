"""Noticing observations that are unlike the training data."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.text import split_words
from thinkaloud.guards.number_limits import (
    FEWEST_EPISODES,
    History,
    NumberLimits,
    fit_limits,
    rounded,
    top,
    usual_range,
)

MOST_EPISODES, MOST_BYTES = 1000, 1 << 27  # of the sample
WINDOWS, WINDOW = 8, 64  # a longer episode is sampled in this many runs of this many steps
LONGEST_VECTOR = 512  # a field of more numbers is judged as a frame
PIXELS = 2048  # about how many of a frame's values are read
FRAME_MARGIN = 4.0  # how many times dimmer, brighter, flatter or starker a frame may be


class Familiarity:
    """Names the fields of an observation that are unlike those it was fitted on.

    `words` is the agent's vocabulary. Without it, text isn't judged.
    """

    def __init__(self, spaces: Spaces, limits: dict[str, Any], words: Sequence[str]) -> None:
        self._fields, self._limits = spaces.observation, limits
        self._vectors = [field for field in self._fields if _is_vector(field)]
        self._owners = np.array([f.name for f in self._vectors for _ in f.element_names], object)
        self._numbers = limits["numbers"] and NumberLimits(*map(np.array, limits["numbers"]))
        self._symbols = {name: frozenset(seen) for name, seen in limits["symbols"].items()}
        self._known = _plain(words)

    @classmethod
    def fit(
        cls, spaces: Spaces, episodes: Iterable[Episode], words: Sequence[str] = ()
    ) -> Familiarity:
        """Only the first episodes are read, so give them in a random order."""
        sample = _sample(spaces, episodes)
        limits: dict[str, Any] = {"numbers": None, "frames": {}, "symbols": {}, "words": {}}
        if sample.numbers:
            fitted = fit_limits(sample.numbers, np.concatenate(sample.follows))
            limits["numbers"] = [array.tolist() for array in fitted]
        for name, measures in sample.frames.items():
            low, high = usual_range(measures)
            limits["frames"][name] = rounded([low / FRAME_MARGIN, high * FRAME_MARGIN]).tolist()
        for name, found in sample.symbols.items():
            counts = Counter(symbol for symbols in found for symbol in symbols)
            # Where episodes often hold a symbol that no other does, a new one is ordinary.
            if not top([any(counts[symbol] == 1 for symbol in symbols) for symbols in found]):
                limits["symbols"][name] = sorted(counts)
        if words:
            limits["words"] = {n: _unknown_limit(each, words) for n, each in sample.texts.items()}
        return cls(spaces, limits, words)

    def to_json(self) -> dict[str, Any]:
        return self._limits

    @classmethod
    def from_json(
        cls, spaces: Spaces, stored: dict[str, Any], words: Sequence[str] = ()
    ) -> Familiarity:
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
            if _unknown_share(_words(columns[name][row]), self._known) > limit:
                names.add(name)
        for field in self._fields:
            seen = self._symbols.get(field.name)
            if seen and not seen.issuperset(_symbols(field, columns[field.name][row]).tolist()):
                names.add(field.name)
        return tuple(field.name for field in self._fields if field.name in names)


@dataclass
class _Sample:
    """Each list has an entry for each episode."""

    numbers: list[np.ndarray]
    follows: list[np.ndarray]
    frames: dict[str, list[np.ndarray]]
    symbols: dict[str, list[list[int]]]
    texts: dict[str, list[set[frozenset[str]]]]


def _sample(spaces: Spaces, episodes: Iterable[Episode]) -> _Sample:
    sample, size = _Sample([], [], defaultdict(list), defaultdict(list), defaultdict(list)), 0
    for episode in episodes:
        if not (length := len(next(iter(episode.observations.values())))):
            continue
        starts = np.linspace(0, max(length - WINDOW, 0), WINDOWS, dtype=int)
        rows = np.unique(starts[:, None] + np.arange(min(WINDOW, length)))
        sample.follows.append(np.diff(rows, prepend=-2) == 1)
        vectors = []
        for field in spaces.observation:
            whole = episode.observations[field.name]
            size += whole.nbytes
            if field.sizes:
                sample.symbols[field.name].append(np.unique(_symbols(field, whole[rows])).tolist())
            if field.kind is Kind.TEXT:
                texts = set(whole[rows].tolist())
                sample.texts[field.name].append(set(map(_words, texts)))
                size += 30 * sum(map(len, texts))  # as sets of words
            elif _is_vector(field):
                vectors.append(whole[rows].reshape(len(rows), -1).astype(float))
                size += 8 * vectors[-1].nbytes  # fitting makes several copies
            elif field.kind is not Kind.CATEGORY:
                sample.frames[field.name].append(_frame_measures(whole, rows))
        if vectors:
            sample.numbers.append(np.hstack(vectors))
        if len(sample.follows) >= (FEWEST_EPISODES if size > MOST_BYTES else MOST_EPISODES):
            break
    return sample


def _is_vector(field: Field) -> bool:
    return field.kind is Kind.NUMBER and math.prod(field.shape) <= LONGEST_VECTOR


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


def _plain(words: Iterable[str]) -> frozenset[str]:
    return frozenset(word.strip().casefold() for word in words)


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return _plain(split_words(text))


def _unknown_share(words: frozenset[str], known: frozenset[str]) -> float:
    return len(words - known) / max(len(words), 1)


def _unknown_limit(episodes: list[set[frozenset[str]]], words: Sequence[str]) -> float:
    """Each episode is judged as if it were held out, so a word that only it has is unknown."""
    counts = Counter(word for texts in episodes for word in frozenset().union(*texts))
    known = frozenset(word for word in _plain(words) if counts[word] > 1)
    share = top([max(_unknown_share(text, known) for text in texts) for texts in episodes])
    return round(2 * float(share), 2)
