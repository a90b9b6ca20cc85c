"""Reading Karel programs, and worlds in the format of Stanford's Karel."""

from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lexer import PatternStr

from thinkaloud.core.errors import UserError
from thinkaloud.tasks.karel.program import Block, Construct
from thinkaloud.tasks.karel.world import (
    ACTIONS,
    HEADINGS,
    MOST_MARKERS,
    WIDEST,
    Command,
    World,
    edge_of,
    neighbour,
)

LARGEST_FILE = 1 << 20  # bytes
DEEPEST_NESTING = 10
MOST_CONSTRUCTS = 100
MOST_REPEATS = 100

_PROGRAM = r"""
start: "DEF" "run" "m(" block "m)"
block: (action | if | ifelse | while | repeat)+
if: IF _test "i(" block "i)"
ifelse: IFELSE _test "i(" block "i)" "ELSE" "e(" block "e)"
while: WHILE _test "w(" block "w)"
repeat: REPEAT "R" "=" NUMBER "r(" block "r)"
_test: "c(" (sensor | NOT _test) "c)"
!action: "move" | "turnLeft" | "turnRight" | "pickMarker" | "putMarker"
!sensor: "frontIsClear" | "leftIsClear" | "rightIsClear" | "markersPresent" | "noMarkersPresent"

IF: "IF"
IFELSE: "IFELSE"
WHILE: "WHILE"
REPEAT: "REPEAT"
NOT: "not"
NUMBER: /[0-9]+/
%ignore /\s+/
"""

_WORLD = r"""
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

_parser = cache(Lark)


def read_source(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over the limit of {LARGEST_FILE:,} bytes.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from error


def parse_program(source: str, origin: str = "the program") -> Construct:
    numbers = count(1)

    def block(tree: Any, depth: int) -> Block:
        return tuple(statement(child, depth) for child in tree.children)

    def statement(tree: Any, depth: int) -> Command | Construct:
        keyword, *parts = tree.children
        if tree.data == "action":
            return Command(ACTIONS.index(keyword))
        if depth > DEEPEST_NESTING:
            raise _error_at(origin, keyword, f"the limit is {DEEPEST_NESTING} constructs deep.")
        if (number := next(numbers)) > MOST_CONSTRUCTS:
            raise _error_at(origin, keyword, f"the limit is {MOST_CONSTRUCTS} constructs.")
        name, kind = f"{tree.data}{number}", str(tree.data)
        if kind == "repeat":
            times = _read_number(origin, parts[0], "R", 0, MOST_REPEATS)
            return Construct(name, kind, block(parts[1], depth + 1), times=times)
        test, *blocks = (part for part in parts if isinstance(part, Tree))
        sensor, negations = str(test.children[0]), parts.index(test)
        if sensor == "noMarkersPresent":
            sensor, negations = "markersPresent", negations + 1
        body = block(blocks[0], depth + 1)
        otherwise = block(blocks[1], depth + 1) if kind == "ifelse" else ()
        return Construct(name, kind, body, otherwise, sensor, wanted=negations % 2 == 0)

    return Construct("run", "run", block(_parse(_PROGRAM, source, origin).children[0], 1))


def parse_world(source: str, origin: str = "the world") -> World:
    """Beepers are markers. Karel's bag is bottomless, and colours and speed mean nothing here."""
    lines: list[Any] = _parse(_WORLD, source, origin).children
    sizes = [line.children for line in lines if line.data == "dimension"]
    if not sizes:
        raise UserError(f"{origin} has no line like 'Dimension: (8, 8)'.")
    if sizes[-1] != sizes[0]:
        raise _error_at(origin, sizes[-1][0], "the world already has another size.")
    width, height = (_read_number(origin, side, "a side", 1, WIDEST) for side in sizes[0])
    world = World(width, height)
    for line in lines:
        if line.data in ("dimension", "ignored"):
            continue
        x, y, value = line.children
        # A file may name an outer wall from the cell beyond it.
        beyond = line.data == "wall"
        cell = (
            _read_number(origin, x, "x", 1, width + beyond) - 1,
            _read_number(origin, y, "y", 1, height + beyond) - 1,
        )
        if line.data == "beeper":
            present = world.markers.get(cell, 0)
            added = _read_number(origin, value, "the beepers", 0, MOST_MARKERS - present)
            world.markers[cell] = present + added
            continue
        heading = HEADINGS.index(value.lower())
        if line.data == "karel":
            world.cell, world.heading = cell, heading
        elif all(0 <= x < width and 0 <= y < height for x, y in (cell, neighbour(cell, heading))):
            world.walls.add(edge_of(cell, heading))
    return world


def _error_at(origin: str, place: Token, message: str) -> UserError:
    return UserError(f"{origin}, line {place.line}, column {place.column}: {message}")


def _parse(grammar: str, source: str, origin: str) -> Tree:
    parser = _parser(grammar, parser="lalr")
    try:
        return parser.parse(source)
    except UnexpectedToken as error:
        place, expected = error.token, error.accepts or error.expected
        if place.type == "$END":
            place = Token("$END", "", line=place.end_line or 1, column=place.end_column or 1)
    except UnexpectedCharacters as error:
        rest = source[error.pos_in_stream :]
        word = (rest.split(maxsplit=1) or [rest])[0]
        place, expected = Token("", word, line=error.line, column=error.column), error.allowed
    found = repr(place.value[:20]) if place.value else "the end of the file"
    choices = ", ".join(sorted({_spelling(parser, name) for name in expected}))
    raise _error_at(origin, place, f"found {found}, but expected {choices}.")


def _spelling(parser: Lark, terminal: str) -> str:
    if terminal in ("$END", "<END-OF-FILE>"):
        return "the end of the file"
    pattern = parser.get_terminal(terminal).pattern
    if isinstance(pattern, PatternStr):
        return repr(pattern.value)
    return "a " + terminal.strip("_").lower().replace("_", " ")


def _read_number(origin: str, token: Token, what: str, low: int, high: int) -> int:
    # The length is tested first, since Python refuses to convert thousands of digits.
    if len(token) > 9 or not low <= int(token) <= high:
        raise _error_at(origin, token, f"{what} must be from {low} to {high}, not {token[:20]}.")
    return int(token)
