"""Words, in any language, as integers and back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from thinkaloud.core.text import split_words

PAD, END, UNKNOWN = 0, 1, 2
_RESERVED = 3
MOST_WORDS = 50_000


def commonest_words(texts: Iterable[str]) -> list[str]:
    counts = Counter(word for text in texts for word in split_words(text))
    return sorted(counts, key=lambda word: (-counts[word], word))


def round_up(count: int, step: int) -> int:
    """Matrix kernels are compiled for each shape, so batches are padded to a few sizes."""
    return -(-count // step) * step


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

    def sayable(self, texts: Iterable[str]) -> list[str]:
        """The texts without their unknown words, which a decoder can't write."""
        encoded = ((text, self.encode(text)) for text in texts)
        return [
            self.decode(n for n in numbers if n != UNKNOWN) if UNKNOWN in numbers else text
            for text, numbers in encoded
        ]

    def matrix(self, texts: Sequence[str], rows: int = 0) -> np.ndarray:
        """A row of word numbers for each text, and empty rows up to `rows`."""
        encoded = [self.encode(text) for text in texts]
        longest = round_up(max(map(len, encoded), default=1), 2)
        matrix = np.full((max(rows, len(texts)), longest), PAD, np.int64)
        matrix[:, 0] = END
        for row, numbers in zip(matrix, encoded, strict=False):
            row[: len(numbers)] = numbers
        return matrix
