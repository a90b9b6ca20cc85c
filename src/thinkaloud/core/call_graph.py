"""Call graphs: which procedures there are, and what each may do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.stacks import Frame

MOST_PROCEDURES = 256
DEEPEST = 16
DEEPEST_RECURSION = 64  # in the traces that are learned from; an agent has no limit
HIGHEST_COUNTER = 1000
UNNAMED_ROOT = ""  # stands above labels that start with different procedures


@dataclass(frozen=True)
class Procedure:
    calls: tuple[str, ...] = ()
    actions: tuple[str, ...] | None = None  # None for all
    arguments: tuple[str, ...] = ()  # its caller passes one of these
    sees: tuple[str, ...] | None = None  # observation fields; None for all
    counter: int = 3  # the counter stops at this value,
    loops: bool = False  # or goes back to 0 on reaching it
    counts: tuple[str, ...] = ()  # numbers to compare the counter with, which then has no limit
    optional: bool = False  # it may return before it has done anything
    recalls: bool = True  # it knows its last action, or which callee just returned

    @property
    def may_return_at_once(self) -> bool:
        return self.optional or self.loops

    def advance(self, counter: int) -> int:
        """The counter after one more call or action."""
        return (counter + 1) % self.counter if self.loops else min(counter + 1, self.counter)


type CallGraph = dict[str, Procedure]
"""The root comes first, and every caller before its callees, unless they are recursive."""


def read_call_graph(stored: Any) -> CallGraph:
    """From JSON that maps each name to a list of callees, or to a Procedure's settings."""
    if not isinstance(stored, Mapping) or not stored:
        raise UserError('A call graph is an object like {"sort": ["pass"], "pass": []}.')
    return _ordered({name: _read_procedure(name, entry) for name, entry in stored.items()})


def call_graph_to_json(graph: CallGraph) -> dict[str, Any]:
    return {name: asdict(procedure) for name, procedure in graph.items()}


def graph_of_stacks(stacks: Iterable[Sequence[Frame]]) -> CallGraph:
    """The calls and arguments that labels show. A procedure that acts may take any action."""
    calls: dict[str, set[str]] = {UNNAMED_ROOT: set()}
    arguments: dict[str, set[str]] = {}
    actors = set()
    for stack in stacks:
        caller = UNNAMED_ROOT
        for name, argument, _ in stack:
            calls[caller].add(name)
            calls.setdefault(name, set())
            arguments.setdefault(name, set()).update([] if argument is None else [argument])
            caller = name
        actors.add(caller)
    called = (callees for caller, callees in calls.items() if caller != UNNAMED_ROOT)
    if len(calls[UNNAMED_ROOT]) == 1 and calls[UNNAMED_ROOT].isdisjoint(chain(*called)):
        # Nothing calls the root, so only an observation can stand for its argument.
        del arguments[calls.pop(UNNAMED_ROOT).pop()]
    return _ordered(
        {
            name: Procedure(
                tuple(sorted(callees)),
                None if name in actors else (),
                tuple(sorted(arguments.get(name, ()))),
            )
            for name, callees in sorted(calls.items())
        }
    )


def full_tree(branching: int, depth: int) -> CallGraph:
    """`depth` levels of procedures, each of which may take every action."""
    graph: CallGraph = {}
    level = ["p"]
    for below in reversed(range(depth)):
        _check_size(len(graph) + len(level) * (1 + (branching if below else 0)))
        for name in level:
            callees = (f"{name}.{number + 1}" for number in range(branching if below else 0))
            graph[name] = Procedure(tuple(callees))
        level = [callee for name in level for callee in graph[name].calls]
    return _ordered(graph)


def with_counters(graph: CallGraph, counter: int) -> CallGraph:
    return {name: replace(procedure, counter=counter) for name, procedure in graph.items()}


def counted_fields(graph: CallGraph) -> list[str]:
    return sorted({name for each in graph.values() for name in each.counts})


def is_recursive(graph: CallGraph) -> bool:
    order = list(graph)
    return any(order.index(c) <= at for at, each in enumerate(graph.values()) for c in each.calls)


def _read_procedure(name: str, entry: Any) -> Procedure:
    if name != name.strip() or set(name) & set("()@>"):
        raise UserError(f"A procedure's name can't have ( ) @ > or outer spaces, as {name!r} does.")
    entry = {"calls": entry} if isinstance(entry, list | tuple) else entry
    if not isinstance(entry, Mapping):
        raise UserError(f"In the call graph, {name} needs a list of callees or an object.")
    defaults = {setting.name: setting.default for setting in fields(Procedure)}
    settings = {}
    for key, value in entry.items():
        if key not in defaults:
            raise unknown(f"setting of the procedure {name},", key, defaults)
        if isinstance(defaults[key], bool):
            valid, wanted = isinstance(value, bool), "true or false"
        elif isinstance(defaults[key], int):
            valid = type(value) is int and 0 < value <= HIGHEST_COUNTER
            wanted = f"a whole number from 1 to {HIGHEST_COUNTER}"
        elif isinstance(value, list | tuple):
            valid, wanted = all(type(each) in (str, int) for each in value), "a list of names"
            value = tuple(dict.fromkeys(map(str, value)))
        else:
            valid, wanted = value is None and defaults[key] is None, "a list of names"
        if not valid:
            raise UserError(f"In the call graph, {name}'s {key} must be {wanted}, not {value!r}.")
        settings[key] = value
    if settings.get("counts") and settings.get("loops"):
        raise UserError(f"In the call graph, {name} can't both count on and loop back to 0.")
    return Procedure(**settings)


def _check_size(procedures: int) -> None:
    if procedures > MOST_PROCEDURES:
        raise UserError(f"The call graph is over the limit of {MOST_PROCEDURES} procedures.")


def _ordered(graph: CallGraph) -> CallGraph:
    _check_size(len(graph))
    callers: dict[str, list[str]] = {name: [] for name in graph}
    for name, procedure in graph.items():
        if not procedure.calls and procedure.actions == ():
            raise UserError(f"In the call graph, {name} can neither call nor act.")
        for callee in procedure.calls:
            if callee not in graph:
                raise unknown(f"callee of {name},", callee, graph)
            callers[callee].append(name)
    roots = [name for name in graph if not callers[name]]
    if len(roots) > 1:
        raise UserError(f"A call graph has one root, but nothing calls {' or '.join(roots)}.")
    if not roots:  # the first is recursive, so something must stand above it
        if UNNAMED_ROOT in graph:
            raise UserError("A procedure that is called needs a name.")
        return _ordered({UNNAMED_ROOT: Procedure((next(iter(graph)),), ()), **graph})
    try:
        order = list(TopologicalSorter(callers).static_order())
    except CycleError:
        for name in (order := roots):  # which grows
            order += [callee for callee in graph[name].calls if callee not in order]
        for name in graph.keys() - order:
            raise UserError(f"In the call graph, the root never comes to call {name}.") from None
    if graph[order[0]].arguments:
        raise UserError(
            f"Nothing can pass arguments to the root, {order[0]}. Let it see them as observations."
        )
    depths: dict[str, int] = {}
    for name in order:
        depths[name] = 1 + max((depths.get(caller, 0) for caller in callers[name]), default=0)
    if max(depths.values()) > DEEPEST:
        raise UserError(f"The call graph is over the limit of {DEEPEST} procedures deep.")
    return {name: graph[name] for name in order}
