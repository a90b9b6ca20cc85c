"""Running the procedures greedily, as a policy. The stack machine sits outside the networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import torch
from numba import njit

from thinkaloud.core.console import log
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.transitions import NONE, RUNAWAY, empty_stacks, make_move

MOST_MOVES = 1000  # calls and returns in one step


@dataclass
class ProgramState:
    readable: CallStack
    stack: np.ndarray = field(default_factory=empty_stacks)
    depth: int = 1  # 0 once the root has returned, or RUNAWAY
    move: int = NONE  # the last, which chose the action
    choice: Choice = Choice(None)  # noqa: RUF009


class ProcedurePolicy(Policy[ProgramState]):
    def __init__(self, model: ProcedureModel) -> None:
        self._model, self._machine = model, model.machine
        self._warned = False
        self.language = Language(call_graph=model.machine.graph)

    def start(self, seed: int) -> ProgramState:
        return ProgramState(self._machine.new_call_stack())

    @torch.no_grad()
    def think(
        self,
        states: Sequence[ProgramState],
        observations: Sequence[Any],
        previous_actions: Sequence[Any],
    ) -> list[Reasoning]:
        model, machine = self._model, self._machine
        table, hidden = model.networks(model.encode(model.spaces.encode(observations)))
        scores = table[0].T.contiguous().cpu().numpy()
        if model.head is None:
            self._recall(states, previous_actions)
        stacks = list(map(self._advance, states, scores, strict=True))
        if rows := [row for row, state in enumerate(states) if state.depth > 0]:
            moves = [states[row].move for row in rows]
            if model.head is None:
                choices = self._named_actions(scores[rows], moves)
            else:
                slots = machine.action_slots.searchsorted(machine.moves["slot"][moves])
                choices = model.head.choose(hidden[0, slots, rows], [Random(0)] * len(rows), 1.0)
            for row, choice in zip(rows, choices, strict=True):
                states[row].choice = choice
        return [Reasoning(stack=stack) for stack in stacks]

    def act(self, states: Sequence[ProgramState]) -> list[Choice]:
        return [state.choice if state.depth > 0 else Choice(None) for state in states]

    def _recall(self, states: Sequence[ProgramState], taken: Sequence[Any]) -> None:
        """The procedure that acted goes on from the action really taken, if it may take that."""
        for state, action in zip(states, taken, strict=True):
            if action is None or action is state.choice.action:
                continue
            symbol = self._model.spaces.action.encode([action])[0]
            acted = state.depth > 0 and state.move != NONE
            if acted and (move := self._machine.alternatives[state.move, symbol]) != NONE:
                state.stack[state.depth - 1] = self._machine.moves["after"][move]

    def _advance(self, state: ProgramState, scores: np.ndarray) -> str | None:
        """Move on to the next action, and give the stack that takes it."""
        machine = self._machine
        state.depth, moves = run_greedily(
            machine.frames, machine.moves, state.stack, state.depth, scores
        )
        texts = machine.narrate(moves, state.readable)
        if state.depth == RUNAWAY and not self._warned:
            self._warned = True
            log.warning(
                f"The program ran away in {state.readable}: it went round without acting, or made "
                f"{MOST_MOVES:,} calls and returns in one step. Such episodes are stopped."
            )
        if state.depth <= 0:
            return None
        state.move = moves[-1]
        return texts[0]

    def _named_actions(self, scores: np.ndarray, moves: list[int]) -> list[Choice]:
        others = self._machine.alternatives[moves]
        logits = np.take_along_axis(scores, self._machine.moves["slot"][others], 1).astype(float)
        logits[others == NONE] = -np.inf
        probs = np.exp(logits - logits.max(1, keepdims=True))
        decode = self._model.spaces.action.decode
        return [Choice(decode(row.argmax()), row) for row in probs / probs.sum(1, keepdims=True)]


@njit(cache=True)
def run_greedily(
    frames: np.ndarray, moves: np.ndarray, stack: np.ndarray, depth: int, scores: np.ndarray
) -> tuple[int, list[int]]:
    """Make the likeliest moves up to an action or END. Gives the new depth, and those moves."""
    made: list[int] = []
    shown = False
    while depth > 0 and not shown and len(made) < MOST_MOVES:
        first, count = (
            frames[stack[depth - 1]]["first_move"],
            frames[stack[depth - 1]]["move_count"],
        )
        move = first + scores[moves["slot"][first : first + count]].argmax()
        made.append(move)
        depth, shown = make_move(frames, moves, stack, depth, move), moves[move]["symbol"] != NONE
    return depth if shown or depth <= 0 else RUNAWAY, made
