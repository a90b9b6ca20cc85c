"""Running the procedures greedily, as a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from thinkaloud.core.console import log
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.stacks import CallStack
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.networks import join_slots
from thinkaloud.methods.procedures.transitions import NONE, RUNAWAY, make_move

MOST_MOVES = 1000  # calls and returns in one step


@dataclass
class Thread:
    """One episode's execution."""

    stack: np.ndarray
    readable: CallStack
    depth: int = 1  # 0 once the root has returned, or RUNAWAY
    moves: Sequence[int] = ()  # of the last step
    scores: np.ndarray | None = None  # [slots], at the last step
    hidden: Tensor | None = None  # of the procedure that acts, if a head draws the action


class Executor(Policy[Thread]):
    def __init__(self, model: ProcedureModel) -> None:
        self._model, self._machine = model, model.machine
        self._moves = np.empty(MOST_MOVES, np.int64)
        self._warned = False
        self.language = Language(call_graph=model.machine.graph)

    def start(self, seed: int) -> Thread:
        return Thread(self._machine.empty_stack(), self._machine.new_call_stack())

    @torch.no_grad()
    def think(
        self, states: Sequence[Thread], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        features = self._model.sense(self._model.spaces.encode(observations))
        return [Reasoning(stack=text) for text in self.step(states, features)]

    @torch.no_grad()
    def step(self, threads: Sequence[Thread], features: Tensor) -> list[str | None]:
        """Move each thread on to its next action, and give the stack that takes it."""
        machine = self._machine
        networks: Any = self._model.networks
        hidden = [network.think(features) for network in networks]
        table = join_slots([n.decide(each) for n, each in zip(networks, hidden, strict=True)])
        texts: list[str | None] = []
        for lane, (thread, scores) in enumerate(
            zip(threads, table[0].T.cpu().numpy(), strict=True)
        ):
            thread.scores = np.ascontiguousarray(scores)
            thread.depth, count = _run_greedily(
                machine.frames,
                machine.moves,
                thread.stack,
                thread.depth,
                thread.scores,
                self._moves,
            )
            thread.moves = self._moves[:count].tolist()
            texts.append(next(iter(machine.narrate(thread.readable, thread.moves)), None))
            if thread.depth == RUNAWAY:
                self._warn(thread)
            elif thread.depth and self._model.head is not None:
                procedure, _, situation = machine.places[thread.moves[-1]]
                thread.hidden = hidden[procedure][0, :, situation, lane]
        return texts

    @torch.no_grad()
    def act(self, states: Sequence[Thread]) -> list[Choice]:
        choices = [Choice(None)] * len(states)
        running = [lane for lane, thread in enumerate(states) if thread.depth > 0]
        if self._model.head is None:
            for lane in running:
                choices[lane] = self._named_action(states[lane])
        elif running:
            hidden = torch.stack([states[lane].hidden for lane in running])  # type: ignore[misc]
            likeliest = self._model.head.choose(hidden, [Random(0)] * len(running), 1.0)
            for lane, choice in zip(running, likeliest, strict=True):
                choices[lane] = choice
        return choices

    def _named_action(self, thread: Thread) -> Choice:
        assert thread.scores is not None
        symbols, slots = self._machine.alternatives(thread.moves[-1])
        scores = np.full(self._machine.end, -np.inf)
        scores[symbols] = thread.scores[slots]
        odds = np.exp(scores - scores.max())
        return Choice(self._model.spaces.action.decode(scores.argmax()), odds / odds.sum())

    def _warn(self, thread: Thread) -> None:
        if not self._warned:
            log.warning(
                "The program ran away in %s: it went round without acting, or made %s calls and "
                "returns in one step. Such episodes are stopped.",
                thread.readable,
                f"{MOST_MOVES:,}",
            )
        self._warned = True


@njit(cache=True)
def _run_greedily(
    frames: np.ndarray,
    moves: np.ndarray,
    stack: np.ndarray,
    depth: int,
    scores: np.ndarray,
    made: np.ndarray,
) -> tuple[int, int]:
    """Make the likeliest moves up to an action or END. Gives the depth, and how many are `made`."""
    count = 0
    while depth > 0:
        if count == len(made):
            return RUNAWAY, count
        frame = frames[stack[depth - 1]]
        best = first = frame["first_move"]
        for move in range(first + 1, first + frame["move_count"]):
            if scores[moves[move]["slot"]] > scores[moves[best]["slot"]]:
                best = move
        made[count] = best
        count += 1
        depth = make_move(frames, moves, stack, depth, best)
        if moves[best]["symbol"] != NONE:
            break
    return depth, count
