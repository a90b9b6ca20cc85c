"""What happens between the steps of a decoder that copies: matching, choosing and spelling."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.acting.lexicon import SHAPES, TOKEN, Lexicon
from thinkaloud.acting.sampling import Pick
from thinkaloud.acting.sources import SourceTokens
from thinkaloud.acting.vocabulary import END, PAD, UNKNOWN
from thinkaloud.core.text import SPACED_WORD

type Completion = Callable[[str], str | None]
"""What would make a text that starts like this well formed, or None if nothing could."""

_TRIED = 200  # tokens, for one that keeps a text well formed
_LONGEST_LIST = 64  # tokens
_NEGLIGIBLE = 1e-3


class Written(NamedTuple):
    """Texts to be scored, as arrays or tensors of [texts, tokens, ...]."""

    codes: Any  # these three are from `SourceTokens.match`
    hints: Any
    equal: Any
    outputs: Any
    inputs: Any
    spaced: Any


def collate_written(lexicon: Lexicon, behind: SourceTokens, tokens: np.ndarray) -> Written:
    own = tokens["output"].astype(np.int64), _as_input(lexicon, tokens["word"]), tokens["spaced"]
    return Written(*map(np.ascontiguousarray, (*behind.match(tokens), *own)))


def _as_input(lexicon: Lexicon, words: np.ndarray) -> np.ndarray:
    return np.where(words < lexicon.writable, words, UNKNOWN).astype(np.int64)


class _Draft:
    """A text under way. The space before its last token is settled a step late."""

    def __init__(self, completion: Completion | None) -> None:
        self.completion, self.text = completion, ""
        self.tokens: list[str] = []

    def joinings(self, token: str, last: str, spaced: bool = False) -> list[str]:
        """The well-formed ways to add a token after the last, best first."""
        gaps = [" ", ""] if spaced else ["", " "]
        if not last or "\n" in (last[0], token[0]):
            gaps = [""]
        elif SPACED_WORD.fullmatch(last) and SPACED_WORD.fullmatch(token):
            gaps = [" "]
        texts = [self.text + gap + token for gap in gaps]
        return [x for x in texts if self.completion is None or self.completion(x) is not None]

    def settle(self, spaced: bool) -> None:
        *_, last, token = "", *self.tokens
        self.text = self.joinings(token, last, spaced)[0]

    def allows(self, token: str) -> bool:
        assert self.completion is not None
        if not token:
            return self.completion(self.text) == ""
        return bool(self.joinings(token, "".join(self.tokens[-1:])))

    def is_looping(self) -> bool:
        """Whether it has just said one phrase three times, after which it would never stop.

        A phrase of a few different tokens may be a list, such as "0, 0, 0", so it gets longer.
        """
        tokens = self.tokens
        for period in range(1, len(tokens) // 3 + 1):
            if tokens[-1] == tokens[-1 - period]:
                phrase = tokens[-period:]
                times = 3 if len(set(phrase)) > 3 else max(3, ceil(_LONGEST_LIST / period))
                if tokens[-times * period :] == phrase * times:
                    return True
        return False

    def finished(self) -> str:
        return (self.text + ((self.completion and self.completion(self.text)) or "")).strip()


def sample_copying(
    step: Callable[..., Sequence[np.ndarray]],
    lexicon: Lexicon,
    behind: SourceTokens,
    pick: Pick,
    longest: int,
    completion: Completion | None = None,
) -> list[str]:
    """A text for each frame of the sources.

    `step` takes the rows of the texts that go on, and every text's last word, hints and codes. It
    keeps its own state, and gives those rows of `CopyDecoder.for_sampling`.
    """
    options = _options(lexicon, behind)
    drafts = [_Draft(completion) for _ in behind.places]
    written = np.zeros((len(drafts), longest + 1), TOKEN)
    previous = np.full((len(drafts), 1), END)
    going = np.arange(len(drafts))

    def spelling(row: int, option: int) -> str:
        at = option - lexicon.writable
        return lexicon.words[option] if at < 0 else behind.spellings[behind.places[row, at]]

    def allows(row: int, option: int) -> bool:
        return drafts[row].allows(spelling(row, option))

    for position in range(longest + 1):
        for row in going.tolist():
            written[row, : position + 1] = lexicon.link([*drafts[row].tokens, ""])
        codes, hints, _ = behind.match(written[:, : position + 1].copy(), position)
        probs, spaced = step(going, previous, hints, codes)
        for row, log_odds in zip(going.tolist(), spaced.tolist(), strict=True) if position else ():
            drafts[row].settle(log_odds > 0)
        if position == longest:
            break
        for row, own in zip(going.tolist(), probs, strict=True):
            own[:] = np.bincount(options[row], own, len(own))
        probs[:, [PAD, *SHAPES] + [END] * (not position)] = 0
        if completion:
            for row, own in zip(going.tolist(), probs, strict=True):
                _keep_well_formed(own, partial(allows, row))
        probs[[drafts[row].is_looping() for row in going]] = 0
        probs[~probs.any(1), END] = 1
        with np.errstate(divide="ignore"):
            picked = pick(np.log(probs), going)
        going, picked = going[picked != END], picked[picked != END]
        for row, option in zip(going.tolist(), picked.tolist(), strict=True):
            drafts[row].tokens.append(spelling(row, option))
            previous[row] = lexicon.number(drafts[row].tokens[-1])
        previous = _as_input(lexicon, previous)
        if not len(going):
            break
    return [draft.finished() for draft in drafts]


def _options(lexicon: Lexicon, behind: SourceTokens) -> np.ndarray:
    """[frames, words + sources]: for each, the first of them that has its spelling."""
    options = np.tile(np.arange(lexicon.writable + behind.places.shape[1]), (len(behind.places), 1))
    for own, places in zip(options[:, lexicon.writable :], behind.places, strict=True):
        places = places[places >= 0]
        _, firsts, which = np.unique(behind.tokens["spelling"][places], True, True)
        known = behind.tokens["output"][places[firsts]]
        own[: len(places)] = np.where(known, known, lexicon.writable + firsts)[which]
    return options


def _keep_well_formed(probs: np.ndarray, allows: Callable[[int], bool]) -> None:
    kept = np.zeros_like(probs)
    for option in np.argsort(-probs)[:_TRIED].tolist():
        if probs[option] <= _NEGLIGIBLE * kept.max():
            break
        kept[option] = probs[option] * allows(option)
    probs[:] = kept
