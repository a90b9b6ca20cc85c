"""Which tokens of a transcript each frame may copy, and what is known of each.

The features name no word and no task. They say where else a token, or it and its neighbour, has
stood, and how lately. So "a word of the goal, in this observation" and "a place in the opening that
no command has named" mean the same in any room, and for words that training never showed.
"""

from enum import IntEnum

import numpy as np
from numba import njit

from thinkaloud.acting.hashing import add_key, find_row, mix, new_table
from thinkaloud.acting.lexicon import Tier
from thinkaloud.acting.padding import round_up
from thinkaloud.acting.transcript import COMMAND

BLOCK = 64  # a state is this wide, and features a multiple of it, so that loops are unrolled
# Beside its thoughts and all of its observation, a frame has this many tokens at most:
_OPENING = 512  # from the end of the episode's first texts
_RECENT = 192  # from the latest texts and commands
_RARE = 192  # and rare ones from further back
_MOST_FIELDS = 3  # further ones count as the last of these
_AGES = 6  # a text is at least 1, 2, 4, ... steps old
_COMMAND_AGES = 3  # a pair stood in a command at least 1, 3 or 9 steps ago
THOUGHT, OTHER_THOUGHT = -2, -3  # sources, beside those of a transcript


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


def feature_count(fields: int) -> int:
    return round_up(5 * group_count(fields) + _AGES + 2 * _COMMAND_AGES + 3, BLOCK)


def group_count(fields: int) -> int:
    return Group.PRESENT + 3 * min(fields, _MOST_FIELDS)


@njit(cache=True)
def count_tokens(entries: np.ndarray, only_commands: bool) -> int:
    total = 0
    for entry in range(len(entries)):
        if entries[entry, 0] == COMMAND or not only_commands:
            total += entries[entry, 3] - entries[entry, 2]
    return total


@njit(cache=True)
def _memberships(entries: np.ndarray, now: int) -> np.ndarray:
    """For each of a frame's entries, a bit for each group that all its tokens are in."""
    masks, passed = np.zeros(len(entries), np.int64), new_table(len(entries))
    for entry in range(len(entries) - 1, -1, -1):
        source, step = entries[entry, 0], entries[entry, 1]
        if source == COMMAND:
            masks[entry] = 1 << Group.COMMANDS.value | (step == now) << Group.LAST_COMMAND.value
        elif source < 0:
            masks[entry] = 1 << (THOUGHT - source)
        else:
            own = 3 * min(source, _MOST_FIELDS - 1)
            is_present = add_key(passed, mix(source, 0))
            masks[entry] = 1 << (Group.PRESENT.value + own if is_present else Group.EARLIER.value)
            masks[entry] |= (step == 0) << (Group.FIRST.value + own)
    return masks


@njit(cache=True)
def select_sources(
    tokens: np.ndarray,
    entries: np.ndarray,
    frames: np.ndarray,
    places: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Newest first, with each source's entry in `owners`. Only the latest of equal ones is kept."""
    for frame in range(len(frames)):
        own = entries[frames[frame, 0] : frames[frame, 1]]
        masks, taken = _memberships(own, frames[frame, 2]), new_table(count_tokens(own, False))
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
                if not add_key(taken, mix(token.identity, 2 * own[entry, 0] + is_first)):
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
def describe_sources(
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
        table = new_table(4 * count_tokens(own, False))
        for entry in range(len(own)):
            source, step = own[entry, 0], own[entry, 1]
            for place in range(own[entry, 2], own[entry, 3]):
                token = tokens[place]
                if token.is_word:
                    mask = _token_groups(masks[entry], source, step, token.closing)
                    opener = mix(token.opener, source)
                    for key in (token.folded, token.stem, token.forward, opener):
                        row = find_row(table, key)
                        table[row, 0], table[row, 1] = key, table[row, 1] | mask
                        if source == COMMAND or key == opener:
                            table[row, 2] = step
        shared = np.zeros(len(own), np.int64)  # the groups with which an entry shares a word
        for entry in range(len(own)):
            for place in range(own[entry, 2], own[entry, 3]):
                if tokens[place].tier >= Tier.COMMON.value:
                    shared[entry] |= table[find_row(table, tokens[place].folded), 1]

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
                mask = table[find_row(table, key), 1]
                for group in range(groups):
                    out[column + group] = mask >> group & 1
                column += groups
            for key in (token.forward, token.backward):
                last = table[find_row(table, key), 2]
                for power in range(_COMMAND_AGES):
                    out[column + power] = last > 0 and now - last >= 3**power
                column += _COMMAND_AGES
            for power in range(_AGES):
                out[column + power] = now - step >= 1 << power
            column += _AGES
            # No later sentence from this source opens with the same word.
            out[column] = table[find_row(table, mix(token.opener, source)), 2] == step
            out[column + 1] = shared[entry] >> Group.THOUGHT.value & 1
            out[column + 2] = shared[entry] & requests != 0


@njit(cache=True)
def number_sources(tokens: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each source's number from 1, which equal tokens share, and a place for each number."""
    table, index = new_table(len(tokens)), np.zeros(places.shape, np.int64)
    firsts, count = np.zeros(len(tokens), np.int64), 0
    for frame in range(len(places)):
        for at in range(places.shape[1]):
            place = places[frame, at]
            if place >= 0:
                row = find_row(table, tokens[place].identity)
                if table[row, 0] == 0:
                    firsts[count] = place
                    count += 1
                    table[row, 0], table[row, 1] = tokens[place].identity, count
                index[frame, at] = table[row, 1]
    return index, firsts[:count]
