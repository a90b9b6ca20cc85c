"""Running the procedures greedily, as a policy. The stack machine sits outside the networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.transitions import NONE, RUNAWAY, Op, make_move
from thinkaloud.core.console import log
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.methods.procedures.model import ProcedureModel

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

    def advance(self, model: ProcedureModel, scores: np.ndarray, features: Tensor) -> list[int]:
        """Make the likeliest moves, up to an action or END, from one row's scores and features."""
        machine, made, calls = model.machine, [], 0
        while self.depth > 0 and calls < MOST_CALLS:
            frame, own = self.stack[self.depth - 1], scores
            procedure, _, counter, *_ = machine.frames[frame].item()
            if machine.procedures[procedure].counts and (beyond := self.counts[-1] - counter):
                own = model.networks(features[None], beyond)[0][0, :, 0].cpu().numpy()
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


class ProcedurePolicy(Policy[ProgramState]):
    def __init__(self, model: ProcedureModel) -> None:
        self._model, self._machine, self._warned = model, model.machine, False
        self.language = Language(call_graph=model.machine.graph)

    def start(self, seed: int) -> ProgramState:
        machine = self._machine
        return ProgramState(Sampler(Random(seed)), machine.new_call_stack(), machine.empty_stacks())

    @torch.no_grad()
    def think(
        self, states: Sequence[ProgramState], observations: Sequence, previous_actions: Sequence
    ) -> list[Reasoning]:
        model, machine = self._model, self._machine
        table, hidden, features = model(model.collate(model.spaces.encode(observations)))
        scores = table[0].T.cpu().numpy()
        stacks = list(map(self._step, states, scores, features, previous_actions, strict=True))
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

    def _step(
        self, state: ProgramState, scores: np.ndarray, features: Tensor, taken: Any
    ) -> str | None:
        """Move on to the next action, and give the stack that takes it."""
        machine, action = self._machine, self._model.spaces.action
        acted = machine.names_actions and state.depth > 0 and state.move != NONE
        if acted and taken is not None and taken is not state.choice.action:
            # The procedure goes on from the action that was really taken, if it may take that.
            real = machine.alternatives[state.move, action.encode([taken])[0]]
            move = state.move if real == NONE else real
            state.stack[state.depth - 1] = machine.moves["after"][move]
        texts = machine.narrate(state.advance(self._model, scores, features), state.readable)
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
