"""From a graph of branches and steps to `while`, `for` and `if`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from thinkaloud.methods.procedures.syntax import (
    BREAK,
    CONTINUE,
    RETURN,
    STATE,
    Act,
    And,
    Block,
    Call,
    Condition,
    Constant,
    Equal,
    If,
    Not,
    SetState,
    Statement,
    While,
    size,
    walk,
)
from thinkaloud.methods.procedures.synthesis.rules import Branch, Tree
from thinkaloud.methods.procedures.synthesis.tidying import tidy

_MOST_COPIES = 3  # of a node, on average, before a state variable reads better


class Edge(NamedTuple):
    """A leaf of a tree. The other kind is RETURN."""

    statement: Act | Call
    state: Any  # that it leads to


type Flow = Mapping[Edge | None, Tree]
"""The tree that decides after each step, and under None the first."""


class _Unstructured(Exception):
    """It would take a jump that Python doesn't have."""


class _Loop(NamedTuple):
    head: int | None = None
    exit: int | None = None
    outside: frozenset[int | None] = frozenset()  # where the enclosing statements go on


def structure(flow: Flow) -> Block:
    try:
        code = tidy(_Graph(flow, continues=True).block(0, None, _Loop()))
    except _Unstructured:
        return tidy(_state_machine(flow))
    with suppress(_Unstructured):
        if CONTINUE in walk(code):  # a line that stands twice may read better
            return min(tidy(_Graph(flow, continues=False).block(0, None, _Loop())), code, key=size)
    return code


class _Graph:
    """Equal subtrees are one node, and node 0 is the first."""

    def __init__(self, flow: Flow, continues: bool) -> None:
        self.continues = continues  # past a line that both sides of a branch share
        self.nodes: list[Any] = [flow[None]]
        self.successors: list[list[int]] = []
        numbers = {flow[None]: 0}
        for node in self.nodes:  # which grows
            after = node[1:] if isinstance(node, Branch) else [] if node == RETURN else [flow[node]]
            for each in after:
                if numbers.setdefault(each, len(numbers)) == len(self.nodes):
                    self.nodes.append(each)
            self.successors.append([numbers[each] for each in after])
        self.entries = Counter([0, *(each for after in self.successors for each in after)])
        self.written = count()

    def block(self, node: int | None, stop: int | None, loop: _Loop, first: bool = False) -> Block:
        """The code from a node up to `stop`. With `first`, it is the body of that node's loop."""
        ends, code = {stop, loop.head, loop.exit, *loop.outside}, list[Statement]()
        while node is not None and node != stop:
            if next(self.written) > _MOST_COPIES * len(self.nodes):
                raise _Unstructured
            if node == loop.exit or (node == loop.head and not first):
                return (*code, BREAK if node == loop.exit else CONTINUE)
            if not (after := self.successors[node]):
                return (*code, RETURN)
            if node in loop.outside:
                raise _Unstructured
            if not first and node in self._reach(after, ends):
                inner = _Loop(node, self._exit(node, ends), frozenset(ends))
                code.append(While(None, self.block(node, None, inner, first=True)))
                node = inner.exit
            elif len(after) == 1:
                code.append(self.nodes[node].statement)
                (node,) = after
            else:
                condition, *sides = self._condition(node)
                node = self._join(sides, stop, ends, None if self.continues else loop.head)
                code.append(If(condition, *(self.block(side, node, loop) for side in sides)))
            first = False
        return tuple(code)

    def _reach(self, starts: Iterable[int], ends: Collection[int | None]) -> list[int]:
        """The nearest first. Ends are reached, but not passed."""
        found = list(dict.fromkeys(starts))
        for node in found:  # which grows
            if node not in ends:
                found += [each for each in self.successors[node] if each not in found]
        return found

    def _condition(self, node: int) -> tuple[Condition, int, int]:
        """A branch's test, joined to those of the branches below that share one of its sides."""
        test, (then, otherwise) = self.nodes[node].test, self.successors[node]
        for own, inner, shared in ((test, then, otherwise), (Not(test), otherwise, then)):
            if len(self.successors[inner]) == 2 and self.entries[inner] == 1:
                further, yes, no = self._condition(inner)
                if shared == no:
                    return And(own, further), yes, shared
                if shared == yes:
                    return And(own, Not(further)), no, shared
        return test, then, otherwise

    def _join(
        self, sides: list[int], stop: int | None, ends: set[int | None], barred: int | None
    ) -> int | None:
        """Where two sides meet. Whatever passes it by must be able to jump, and not to `barred`."""
        first, second = (self._reach([side], ends) for side in sides)
        common = [each for each in first if each in second and each not in ends]
        for node in sorted(common, key=lambda each: -len(self._reach([each], ends))):
            if self.successors[node] and {stop, barred}.isdisjoint(
                self._reach(sides, ends | {node})
            ):
                return node
        return stop

    def _exit(self, head: int, ends: set[int | None]) -> int | None:
        """Where a loop breaks to. Whatever leaves it another way must return."""
        reached = self._reach([head], ends)
        body = {each for each in reached if each not in ends and head in self._reach([each], ends)}
        beyond = [each for each in reached if each not in body]
        for node in beyond:
            others = self._reach([head], ends | {node})
            if not any(each in ends and each != node and self.successors[each] for each in others):
                return node
        if beyond:
            raise _Unstructured
        return None


def _state_machine(flow: Flow) -> Block:
    """Any flow at all, as one loop and a variable."""
    trees = [flow[None]]

    def written(tree: Any) -> Block:
        if isinstance(tree, Branch):
            return (If(tree.test, written(tree.then), written(tree.otherwise)),)
        if tree == RETURN:
            return (RETURN,)
        if flow[tree] not in trees:
            trees.append(flow[tree])
        return tree.statement, SetState(trees.index(flow[tree]))

    *cases, chain = map(written, trees)  # which grows
    for state, case in reversed(list(enumerate(cases))):
        chain = (If(Equal(STATE, Constant(state)), case, chain),)
    return SetState(0), While(None, chain)
