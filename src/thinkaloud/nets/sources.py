"""Which tokens of a transcript each frame may copy, and what is known of each.

The features name no word and no task. They say where else a token, or it and its neighbour, has
stood, and how lately. So "a word of the goal, in this observation" and "a place in the opening that
no command has named" mean the same in any room, and for words that training never showed.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from thinkaloud.nets.layers import round_up
from thinkaloud.nets.lexicon import BEFORE, TOKEN, Lexicon, Tier, mix
from thinkaloud.nets.source_products import BLOCK
from thinkaloud.nets.transcript import COMMAND, Transcript
from thinkaloud.nets.vocabulary import PAD

# Beside its thoughts and all of its observation, a frame has this many tokens at most:
_OPENING = 512  # from the end of the episode's first texts
_RECENT = 192  # from the latest texts and commands
_RARE = 192  # and rare ones from further back
_MOST_FIELDS = 3  # further ones count as the last of these
_AGES = 6  # a text is at least 1, 2, 4, ... steps old
_COMMAND_AGES = 3  # a pair stood in a command at least 1, 3 or 9 steps ago
_THOUGHT, _OTHER_THOUGHT = -2, -3  # sources, beside those of a transcript


class Group(IntEnum):
    """Sets of texts. Each field has its own last three."""

    THOUGHT = 0  # the clause that a level serves
    OTHER_THOUGHT = 1  # its own last clause, or for the acting level the intention
    LAST_COMMAND = 2
    COMMANDS = 3
    EARLIER = 4  # observed texts that have since changed
    PRESENT = 5
    FIRST = 6
    FIRST_CLOSING = 7  # where a request usually stands


MATCH_SIZES = 2, BEFORE + 1, 4, 2
"""The parts of a match's code. Given what has been written so far, for a token that may come next:

1. whether the last token written is the one before it;
2. how many of the last words written are those before it;
3. how lately a command began in this way and went on with it: never, long ago, lately, or last;
4. whether it has been written already.
"""
HINTS = 1 + 2 * (BEFORE + 2)  # of the token just written: how well it matched, and its spacing


def feature_count(fields: int) -> int:
    return round_up(5 * _groups(fields) + _AGES + 2 * _COMMAND_AGES + 3, BLOCK)


def _groups(fields: int) -> int:
    return Group.PRESENT + 3 * min(fields, _MOST_FIELDS)


class SourceTokens(NamedTuple):
    """The tokens behind `Sources`, for matching and spelling, which happen outside the network."""

    tokens: np.ndarray  # of all the distinct texts
    spellings: list[str]
    places: np.ndarray  # [frames, sources] in `tokens`, and -1 for padding
    entries: np.ndarray  # rows of source, step, and the start and stop of its tokens
    spans: np.ndarray  # [frames, 3]: the start and stop of each one's entries, and its step

    def match(self, written: np.ndarray, start: int = 0) -> tuple[np.ndarray, ...]:
        """For [frames, length] tokens, from `start`: the codes, hints and equal spellings."""
        shape = len(written), written.shape[1] - start, self.places.shape[1]
        outputs = np.zeros(shape, np.uint8), np.zeros(shape[:2], np.int64), np.zeros(shape, bool)
        _match(self.tokens, self.places, self.entries, self.spans, written, start, *outputs)
        return outputs


class Sources(NamedTuple):
    """The tokens that each frame may attend to and copy."""

    contexts: Tensor  # [distinct, CONTEXT] word numbers; the first is padding
    index: Tensor  # [frames, sources] in `contexts`
    features: Tensor  # [frames, sources, features], as bytes
    behind: SourceTokens | None = None

    def take(self, rows: Tensor) -> Sources:
        behind, count = self.behind, self.index.shape[1]
        if behind is not None:
            chosen = rows.cpu().numpy()
            count = _padded(behind.places[chosen])
            behind = behind._replace(
                places=behind.places[chosen, :count].copy(), spans=behind.spans[chosen]
            )
        index, features = (each[:, :count].index_select(0, rows) for each in self[1:3])
        return Sources(self.contexts, index, features, behind)


def _padded(places: np.ndarray) -> int:
    most = int((places >= 0).sum(1).max())
    return round_up(most, 32 if most <= 512 else 128)


def collate_sources(
    lexicon: Lexicon,
    transcripts: Sequence[Transcript] | np.ndarray,
    thoughts: Sequence[str] | np.ndarray,
    other_thoughts: Sequence[str] | np.ndarray,
    device: torch.device,
) -> Sources:
    """Each frame has a transcript, and two clauses, which may be ""."""
    numbers, rows, spans = dict[str, int](), list[int](), []
    for transcript, thought, other in zip(transcripts, thoughts, other_thoughts, strict=True):
        step, start = transcript.step, len(rows) // 3
        clauses = (_OTHER_THOUGHT, step, other), (_THOUGHT, step, thought)
        for source, at, text in (*transcript.entries, *clauses):
            rows += source, at, numbers.setdefault(text, len(numbers))
        spans.append((start, len(rows) // 3, step))
    texts = list(map(lexicon.tokenise, numbers))
    tokens = np.frombuffer(bytearray().join([each.tokens.data for each in texts]), TOKEN)
    bounds = np.cumsum([0, *(len(each.tokens) for each in texts)])
    table = np.array(rows).reshape(-1, 3)
    entries = np.column_stack([table[:, :2], bounds[table[:, 2]], bounds[table[:, 2] + 1]])
    frames = np.array(spans)

    fields = len(transcripts[0].present)
    most = np.add.reduceat(entries[:, 3] - entries[:, 2], frames[:, 0]).max()
    places = np.full((len(frames), round_up(most, 256)), -1)
    owners = np.zeros_like(places)
    _select(tokens, entries, frames, places, owners)
    places = places[:, : _padded(places)].copy()
    features = np.zeros((*places.shape, feature_count(fields)), np.uint8)
    _describe(tokens, entries, frames, places, owners, _groups(fields), features)
    index, firsts = _distinct(tokens, places)
    contexts = np.full((round_up(len(firsts) + 1, 256), TOKEN["context"].shape[0]), PAD)
    contexts[1 : len(firsts) + 1] = tokens["context"][firsts]

    spellings = [spelling for each in texts for spelling in each.spellings]
    tensors = (torch.from_numpy(each).to(device) for each in (contexts, index, features))
    return Sources._make((*tensors, SourceTokens(tokens, spellings, places, entries, frames)))


@njit(cache=True)
def _new_table(keys: int) -> np.ndarray:
    """A hash table with room for so many keys. A row is a key, or 0, and two values."""
    size = 16
    while size < 2 * keys:
        size *= 2
    return np.zeros((size, 3), np.int64)


@njit(cache=True)
def _find(table: np.ndarray, key: int) -> int:
    """The key's row, or the empty one in which it belongs."""
    row = (key >> 20) & (len(table) - 1)
    while table[row, 0] != key and table[row, 0] != 0:
        row = (row + 1) & (len(table) - 1)
    return row


@njit(cache=True)
def _add(table: np.ndarray, key: int) -> bool:
    """Whether the key is new."""
    row = _find(table, key)
    is_new = table[row, 0] == 0
    table[row, 0] = key
    return is_new


@njit(cache=True)
def _count(entries: np.ndarray, only_commands: bool) -> int:
    total = 0
    for entry in range(len(entries)):
        if entries[entry, 0] == COMMAND or not only_commands:
            total += entries[entry, 3] - entries[entry, 2]
    return total


@njit(cache=True)
def _memberships(entries: np.ndarray, now: int) -> np.ndarray:
    """For each of a frame's entries, a bit for each group that all its tokens are in."""
    masks, passed = np.zeros(len(entries), np.int64), _new_table(len(entries))
    for entry in range(len(entries) - 1, -1, -1):
        source, step = entries[entry, 0], entries[entry, 1]
        if source == COMMAND:
            masks[entry] = 1 << Group.COMMANDS.value | (step == now) << Group.LAST_COMMAND.value
        elif source < 0:
            masks[entry] = 1 << (_THOUGHT - source)
        else:
            own = 3 * min(source, _MOST_FIELDS - 1)
            is_present = _add(passed, mix(source, 0))
            masks[entry] = 1 << (Group.PRESENT.value + own if is_present else Group.EARLIER.value)
            masks[entry] |= (step == 0) << (Group.FIRST.value + own)
    return masks


@njit(cache=True)
def _select(
    tokens: np.ndarray,
    entries: np.ndarray,
    frames: np.ndarray,
    places: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Newest first, with each source's entry in `owners`. Only the latest of equal ones is kept."""
    for frame in range(len(frames)):
        own = entries[frames[frame, 0] : frames[frame, 1]]
        masks, taken = _memberships(own, frames[frame, 2]), _new_table(_count(own, False))
        count, opening, recent, rare = 0, _OPENING, _RECENT, _RARE
        for entry in range(len(own) - 1, -1, -1):
            is_old = masks[entry] & (1 << Group.EARLIER.value | 1 << Group.COMMANDS.value)
            is_first = own[entry, 1] == 0
            for place in range(own[entry, 3] - 1, own[entry, 2] - 1, -1):
                token = tokens[place]
                has_room = opening if is_first else recent
                if is_old and token.tier == Tier.FILLER.value:
                    continue
                if is_old and not has_room and not (rare and token.tier == Tier.RARE.value):
                    continue
                if not _add(taken, mix(token.identity, 2 * own[entry, 0] + is_first)):
                    continue
                places[frame, count], owners[frame, count] = place, entry
                count += 1
                if is_old:
                    opening -= has_room and is_first
                    recent -= has_room and not is_first
                    rare -= not has_room


@njit(cache=True)
def _token_groups(mask: int, source: int, step: int, closing: bool) -> int:
    is_request = closing and step == 0 and source >= 0
    shift = Group.FIRST_CLOSING.value + 3 * min(max(source, 0), _MOST_FIELDS - 1)
    return mask | is_request << shift


@njit(cache=True)
def _describe(
    tokens: np.ndarray,
    entries: np.ndarray,
    frames: np.ndarray,
    places: np.ndarray,
    owners: np.ndarray,
    groups: int,
    features: np.ndarray,
) -> None:
    requests = 0
    for group in range(Group.FIRST_CLOSING.value, groups, 3):
        requests |= 1 << group
    for frame in range(len(frames)):
        own, now = entries[frames[frame, 0] : frames[frame, 1]], frames[frame, 2]
        masks = _memberships(own, now)
        # The groups of each word, stem and pair, and the last step at which a command had it.
        table = _new_table(4 * _count(own, False))
        for entry in range(len(own)):
            source, step = own[entry, 0], own[entry, 1]
            for place in range(own[entry, 2], own[entry, 3]):
                token = tokens[place]
                if token.is_word:
                    mask = _token_groups(masks[entry], source, step, token.closing)
                    opener = mix(token.opener, source)
                    for key in (token.folded, token.stem, token.forward, opener):
                        row = _find(table, key)
                        table[row, 0], table[row, 1] = key, table[row, 1] | mask
                        if source == COMMAND or key == opener:
                            table[row, 2] = step
        shared = np.zeros(len(own), np.int64)  # the groups with which an entry shares a word
        for entry in range(len(own)):
            for place in range(own[entry, 2], own[entry, 3]):
                if tokens[place].tier >= Tier.COMMON.value:
                    shared[entry] |= table[_find(table, tokens[place].folded), 1]

        for at in range(places.shape[1]):
            if places[frame, at] < 0:
                break
            token, entry, out = tokens[places[frame, at]], owners[frame, at], features[frame, at]
            source, step = own[entry, 0], own[entry, 1]
            mask = _token_groups(masks[entry], source, step, token.closing)
            for group in range(groups):
                out[group] = mask >> group & 1
            column = groups
            for key in (token.folded, token.stem, token.forward, token.backward):
                mask = table[_find(table, key), 1]
                for group in range(groups):
                    out[column + group] = mask >> group & 1
                column += groups
            for key in (token.forward, token.backward):
                last = table[_find(table, key), 2]
                for power in range(_COMMAND_AGES):
                    out[column + power] = last > 0 and now - last >= 3**power
                column += _COMMAND_AGES
            for power in range(_AGES):
                out[column + power] = now - step >= 1 << power
            column += _AGES
            # No later sentence from this source opens with the same word.
            out[column] = table[_find(table, mix(token.opener, source)), 2] == step
            out[column + 1] = shared[entry] >> Group.THOUGHT.value & 1
            out[column + 2] = shared[entry] & requests != 0


@njit(cache=True)
def _distinct(tokens: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each source's number from 1, which equal tokens share, and a place for each number."""
    table, index = _new_table(len(tokens)), np.zeros(places.shape, np.int64)
    firsts, count = np.zeros(len(tokens), np.int64), 0
    for frame in range(len(places)):
        for at in range(places.shape[1]):
            place = places[frame, at]
            if place >= 0:
                row = _find(table, tokens[place].identity)
                if table[row, 0] == 0:
                    firsts[count] = place
                    count += 1
                    table[row, 0], table[row, 1] = tokens[place].identity, count
                index[frame, at] = table[row, 1]
    return index, firsts[:count]


@njit(cache=True)
def _words_matched(one: np.void, other: np.void) -> int:
    count = 0
    while count < BEFORE and one.before[count] == other.before[count]:
        count += 1
    return count


@njit(cache=True)
def _match(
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
        given = _new_table(_count(own, True))  # each start of a command
        for entry in range(len(own)):
            for place in range(own[entry, 2], own[entry, 3] if own[entry, 0] == COMMAND else 0):
                key, age = mix(tokens[place].prefix, tokens[place].folded), now - own[entry, 1]
                row = _find(given, key)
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
                is_given = not position or given[_find(given, here.prefix), 0] != 0
                for at in range(count):
                    source = tokens[places[frame, at]]
                    lately = (
                        given[_find(given, mix(here.prefix, source.folded)), 1] if is_given else 0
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
