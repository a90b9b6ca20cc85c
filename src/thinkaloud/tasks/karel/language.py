"""Karel programs: their syntax, and their call graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from lark import Lark, Tree

from thinkaloud.tasks.karel.syntax import fault, parse, read_number
from thinkaloud.tasks.karel.world import ACTIONS, Action

DEEPEST_NESTING = 10
MOST_CONSTRUCTS = 100
MOST_REPEATS = 100

_GRAMMAR = r"""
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

type Block = tuple["Action | Construct", ...]


@dataclass(frozen=True)
class Construct:
    """The whole program, or one IF, IFELSE, WHILE or REPEAT. Each is one procedure."""

    name: str
    kind: str  # run, if, ifelse, while or repeat
    body: Block
    otherwise: Block = ()
    sensor: str = ""
    wanted: bool = True  # the sensor's reading that makes the condition hold
    times: int = 1

    def walk(self) -> Iterator[Construct]:
        yield self
        for statement in self.body + self.otherwise:
            if isinstance(statement, Construct):
                yield from statement.walk()


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse_program(source: str, origin: str = "the program") -> Construct:
    numbers = count(1)

    def block(tree: Any, depth: int) -> Block:
        return tuple(statement(child, depth) for child in tree.children)

    def statement(tree: Any, depth: int) -> Action | Construct:
        keyword, *parts = tree.children
        if tree.data == "action":
            return Action(ACTIONS.index(keyword))
        if depth > DEEPEST_NESTING:
            raise fault(origin, keyword, f"the limit is {DEEPEST_NESTING} constructs deep.")
        if (number := next(numbers)) > MOST_CONSTRUCTS:
            raise fault(origin, keyword, f"the limit is {MOST_CONSTRUCTS} constructs.")
        name, kind = f"{tree.data}{number}", str(tree.data)
        if kind == "repeat":
            times = read_number(origin, parts[0], "R", 0, MOST_REPEATS)
            return Construct(name, kind, block(parts[1], depth + 1), times=times)
        test, *blocks = (part for part in parts if isinstance(part, Tree))
        sensor, negations = str(test.children[0]), parts.index(test)
        if sensor == "noMarkersPresent":
            sensor, negations = "markersPresent", negations + 1
        body = block(blocks[0], depth + 1)
        otherwise = block(blocks[1], depth + 1) if kind == "ifelse" else ()
        return Construct(name, kind, body, otherwise, sensor, wanted=negations % 2 == 0)

    return Construct("run", "run", block(parse(_parser(), source, origin).children[0], 1))


def call_graph(program: Construct) -> dict[str, Any]:
    """Who may call whom and take which action, and how far each counter goes.

    It holds neither the conditions nor the order of the statements.
    """
    graph = {}
    for construct in program.walk():
        statements = construct.body + construct.otherwise
        length = max(len(construct.body), len(construct.otherwise)) * construct.times
        graph[construct.name] = {
            "calls": sorted(each.name for each in statements if isinstance(each, Construct)),
            "actions": sorted({ACTIONS[each] for each in statements if isinstance(each, Action)}),
            "arguments": ["then", "else"] if construct.kind == "ifelse" else [],
            "counter": max(length, 1),
            "loops": construct.kind == "while",
            "optional": construct.kind in ("if", "while") or construct.times == 0,
            "recalls": False,
        }
    return graph
