"""A call graph, compiled into tables of every frame and its legal moves."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from thinkaloud.core.call_graph import UNNAMED_ROOT, CallGraph
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.stacks import CallStack
from thinkaloud.core.transcript import action_text
from thinkaloud.methods.procedures.transitions import FRAME, MOVE, NONE, Op

MOST_DECISIONS = 20_000  # scores that the networks give for one observation
MOST_NAMED_ACTIONS = 32  # more than this share one operation, as continuous actions do
_RUN_AWAY = 2  # laps


class TooManyDecisions(UserError):
    """The call graph's tables would pass MOST_DECISIONS."""


class Operation(NamedTuple):
    op: Op
    target: int = NONE  # an action's symbol, or a callee's number
    argument: int = NONE


class Situation(NamedTuple):
    """What a procedure's network knows, besides the observation."""

    argument: int
    counter: int
    last: int  # the first of its operations with the same action or callee, or NONE


class _Frame(NamedTuple):
    procedure: int
    situation: Situation
    # Calls that do nothing could go on for ever within one step. This counts the times since the
    # last action that the counter failed to rise, which keeps a step's moves free of cycles.
    laps: int


class Machine:
    """Frame 0 starts the root. Each (situation, operation) of a procedure has one score's slot."""

    def __init__(self, graph: CallGraph, spaces: Spaces) -> None:
        self.graph, self.spaces = graph, spaces
        self.names, self.procedures = list(graph), list(graph.values())
        action = spaces.action
        is_discrete = action.kind is Kind.CATEGORY and not action.shape
        self.names_actions = is_discrete and action.sizes[0] <= MOST_NAMED_ACTIONS
        self.symbols = ["act"]
        if self.names_actions:
            self.symbols = [action_text(spaces, code) for code in range(action.sizes[0])]
        self.end = len(self.symbols)  # the symbol of the root's return
        self.operations = [self._list_operations(name) for name in graph]
        # For each procedure: can it, or a procedure below it, show each symbol?
        self.reaches = np.zeros((len(graph), self.end + 1), bool)
        self._may_do_nothing = [False] * len(graph)
        for number in reversed(range(len(graph))):
            self._may_do_nothing[number] = self._is_optional(number) or self._idles(number)
            for op, target, _ in self.operations[number]:
                if op is Op.CALL:
                    self.reaches[number] |= self.reaches[target]
                elif op is Op.ACT:
                    self.reaches[number, target] = True
        self._compile()

    def advanced(self, procedure: int, counter: int) -> int:
        """The counter as the machine holds it, after one more call or action."""
        limit, loops = self.procedures[procedure].counter, self.procedures[procedure].loops
        return (counter + 1) % limit if loops else min(counter + 1, limit)

    def legal(self, procedure: int) -> np.ndarray:
        """[operations, situations]: which of a procedure's slots some move uses."""
        _, operations, situations = self.places[self.places[:, 0] == procedure].T
        legal = np.zeros((len(self.operations[procedure]), len(self.situations[procedure])), bool)
        legal[operations, situations] = True
        return legal

    def new_call_stack(self) -> CallStack:
        stack = CallStack()
        if self.names[0] != UNNAMED_ROOT:
            stack.push(self.names[0])
        return stack

    def narrate(self, moves: Iterable[int], stack: CallStack | None = None) -> list[str]:
        """Follow moves on a readable stack, or from the start, and give its text at each action."""
        stack, texts = stack or self.new_call_stack(), []
        for move in moves:
            op, target, argument = self.move_operations[move]
            if op is Op.CALL:
                passed = None if argument == NONE else self.procedures[target].arguments[argument]
                stack.push(self.names[target], passed)
            elif op is Op.ACT:
                texts.append(str(stack))
                stack.advance()
            elif stack.frames:
                stack.pop()
        return texts

    def count_stacks(self) -> int:
        """The size of the lattice: the stacks that can stand between moves, laps aside."""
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
        calls = [
            Operation(Op.CALL, self.names.index(callee), argument)
            for callee in procedure.calls
            for argument in range(len(self.graph[callee].arguments)) or [NONE]
        ]
        return [Operation(Op.RETURN), *(Operation(Op.ACT, symbol) for symbol in symbols), *calls]

    def _symbol(self, action: str) -> int:
        for spellings in (self.symbols, [str(code) for code in range(self.end)]):
            if action in spellings:
                return spellings.index(action)
        raise unknown("action in the call graph,", action, self.symbols)

    def _is_optional(self, procedure: int) -> bool:
        return self.procedures[procedure].optional or self.procedures[procedure].loops

    def _idles(self, procedure: int) -> bool:
        operations = self.operations[procedure]
        return any(op is Op.CALL and self._may_do_nothing[to] for op, to, _ in operations)

    def _entry(self, procedure: int, argument: int) -> _Frame:
        laps = int(self.procedures[procedure].loops and self._idles(procedure))
        return _Frame(procedure, Situation(argument, 0, NONE), laps)

    def _may_return(self, frame: _Frame) -> bool:
        if frame.procedure == 0:
            return self.spaces.self_ending
        return frame.situation.counter > 0 or self._is_optional(frame.procedure)

    def _after(self, frame: _Frame, index: int) -> _Frame:
        procedure, (argument, counter, _), laps = frame
        op, target, passed = self.operations[procedure][index]
        last = index - max(passed, 0) if self.procedures[procedure].recalls else NONE
        advanced = self.advanced(procedure, counter)
        if op is Op.CALL and self._may_do_nothing[target]:
            laps += advanced <= counter
        else:
            laps = 0  # an action comes first
        return _Frame(procedure, Situation(argument, advanced, last), laps)

    def _compile(self) -> None:
        found = [self._entry(0, NONE)]
        numbers = {found[0]: 0}
        situations: list[dict[Situation, int]] = [{} for _ in self.names]

        def number(frame: _Frame) -> int:
            if frame not in numbers:
                numbers[frame] = len(found)
                found.append(frame)
            return numbers[frame]

        moves: list[tuple[int, ...]] = []
        frames, places, slots = [], [], 0
        self.move_operations: list[Operation] = []
        for frame in found:  # which grows as moves lead to new frames
            procedure, situation, laps = frame
            operations, rows = self.operations[procedure], situations[procedure]
            slots += len(operations) * (situation not in rows)
            if slots > MOST_DECISIONS:
                raise TooManyDecisions(
                    f"The call graph is over the limit of {MOST_DECISIONS:,} decisions "
                    "(arguments x counters x operations). Lower its counters or arguments."
                )
            row = rows.setdefault(situation, len(rows))
            first_move, skipped = len(moves), NONE
            for index, (op, target, argument) in enumerate(operations if laps < _RUN_AWAY else []):
                if op is Op.RETURN:
                    if not self._may_return(frame):
                        continue
                    moves.append((op, NONE if procedure else self.end, NONE, NONE, NONE))
                elif op is Op.ACT:
                    moves.append((op, target, number(self._after(frame, index)), NONE, NONE))
                else:
                    after, callee = self._after(frame, index), self._entry(target, argument)
                    moves.append((op, NONE, number(after), number(callee), NONE))
                    skipped = number(after) if self._may_do_nothing[target] else skipped
                places.append((procedure, index, row))
                self.move_operations.append(operations[index])
            rested = number(frame._replace(laps=0))
            count = len(moves) - first_move
            frames.append((procedure, *situation[:2], first_move, count, rested, skipped))

        self.frames, self.moves = np.array(frames, FRAME), np.array(moves, MOVE)
        self.situations = [list(rows) for rows in situations]
        # A procedure's scores are one block, [operations, situations].
        widths = np.array([len(rows) for rows in situations])
        sizes = widths * [len(operations) for operations in self.operations]
        self.places = np.array(places)  # of each move: its procedure, operation and situation
        owner, operation, column = self.places.T
        self.moves["slot"] = (np.cumsum(sizes) - sizes)[owner] + operation * widths[owner] + column

        movers = np.repeat(np.arange(len(frames)), self.frames["move_count"])
        acts = np.flatnonzero(self.moves["op"] == Op.ACT)
        by_symbol = np.full((len(frames), self.end), NONE)
        by_symbol[movers[acts], self.moves["symbol"][acts]] = acts
        # [moves, symbols]: the move by which the same frame takes each action, or NONE.
        self.alternatives = by_symbol[movers]
        self.action_slots = np.unique(self.moves["slot"][acts]).astype(np.int64)
