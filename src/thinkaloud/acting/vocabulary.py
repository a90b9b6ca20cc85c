"""Words, in any language, as integers and back."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from thinkaloud.acting.padding import round_up
from thinkaloud.core.text import split_words

PAD, END, UNKNOWN = 0, 1, 2
_RESERVED = 3
MOST_WORDS = 50_000
BUCKETS = 4096
_FEW_EPISODES = 10


def fewest_episodes(count: int) -> int:
    """In how many of `count` episodes a word must stand to be stored.

    A word of one episode may be a secret, and teaches next to nothing, unless there is little else.
    """
    return 1 if count < _FEW_EPISODES else 2


def commonest_words(texts: Iterable[str]) -> list[str]:
    counts = Counter(word for text in texts for word in split_words(text))
    return sorted(counts, key=lambda word: (-counts[word], word))


def text_buckets(text: str) -> list[int]:
    """Its words and pairs of words, hashed."""
    words = ["", *re.findall(r"\w+|\S", text.casefold())]
    terms = [*words, *map(" ".join, pairwise(words))]
    return [zlib.crc32(term.encode()) % BUCKETS for term in terms]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = ["", "", " ?", *words]
        self._exact = {word: number for number, word in enumerate(words, _RESERVED)}
        self._loose = {word.strip().casefold(): n for word, n in reversed(self._exact.items())}
        self.encode = lru_cache(maxsize=1 << 16)(self._encode)

    def __len__(self) -> int:
        return len(self._words)

    def _encode(self, text: str) -> tuple[int, ...]:
        """Word numbers, and then END. Case and spacing are forgiven in words that aren't known."""
        numbers = (
            self._exact.get(word) or self._loose.get(word.strip().casefold(), UNKNOWN)
            for word in split_words(text)
        )
        return (*numbers, END)

    def decode(self, numbers: Iterable[int]) -> str:
        return "".join(self._words[number] for number in numbers).strip()

    def collate(self, texts: Iterable[str], to_write: bool = False) -> np.ndarray:
        """A row of word numbers for each text. Unknown words can be read, but not written."""
        encoded = [self.encode(text) for text in texts]
        if to_write:
            encoded = [tuple(filter(UNKNOWN.__ne__, numbers)) for numbers in encoded]
        words = np.full((len(encoded), round_up(max(map(len, encoded)), 2)), PAD, np.int64)
        for row, numbers in zip(words, encoded, strict=True):
            row[: len(numbers)] = numbers
        return words
