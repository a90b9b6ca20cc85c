"""Running the procedures greedily, as a policy. The stack machine sits outside the networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import torch

from thinkaloud.core.console import log
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.transitions import NONE, RUNAWAY, Op, empty_stacks, make_move
from thinkaloud.nets.sampling import Sampler

MOST_MOVES = 1000  # calls and returns in one step


@dataclass
class ProgramState:
    sampler: Sampler
    readable: CallStack
    stack: np.ndarray = field(default_factory=empty_stacks)
    depth: int = 1  # 0 once the root has returned, or RUNAWAY
    move: int = NONE  # the last, which chose the action
    choice: Choice = Choice(None)  # noqa: RUF009

    def advance(self, machine: Machine, scores: np.ndarray) -> list[int]:
        """Make the likeliest moves, up to an action or END."""
        made: list[int] = []
        while self.depth > 0 and len(made) < MOST_MOVES:
            options = machine.moves_from[self.stack[self.depth - 1]]
            made.append(move := options[scores[machine.slots[options]].argmax()])
            self.depth = make_move(machine.frames, machine.moves, self.stack, self.depth, move)
            if machine.move_operations[move].op is Op.ACT:
                self.move = move
                return made
        self.depth = RUNAWAY if self.depth else 0
        return made


class ProcedurePolicy(Policy[ProgramState]):
    def __init__(self, model: ProcedureModel) -> None:
        self._model, self._machine, self._warned = model, model.machine, False
        self.language = Language(call_graph=model.machine.graph)

    def start(self, seed: int) -> ProgramState:
        return ProgramState(Sampler(Random(seed)), self._machine.new_call_stack())

    @torch.no_grad()
    def think(
        self, states: Sequence[ProgramState], observations: Sequence, previous_actions: Sequence
    ) -> list[Reasoning]:
        model, machine = self._model, self._machine
        table, hidden, _ = model(model.collate(model.spaces.encode(observations)))
        scores = table[0].T.cpu().numpy()
        stacks = list(map(self._step, states, scores, previous_actions, strict=True))
        rows = [row for row, state in enumerate(states) if state.depth > 0]
        if rows and model.head is not None:
            slots = machine.action_slots.searchsorted(machine.slots[[states[i].move for i in rows]])
            outputs = model.head(hidden[0, slots, rows])
            samplers = [states[i].sampler for i in rows]
            for row, choice in zip(rows, model.head.choose(outputs, samplers, 1.0), strict=True):
                states[row].choice = choice
        return [Reasoning(stack=stack) for stack in stacks]

    def act(self, states: Sequence[ProgramState]) -> list[Choice]:
        return [state.choice if state.depth > 0 else Choice(None) for state in states]

    def _step(self, state: ProgramState, scores: np.ndarray, taken: Any) -> str | None:
        """Move on to the next action, and give the stack that takes it."""
        machine, action = self._machine, self._model.spaces.action
        acted = machine.names_actions and state.depth > 0 and state.move != NONE
        if acted and taken is not None and taken is not state.choice.action:
            # The procedure goes on from the action that was really taken, if it may take that.
            real = machine.alternatives[state.move, action.encode([taken])[0]]
            move = state.move if real == NONE else real
            state.stack[state.depth - 1] = machine.moves["after"][move]
        texts = machine.narrate(state.advance(machine, scores), state.readable)
        if state.depth == RUNAWAY and not self._warned:
            self._warned = True
            log.warning(
                f"The program ran away in {state.readable}: it went round without acting, or made "
                f"{MOST_MOVES:,} calls and returns in one step. Such episodes are stopped."
            )
        if texts and machine.names_actions:
            others = machine.alternatives[state.move]
            logits = np.where(others == NONE, -np.inf, scores[machine.slots[others]].astype(float))
            odds = np.exp(logits - logits.max())
            state.choice = Choice(action.decode(odds.argmax()), odds / odds.sum())
        return texts[0] if texts else None
