"""A call graph, compiled into tables of every frame and its legal moves."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from thinkaloud.core.call_graph import DEEPEST, UNNAMED_ROOT, CallGraph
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
        self._alternatives: dict[int, tuple[np.ndarray, np.ndarray]] = {}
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

    def alternatives(self, move: int) -> tuple[np.ndarray, np.ndarray]:
        """The symbols and slots of all the actions that could be taken in a move's place."""
        if move not in self._alternatives:
            alike = (self.places[:, ::2] == self.places[move, ::2]).all(1)
            actions = self.moves[alike & (self.moves["op"] == Op.ACT)]
            self._alternatives[move] = actions["symbol"], actions["slot"]
        return self._alternatives[move]

    def empty_stack(self) -> np.ndarray:
        """Room for any stack. With a depth of 1, it is the root about to start."""
        return np.zeros(DEEPEST + 1, np.int32)

    def new_call_stack(self) -> CallStack:
        stack = CallStack()
        if self.names[0] != UNNAMED_ROOT:
            stack.push(self.names[0])
        return stack

    def narrate(self, stack: CallStack, moves: Iterable[int]) -> list[str]:
        """Follow moves on a readable stack, and give its text at each action."""
        texts = []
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
        below: dict[int, int] = {}  # a frame that a call pushes -> the stacks from there up

        def count_from(entry: int) -> int:
            if entry not in below:
                procedure, argument = self.frames[entry][["procedure", "argument"]].item()
                own = self.frames[
                    (self.frames["procedure"] == procedure)
                    & (self.frames["argument"] == argument)
                    & (self.frames["rested"] == np.arange(len(self.frames)))
                ]
                calls = {
                    (self.frames[move["after"]]["rested"], move["callee"])
                    for frame in own
                    for move in self.moves[frame["first_move"] :][: frame["move_count"]]
                    if move["op"] == Op.CALL
                }
                below[entry] = len(own) + sum(count_from(int(callee)) for _, callee in calls)
            return below[entry]

        return count_from(0)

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
