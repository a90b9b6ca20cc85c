"""Texts as arrays of tokens that can be matched and copied, whether their words are known or not.

A token is compared by hashes, so an unseen word still equals itself. The network sees only the
numbers of the words around it, and of an unknown word only its shape.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from thinkaloud.acting.hashing import mix
from thinkaloud.acting.vocabulary import END, MOST_WORDS, UNKNOWN
from thinkaloud.core.text import fold, split_tokens

SHAPES = range(UNKNOWN, UNKNOWN + 6)  # the numbers of unknown words
_RESERVED = SHAPES.stop
_STEM = 5  # letters that "candle" and "candles", or "alarm" and "alarmclock", share
_USUAL, _COMMON = 0.5, 0.05  # shares of the episodes
_CACHED_TOKENS = 200_000

BEFORE = 3  # words before a token that are matched
CONTEXT = BEFORE + 6  # also itself, the tokens beside it, two words after it, and its line's first


class Tier(IntEnum):
    """In how many episodes a word stands."""

    FILLER = 0  # most, and it is hardly ever written; or it is punctuation
    USUAL = 1
    COMMON = 2
    RARE = 3


TOKEN = np.dtype(
    [
        ("spelling", np.int64),  # a hash, as are all of this size
        ("folded", np.int64),
        ("stem", np.int64),
        ("previous", np.int64),  # the folded token before it
        ("before", np.int64, BEFORE),  # the folded words before it, nearest first
        ("forward", np.int64),  # it and the next word
        ("backward", np.int64),  # the word before and it
        ("prefix", np.int64),  # all the tokens before it
        ("opener", np.int64),  # the first word of its sentence
        ("identity", np.int64),  # all that can tell it from another token
        ("context", np.int32, CONTEXT),
        ("word", np.int32),
        ("output", np.int32),  # its number, if it can be written in exactly this spelling; or 0
        ("tier", np.uint8),
        ("is_word", np.bool_),  # as against a mark
        ("spaced", np.bool_),
        ("closing", np.bool_),  # it is in the text's last line, or a single line's last sentence
    ],
    align=True,
)
_LINE_BREAK, _FULL_STOP = 2, 3  # kinds of token, after 0 for other marks and 1 for words


class Tokenised(NamedTuple):
    tokens: np.ndarray  # the last is END
    spellings: list[str]


def tokens_of(texts: Iterable[str]) -> set[str]:
    return {token for text in set(texts) for _, token in split_tokens(text)}


class LexiconCounts:
    """In how many episodes each word stands, is written, and is written without being seen."""

    def __init__(self) -> None:
        self.episodes = 0
        self.standing: Counter[str] = Counter()
        self.written: Counter[str] = Counter()
        self.invented: Counter[str] = Counter()

    def add(self, observed: set[str], written: set[str]) -> None:
        self.episodes += 1
        self.standing.update(observed | written)
        self.written.update(written)
        self.invented.update(written - observed)

    def config(self, fewest: int, fewest_written: int) -> dict[str, Any]:
        """A `Lexicon` of the words that stand, or are written, in so many episodes.

        A rare word that could always be copied is left to be copied, and a rare code is unknown.
        """
        standing = self.standing
        ranked = sorted(standing, key=lambda word: (-standing[word], word))
        usual, common = (
            {word for word in ranked if standing[word] >= max(share * self.episodes, fewest)}
            for share in (_USUAL, _COMMON)
        )
        written = {word for word, n in self.invented.items() if n >= fewest_written}
        written |= common & self.written.keys()
        read = {word for word in ranked if standing[word] >= fewest and _shape(word) < 4} | common
        kept = [word for word in ranked if word in written or word in read][:MOST_WORDS]
        return {
            "written": [word for word in kept if word in written],
            "read": [word for word in kept if word not in written],
            "fillers": sorted(word for word in usual if self.written[word] < standing[word] / 100),
            "usual": sorted(usual),
            "common": sorted(common - usual),
        }


class Lexicon:
    """Words that can be written have the lowest numbers, below `writable`."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.words = [""] * _RESERVED + [*config["written"], *config["read"]]
        self.writable = _RESERVED + len(config["written"])
        self._exact = {word: number for number, word in enumerate(self.words) if word}
        self._loose = {word.casefold(): n for word, n in reversed(self._exact.items())}
        tiers = {"common": Tier.COMMON, "usual": Tier.USUAL, "fillers": Tier.FILLER}
        self._tiers = {word: tier for name, tier in tiers.items() for word in config[name]}
        self.describe = lru_cache(maxsize=1 << 16)(self._describe)
        self._cache: dict[str, Tokenised] = {}
        self._cached_tokens = 0

    def __len__(self) -> int:
        return len(self.words)

    def tier(self, word: str) -> Tier:
        return self._tiers.get(word, Tier.RARE)

    def number(self, token: str) -> int:
        """Case is forgiven in a word that isn't known. The empty token is END."""
        known = self._exact.get(token) or self._loose.get(token.casefold())
        return known or (UNKNOWN + _shape(token) if token else END)

    def _describe(self, token: str) -> tuple[int, ...]:
        """Its three hashes, two numbers, tier and kind."""
        word, folded = self.number(token), fold(token) or token
        kind = int(token[:1].isalnum() or (len(token) > 1 and token[0] not in "\n\\"))
        kind = _LINE_BREAK if token[:1] == "\n" else _FULL_STOP if token in (*".!?。",) else kind
        tier = self.tier(token) if kind == 1 or word in SHAPES else Tier.FILLER
        stem = folded[:_STEM] if folded.isalpha() else folded
        output = word * (word < self.writable and self.words[word] == token)
        return hash((token,)), hash((folded,)), hash((stem, 0)), word, output, tier, kind

    def tokenise(self, text: str) -> Tokenised:
        if (found := self._cache.get(text)) is None:
            if self._cached_tokens > _CACHED_TOKENS:
                self._cache, self._cached_tokens = {}, 0
            pairs = [*split_tokens(text), ("", "")]
            spellings = [token for _, token in pairs]
            tokens = self.link(spellings, [bool(space) for space, _ in pairs])
            found = self._cache[text] = Tokenised(tokens, spellings)
            self._cached_tokens += len(pairs)
        return found

    def link(self, spellings: Sequence[str], spaced: Any = False) -> np.ndarray:
        tokens = np.zeros(len(spellings), TOKEN)
        described = np.array(list(map(self.describe, spellings)))
        _link(described, np.full(len(tokens), spaced, bool), tokens)
        return tokens


def _shape(token: str) -> int:
    """A mark; lower case, capitalised or capitals; a number; a code."""
    if not any(map(str.isalnum, token)):
        return 0
    if any(map(str.isdigit, token)):
        return 4 if token.isdigit() else 5
    return 3 if token.isupper() else 2 if token[0].isupper() else 1


@njit(cache=True)
def _link(described: np.ndarray, spaced: np.ndarray, tokens: np.ndarray) -> None:
    """Fill in each token from the rows of `describe`, and from its neighbours."""
    count, kinds = len(tokens), described[:, 6]
    words = [at for at in range(count) if kinds[at] == 1]
    passed = sentence = line = opening = prefix = 0  # `passed` and `opening` count words
    for at in range(count):
        token = tokens[at]
        token.spelling, token.folded, token.stem = described[at, :3]
        token.word, token.output, token.tier = described[at, 3:6]
        token.is_word, token.spaced, token.prefix = kinds[at] == 1, spaced[at], prefix
        if at and kinds[at - 1] == _LINE_BREAK:
            line, opening = at, passed
        elif at and kinds[at - 1] == _FULL_STOP and spaced[at]:
            sentence, opening = at, passed
        is_inside = 0 < at < count - 1 and not (spaced[at] or spaced[at + 1])
        if is_inside and kinds[at - 1] == 1 and kinds[at + 1] == 1 and not token.is_word:
            token.tier = Tier.RARE.value  # it joins the parts of a date or an address

        context, after = token.context, passed + token.is_word
        context[0] = token.word
        if at:
            token.previous, context[1] = described[at - 1, 1], described[at - 1, 3]
        if at + 1 < count:
            context[2] = described[at + 1, 3]
        if opening < len(words):
            token.opener, context[3] = described[words[opening], 1], described[words[opening], 3]
        for step in range(min(2, len(words) - after)):
            context[4 + step] = described[words[after + step], 3]
        for step in range(min(BEFORE, passed)):
            near = words[passed - 1 - step]
            token.before[step], context[6 + step] = described[near, 1], described[near, 3]
        following = described[words[after], 1] if after < len(words) else 0
        token.forward = mix(token.folded, following)
        token.backward = mix(token.before[0], token.folded)
        identity = mix(mix(token.spelling, token.forward), token.previous)
        for each in token.before:
            identity = mix(identity, each)
        for each in context:
            identity = mix(identity, each)
        token.identity = identity
        prefix, passed = mix(prefix, token.folded), after
    for at in range(line or sentence, count):
        tokens[at].closing = True
