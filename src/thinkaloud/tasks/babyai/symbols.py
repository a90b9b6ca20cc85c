"""Minigrid's encodings, and the traits by which a thing is described.

A description is a set of trait bits, and it fits a thing that has them all.
"""

from enum import IntEnum


class Action(IntEnum):
    LEFT = 0
    RIGHT = 1
    FORWARD = 2
    PICKUP = 3
    DROP = 4
    TOGGLE = 5
    DONE = 6


class Cell(IntEnum):
    UNSEEN = 0
    EMPTY = 1
    WALL = 2
    DOOR = 4
    KEY = 5
    BALL = 6
    BOX = 7


class DoorState(IntEnum):
    OPEN = 0
    CLOSED = 1
    LOCKED = 2


AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))  # east and south, for each heading
VIEW = 7
CHANNEL_SIZES = (11, 6, 3)  # of a view's cell type, colour and state

KINDS = ("door", "key", "ball", "box")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
LOCATIONS = ("in front of you", "on your right", "behind you", "on your left")  # at the start
SIDES = ("east", "south", "west", "north")  # the wall of the agent's room that a door is in

FIRST_KIND, FIRST_COLOUR, FIRST_LOCATION, FIRST_SIDE = 1, 1 << 4, 1 << 10, 1 << 14
DOOR, KEY, BALL, BOX = (FIRST_KIND << index for index in range(4))
ANY_KIND, ANY_COLOUR = 0b1111 * FIRST_KIND, 0b111111 * FIRST_COLOUR
ANY_LOCATION, ANY_SIDE = 0b1111 * FIRST_LOCATION, 0b1111 * FIRST_SIDE
HERE, CARRIED, LYING, OPEN, CLOSED, LOCKED, UNLOCKED = (1 << bit for bit in range(18, 25))

TRAIT_WORDS = {
    first << index: word
    for first, words in (
        (FIRST_COLOUR, COLOURS),
        (FIRST_SIDE, SIDES),
        (FIRST_KIND, KINDS),
        (FIRST_LOCATION, LOCATIONS),
    )
    for index, word in enumerate(words)
}


def describe(traits: int) -> str:
    return " ".join(word for trait, word in TRAIT_WORDS.items() if traits & trait)


def read_description(text: str) -> int:
    padded = f" {text} "
    return sum(trait for trait, word in TRAIT_WORDS.items() if f" {word} " in padded)


def traits_of_cell(kind: int, colour: int) -> int:
    """The kind and colour of what a cell of the view holds, or 0 for no thing."""
    if not Cell.DOOR <= kind <= Cell.BOX:
        return 0
    return FIRST_KIND << (int(kind) - Cell.DOOR) | FIRST_COLOUR << int(colour)
