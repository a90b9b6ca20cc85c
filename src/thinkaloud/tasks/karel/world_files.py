"""Reading worlds in the format of Stanford's Karel."""

from functools import cache
from typing import Any

from lark import Lark

from thinkaloud.core.errors import UserError
from thinkaloud.tasks.karel.syntax import fault, parse, read_number
from thinkaloud.tasks.karel.world import (
    HEADINGS,
    MOST_MARKERS,
    WIDEST,
    World,
    edge_of,
    neighbour,
)

_GRAMMAR = r"""
start: _line? (_LINE_BREAK _line?)*
_line: dimension | karel | wall | beeper | ignored
dimension: "Dimension"i ":" _pair
karel: "Karel"i ":" _pair ";"? COMPASS_POINT
wall: "Wall"i ":" _pair ";"? COMPASS_POINT
beeper: "Beeper"i ":" _pair ";"? NUMBER
ignored: ("BeeperBag"i | "Speed"i | "Color"i) ":" VALUE
_pair: "(" NUMBER "," NUMBER ")"

COMPASS_POINT: /(?ai:north|east|south|west)/
NUMBER: /[0-9]+/
VALUE: /[^\s:][^\n:]*/
_LINE_BREAK: /\n/
%ignore /[^\S\n]+/
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse_world(source: str, origin: str = "the world") -> World:
    """Beepers are markers. Karel's bag is bottomless, and colours and speed mean nothing here."""
    lines: list[Any] = parse(_parser(), source, origin).children
    sizes = [line.children for line in lines if line.data == "dimension"]
    if not sizes:
        raise UserError(f"{origin} has no line like 'Dimension: (8, 8)'.")
    if sizes[-1] != sizes[0]:
        raise fault(origin, sizes[-1][0], "the world already has another size.")
    width, height = (read_number(origin, side, "a side", 1, WIDEST) for side in sizes[0])
    world = World(width, height)
    for line in lines:
        if line.data in ("dimension", "ignored"):
            continue
        x, y, value = line.children
        # A file may name an outer wall from the cell beyond it.
        beyond = line.data == "wall"
        cell = (
            read_number(origin, x, "x", 1, width + beyond) - 1,
            read_number(origin, y, "y", 1, height + beyond) - 1,
        )
        if line.data == "beeper":
            present = world.markers.get(cell, 0)
            added = read_number(origin, value, "the beepers", 0, MOST_MARKERS - present)
            world.markers[cell] = present + added
            continue
        heading = HEADINGS.index(value.lower())
        if line.data == "karel":
            world.cell, world.heading = cell, heading
        elif all(0 <= x < width and 0 <= y < height for x, y in (cell, neighbour(cell, heading))):
            world.walls.add(edge_of(cell, heading))
    return world
