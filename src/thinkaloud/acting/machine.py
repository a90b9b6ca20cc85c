"""A call graph, compiled into tables of every frame and its legal moves."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thinkaloud.acting.transitions import FRAME, LABEL, MOVE, NONE, Op
from thinkaloud.core.call_graph import (
    DEEPEST,
    DEEPEST_RECURSION,
    UNNAMED_ROOT,
    CallGraph,
    is_recursive,
)
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.stacks import CallStack
from thinkaloud.core.transcript import action_text

MOST_DECISIONS = 20_000  # scores that the networks give for one observation
MOST_NAMED_ACTIONS = 32  # more than this share one operation, as continuous actions do
WIDEST_GAP = 3  # between a count and a number, beyond which a network is told only its sign
_MOST_PER_LAP = 3  # calls and actions that may be counted as one
_RUN_AWAY = 2  # laps


class Operation(NamedTuple):
    op: Op
    target: int = NONE  # an action's symbol, or a callee's number
    argument: int = NONE
    name: str = "return"  # the last two, as text
    passed: str | None = None


class _Frame(NamedTuple):
    """Its argument, counter and last are its situation: what its network knows of it."""

    procedure: int
    argument: int
    counter: int = 0
    last: int = NONE  # the first of its operations with the same action or callee
    # Calls that do nothing could go on for ever within one step. This counts the times since the
    # last action that the counter failed to rise, which keeps a step's moves free of cycles.
    laps: int = 0


class Machine:
    """Frame 0 starts the root. Each (situation, operation) of a procedure has one score's slot.

    A procedure that `counts` has frames up to where every comparison with a number of at most
    `largest` has stopped changing. So the last of them stands for all higher counts, exactly.
    """

    def __init__(
        self, graph: CallGraph, spaces: Spaces, needs_head: bool = False, largest: int = 0
    ) -> None:
        self.graph, self.spaces, self.names = graph, spaces, list(graph)
        self.recursive = is_recursive(graph)
        room = 1 + (DEEPEST_RECURSION if self.recursive else DEEPEST)
        self.no_label = np.full(room, np.array((NONE, NONE, NONE), LABEL))
        action = spaces.action
        is_discrete = action.kind is Kind.CATEGORY and not action.shape and not needs_head
        self.names_actions = is_discrete and action.sizes[0] <= MOST_NAMED_ACTIONS
        self.symbols = ["act"]
        if self.names_actions:
            self.symbols = [action_text(spaces, code) for code in range(action.sizes[0])]
        self.end = len(self.symbols)  # the symbol of the root's return
        self.operations = [self._list_operations(name) for name in graph]
        # For each procedure, the numbers of calls and actions that it may count as one.
        self.factors = [range(1, min(len(each), _MOST_PER_LAP + 1)) for each in self.operations]
        self.procedures = [
            replace(each, counter=max(each.counter, factors[-1] * (largest + WIDEST_GAP)))
            if each.counts
            else each
            for each, factors in zip(graph.values(), self.factors, strict=True)
        ]
        # For each procedure: can it, or a procedure below it, show each symbol?
        self.reaches = np.zeros((len(graph), self.end + 1), bool)
        self._may_do_nothing = [each.may_return_at_once for each in self.procedures]
        self._idles = [False] * len(graph)  # it has a callee that may do nothing
        for number in [*reversed(range(len(graph)))] * (len(graph) if self.recursive else 1):
            for op, target, *_ in self.operations[number]:
                if op is Op.CALL:
                    self.reaches[number] |= self.reaches[target]
                    self._idles[number] |= self._may_do_nothing[target]
                elif op is Op.ACT:
                    self.reaches[number, target] = True
            self._may_do_nothing[number] |= self._idles[number]
        self._compile()

    def legal(self, procedure: int) -> np.ndarray:
        """[operations, situations]: which of a procedure's slots some move uses."""
        _, operations, situations = self.places[self.places[:, 0] == procedure].T
        legal = np.zeros((len(self.operations[procedure]), len(self.situations[procedure])), bool)
        legal[operations, situations] = True
        return legal

    def empty_stacks(self, *shape: int) -> np.ndarray:
        """Room for any trace's stack. With a depth of 1, each is the root about to start."""
        return np.zeros((*shape, len(self.no_label)), np.int32)

    def new_call_stack(self) -> CallStack:
        return CallStack() if self.names[0] == UNNAMED_ROOT else CallStack(self.names[0])

    def narrate(self, moves: Iterable[int], stack: CallStack | None = None) -> list[str]:
        """Follow moves on a readable stack, or from the start, and give its text at each action."""
        stack, texts = stack or self.new_call_stack(), []
        for op, _, _, name, passed in (self.move_operations[move] for move in moves):
            if op is Op.CALL:
                stack.push(name, passed)
            elif op is Op.ACT:
                texts.append(str(stack))
                stack.advance()
            elif stack.frames:
                stack.pop()
        return texts

    @cached_property
    def stack_count(self) -> float:
        """The size of the lattice: the stacks that can stand between moves, laps aside."""
        if self.recursive:
            return math.inf
        rested, calls = self.frames["rested"], self.moves[self.moves["op"] == Op.CALL]
        owners = self.frames[["procedure", "argument"]].tolist()
        stacks = Counter(owners[frame] for frame in set(rested))  # from each owner's frames up
        waits = set(zip(rested[calls["after"]], calls["callee"], strict=True))
        for caller, callee in sorted(waits, key=lambda pair: owners[pair[0]], reverse=True):
            stacks[owners[caller]] += stacks[owners[callee]]
        return stacks[owners[0]]

    def _list_operations(self, name: str) -> list[Operation]:
        procedure = self.graph[name]
        symbols: Iterable[int] = range(self.end)
        if procedure.actions is not None and (self.names_actions or not procedure.actions):
            symbols = sorted({self._symbol(action) for action in procedure.actions})
        operations = [Operation(Op.RETURN)]
        operations += [Operation(Op.ACT, symbol, name=self.symbols[symbol]) for symbol in symbols]
        for callee in procedure.calls:
            call = Operation(Op.CALL, self.names.index(callee), name=callee)
            values = enumerate(self.graph[callee].arguments)
            operations += [call._replace(argument=at, passed=each) for at, each in values] or [call]
        return operations

    def _symbol(self, action: str) -> int:
        for spellings in (self.symbols, [str(code) for code in range(self.end)]):
            if action in spellings:
                return spellings.index(action)
        raise unknown("action in the call graph,", action, self.symbols)

    def _entry(self, procedure: int, argument: int) -> _Frame:
        laps = int(self.procedures[procedure].loops and self._idles[procedure])
        return _Frame(procedure, argument, laps=laps)

    def _may_return(self, frame: _Frame) -> bool:
        if frame.procedure == 0:
            return self.spaces.self_ending
        return frame.counter > 0 or self.procedures[frame.procedure].may_return_at_once

    def _after(self, frame: _Frame, index: int) -> _Frame:
        procedure = self.procedures[frame.procedure]
        op, target, passed, *_ = self.operations[frame.procedure][index]
        counter, laps = procedure.advance(frame.counter), 0
        if op is Op.CALL and self._may_do_nothing[target]:  # otherwise an action comes first
            laps = frame.laps + (counter <= frame.counter)
        last = index - max(passed, 0) if procedure.recalls else NONE
        return frame._replace(counter=counter, last=last, laps=laps)

    def _compile(self) -> None:
        found = [self._entry(0, NONE)]
        numbers = {found[0]: 0}
        situations: list[dict[tuple, int]] = [{} for _ in self.names]

        def number(frame: _Frame) -> int:
            if frame not in numbers:
                numbers[frame] = len(found)
                found.append(frame)
            return numbers[frame]

        moves: list[tuple[int, ...]] = []
        frames, places, slots = [], [], 0
        for frame in found:  # which grows as moves lead to new frames
            procedure, situation, laps = frame.procedure, frame[1:4], frame.laps
            operations, rows = self.operations[procedure], situations[procedure]
            slots += len(operations) * (situation not in rows)
            if slots > MOST_DECISIONS:
                raise UserError(
                    f"The call graph is over the limit of {MOST_DECISIONS:,} decisions "
                    "(arguments x counters x operations). Lower its counters or arguments."
                )
            row = rows.setdefault(situation, len(rows))
            first_move, skipped = len(moves), NONE
            for index, (op, target, argument, *_) in enumerate(operations * (laps < _RUN_AWAY)):
                if op is Op.RETURN:
                    if not self._may_return(frame):
                        continue
                    moves.append((op, NONE if procedure else self.end, NONE, NONE))
                elif op is Op.ACT:
                    moves.append((op, target, number(self._after(frame, index)), NONE))
                else:
                    after, callee = self._after(frame, index), self._entry(target, argument)
                    moves.append((op, NONE, number(after), number(callee)))
                    skipped = number(after) if self._may_do_nothing[target] else skipped
                places.append((procedure, index, row))
            rested = number(frame._replace(laps=0))
            count = len(moves) - first_move
            frames.append((procedure, *situation[:2], first_move, count, rested, skipped))

        self.frames, self.moves = np.array(frames, FRAME), np.array(moves, MOVE)
        self.situations = [list(rows) for rows in situations]
        # A procedure's scores are one block, [operations, situations].
        widths = np.array([len(rows) for rows in situations])
        sizes = widths * [len(operations) for operations in self.operations]
        self.places = np.array(places)  # of each move: its procedure, operation and situation
        self.move_operations = [self.operations[owner][index] for owner, index, _ in places]
        owner, operation, column = self.places.T
        self.slots = (np.cumsum(sizes) - sizes)[owner] + operation * widths[owner] + column
        self.moves_from = np.split(np.arange(len(moves)), self.frames["first_move"][1:])

        movers = np.repeat(np.arange(len(frames)), self.frames["move_count"])
        acts = np.flatnonzero(self.moves["op"] == Op.ACT)
        by_symbol = np.full((len(frames), self.end), NONE)
        by_symbol[movers[acts], self.moves["symbol"][acts]] = acts
        # [moves, symbols]: the move by which the same frame takes each action, or NONE.
        self.alternatives = by_symbol[movers]
        self.action_slots = np.unique(self.slots[acts])
