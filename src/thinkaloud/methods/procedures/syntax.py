"""The syntax tree of a written program, which is what a run stores.

Procedures, actions and fields are numbers here. Their names come in only when it is rendered, so
neither a dataset nor a checkpoint can put code into the source.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, dataclass_transform

_NODES: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def _node[T](cls: type[T]) -> type[T]:
    _NODES[cls.__name__] = cls
    return dataclass(frozen=True)(cls)


@_node
class Constant:
    value: Any


@_node
class Element:
    """One number or category of the observation."""

    field: int
    index: int = 0


@_node
class Local:
    name: str  # argument; count, of the calls and actions so far; or state


@_node
class Sum:
    terms: tuple[Value, ...]
    modulus: int = 0


@_node
class Reading:
    """What a procedure's network would do in one situation, on its images and text alone."""

    procedure: int
    counter: int
    last: int
    callee: int | None = None  # if given, which argument it would pass to this


type Value = Constant | Element | Local | Sum | Reading
ARGUMENT, COUNT, STATE = Local("argument"), Local("count"), Local("state")


@_node
class Equal:
    left: Value
    right: Value  # Constant(True) for a flag


@_node
class Above:
    """left > factor x right + offset"""

    left: Value
    right: Value | None = None
    factor: int = 1
    offset: float = 0


@_node
class Not:
    condition: Condition


@_node
class And:
    first: Condition
    second: Condition


type Condition = Equal | Above | Not | And


@_node
class Act:
    symbol: int


@_node
class Call:
    procedure: int
    argument: Value | None = None


@_node
class Jump:
    keyword: str


RETURN, BREAK, CONTINUE = Jump("return"), Jump("break"), Jump("continue")


@_node
class SetState:
    state: int


@_node
class If:
    condition: Condition
    then: Block
    otherwise: Block = ()


@_node
class While:
    condition: Condition | None  # None for ever
    body: Block


@_node
class For:
    """Repeats `times` times, and as many more as `plus` is."""

    times: int
    body: Block
    plus: Value | None = None


@_node
class Function:
    procedure: int
    body: Block


type Statement = Act | Call | Jump | SetState | If | While | For
type Block = tuple[Statement, ...]
type Functions = tuple[Function, ...]
"""The root comes first."""


def negated(condition: Condition) -> Condition:
    return condition.condition if isinstance(condition, Not) else Not(condition)


def walk(tree: Any) -> Iterator[Any]:
    """Every node, before those within it."""
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), tuple):
            waiting += reversed(node)
        elif type(node).__name__ in _NODES:
            yield node
            waiting += reversed(vars(node).values())


_SIZES = {Act: 1, Call: 1, Jump: 1, SetState: 1, For: 1, While: 0.5, Equal: 1, Above: 1, Sum: 0.5}


def size(tree: Any) -> float:
    """About its lines. Counting costs more, so a program counts only where it must."""
    return sum(_SIZES.get(type(each), 2 * (each == COUNT)) for each in walk(tree))


def to_json(tree: Any) -> Any:
    if isinstance(tree, tuple):
        return list(map(to_json, tree))
    name = type(tree).__name__
    return {name: to_json(tuple(vars(tree).values()))} if name in _NODES else tree


def from_json(stored: Any) -> Any:
    if isinstance(stored, dict):
        ((name, parts),) = stored.items()
        return _NODES[name](*from_json(parts))
    return tuple(map(from_json, stored)) if isinstance(stored, list) else stored
