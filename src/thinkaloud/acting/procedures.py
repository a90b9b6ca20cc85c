"""Running the procedures greedily, as a policy. The stack machine sits outside the networks."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

import numpy as np

from thinkaloud.acting.machine import Machine
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.transitions import NONE, RUNAWAY, Op, make_move
from thinkaloud.core.console import log
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.spaces import Columns
from thinkaloud.core.stacks import CallStack

MOST_CALLS = 1000  # in one step


@dataclass
class ProgramState:
    sampler: Sampler
    readable: CallStack
    stack: np.ndarray
    counts: list[int] = field(default_factory=lambda: [0])  # each frame's, without a limit
    depth: int = 1  # 0 once the root has returned, or RUNAWAY
    move: int = NONE  # the last, which chose the action
    choice: Choice = Choice(None)  # noqa: RUF009

    def advance(
        self, machine: Machine, scores: np.ndarray, rescore: Callable[[int], np.ndarray]
    ) -> list[int]:
        """Make the likeliest moves, up to an action or END.

        `rescore` gives the scores for a count that is so far beyond a frame's.
        """
        made, calls = [], 0
        while self.depth > 0 and calls < MOST_CALLS:
            frame, own = self.stack[self.depth - 1], scores
            procedure, _, counter, *_ = machine.frames[frame].item()
            if machine.procedures[procedure].counts and (beyond := self.counts[-1] - counter):
                own = rescore(beyond)
            options = machine.moves_from[frame]
            made.append(move := options[own[machine.slots[options]].argmax()])
            if self.depth + 1 == len(self.stack):
                self.stack = np.tile(self.stack, 2)
            self.depth = make_move(machine.frames, machine.moves, self.stack, self.depth, move)
            self.counts[-1] += 1
            match machine.move_operations[move].op:
                case Op.ACT:
                    self.move = move
                    return made
                case Op.CALL:
                    self.counts.append(0)
                    calls += 1
                case Op.RETURN:
                    self.counts.pop()
        self.depth = RUNAWAY if self.depth else 0
        return made


class StackPolicy(Policy[ProgramState]):
    """A subclass runs the networks."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._warned = machine, False
        self.language = Language(call_graph=machine.graph)

    @abstractmethod
    def _score(self, observations: Columns) -> tuple[np.ndarray, Any]:
        """Log-probabilities, [rows, slots], and a cache for the two calls below."""

    @abstractmethod
    def _rescore(self, cache: Any, row: int, beyond: int) -> np.ndarray:
        """A row's scores, for a count that is so far beyond a frame's."""

    @abstractmethod
    def _choose(
        self, cache: Any, rows: list[int], slots: np.ndarray, samplers: list[Sampler]
    ) -> list[Choice]:
        """The head's likeliest action, for each of some rows at one of the action slots."""

    def start(self, seed: int) -> ProgramState:
        machine = self._machine
        return ProgramState(Sampler(Random(seed)), machine.new_call_stack(), machine.empty_stacks())

    def think(
        self, states: Sequence[ProgramState], observations: Sequence, previous_actions: Sequence
    ) -> list[Reasoning]:
        machine = self._machine
        scores, cache = self._score(machine.spaces.encode(observations))
        rescores = [partial(self._rescore, cache, row) for row in range(len(states))]
        stacks = list(map(self._step, states, scores, rescores, previous_actions, strict=True))
        rows = [row for row, state in enumerate(states) if state.depth > 0]
        if rows and not machine.names_actions:
            slots = machine.action_slots.searchsorted(machine.slots[[states[i].move for i in rows]])
            choices = self._choose(cache, rows, slots, [states[i].sampler for i in rows])
            for row, choice in zip(rows, choices, strict=True):
                states[row].choice = choice
        return [Reasoning(stack=stack) for stack in stacks]

    def act(self, states: Sequence[ProgramState]) -> list[Choice]:
        return [state.choice if state.depth > 0 else Choice(None) for state in states]

    def _step(
        self,
        state: ProgramState,
        scores: np.ndarray,
        rescore: Callable[[int], np.ndarray],
        taken: Any,
    ) -> str | None:
        """Move on to the next action, and give the stack that takes it."""
        machine, action = self._machine, self._machine.spaces.action
        acted = machine.names_actions and state.depth > 0 and state.move != NONE
        if acted and taken is not None and taken is not state.choice.action:
            # The procedure goes on from the action that was really taken, if it may take that.
            real = machine.alternatives[state.move, action.encode([taken])[0]]
            move = state.move if real == NONE else real
            state.stack[state.depth - 1] = machine.moves["after"][move]
        texts = machine.narrate(state.advance(machine, scores, rescore), state.readable)
        if state.depth == RUNAWAY and not self._warned:
            self._warned = True
            log.warning(
                f"The program ran away in {state.readable}: it went round without acting, or made "
                f"{MOST_CALLS:,} calls in one step. Such episodes are stopped."
            )
        if texts and machine.names_actions:
            others = machine.alternatives[state.move]
            logits = np.where(others == NONE, -np.inf, scores[machine.slots[others]].astype(float))
            odds = np.exp(logits - logits.max())
            state.choice = Choice(action.decode(odds.argmax()), odds / odds.sum())
        return texts[0] if texts else None
