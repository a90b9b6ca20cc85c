"""How each source would go on from what has been written so far."""

from typing import Any

import numpy as np
from numba import njit

from thinkaloud.acting.hashing import find_row, mix, new_table
from thinkaloud.acting.lexicon import BEFORE
from thinkaloud.acting.source_features import count_tokens
from thinkaloud.acting.transcript import COMMAND
from thinkaloud.acting.vocabulary import PAD

MATCH_SIZES = 2, BEFORE + 1, 4, 2
"""The parts of a match's code. Given what has been written so far, for a token that may come next:

1. whether the last token written is the one before it;
2. how many of the last words written are those before it;
3. how lately a command began in this way and went on with it: never, long ago, lately, or last;
4. whether it has been written already.
"""
HINTS = 1 + 2 * (BEFORE + 2)  # of the token just written: how well it matched, and its spacing


@njit(cache=True)
def _words_matched(one: Any, other: Any) -> int:
    count = 0
    while count < BEFORE and one.before[count] == other.before[count]:
        count += 1
    return count


@njit(cache=True)
def match_sources(
    tokens: np.ndarray,
    places: np.ndarray,
    entries: np.ndarray,
    frames: np.ndarray,
    written: np.ndarray,
    start: int,
    codes: np.ndarray,
    hints: np.ndarray,
    equal: np.ndarray,
) -> None:
    for frame in range(len(frames)):
        own, now = entries[frames[frame, 0] : frames[frame, 1]], frames[frame, 2]
        given = new_table(count_tokens(own, True))  # each start of a command
        for entry in range(len(own)):
            for place in range(own[entry, 2], own[entry, 3] if own[entry, 0] == COMMAND else 0):
                key, age = mix(tokens[place].prefix, tokens[place].folded), now - own[entry, 1]
                row = find_row(given, key)
                given[row, 0], given[row, 1] = key, 3 if age == 0 else 2 if age < 6 else 1
        count = 0
        while count < places.shape[1] and places[frame, count] >= 0:
            count += 1
        used = np.zeros(count, np.int64)
        for position in range(written.shape[1]):
            here, hint = written[frame, position], 0
            if here.word == PAD:
                break
            if position >= start:
                is_given = not position or given[find_row(given, here.prefix), 0] != 0
                for at in range(count):
                    source = tokens[places[frame, at]]
                    lately = (
                        given[find_row(given, mix(here.prefix, source.folded)), 1]
                        if is_given
                        else 0
                    )
                    code = (source.previous == here.previous) * (BEFORE + 1)
                    code += _words_matched(source, here)
                    codes[frame, position - start, at] = (code * 4 + lately) * 2 + used[at]
                    equal[frame, position - start, at] = source.spelling == here.spelling
            for at in range(count):
                source = tokens[places[frame, at]]
                if source.folded == here.folded:
                    used[at] = 1
                    follows = source.previous == here.previous
                    quality = follows * (1 + _words_matched(source, here))
                    hint = max(hint, 1 + 2 * quality + source.spaced)
            if start <= position + 1 < written.shape[1]:
                hints[frame, position + 1 - start] = hint
