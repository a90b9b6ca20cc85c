"""A trained network, acting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from thinkaloud.acting.inputs import TRANSCRIPT, no_action, perceive, transcribe
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.transcript import Transcript
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.methods.thought_cloning.network import Network


@dataclass(slots=True)
class CloningState:
    sampler: Sampler
    memory: Any
    recurrent: Tensor
    transcript: Transcript = field(default_factory=Transcript)
    thought: str | None = None
    action: Any = None  # the last that it chose
    cache: Any = None  # shared by the batch, from `think` until `act`
    row: int = 0
    untried: list[str] | None = None


class CloningPolicy(Policy[CloningState]):
    def __init__(
        self, network: Network, action_cutoff: float, thought_cutoff: float | None = None
    ) -> None:
        self.network, self.info = network, network.info
        self.language = Language(
            network.spec.words, network.clauses, copies=network.sources is not None
        )
        self.thought_cutoff = thought_cutoff  # in place of the recipe's
        # A program's trace is right or wrong, so there is nothing to gain by sampling it.
        self.action_cutoff = 1.0 if self.info.spaces.self_ending else action_cutoff

    def likeliest(self) -> CloningPolicy:
        return CloningPolicy(self.network, 1.0, 1.0)

    def start(self, seed: int) -> CloningState:
        memory = self.info.memory.start() if self.info.memory else None
        return CloningState(Sampler(Random(seed)), memory, torch.zeros(self.network.state_size))

    @torch.inference_mode()
    def think(
        self,
        states: Sequence[CloningState],
        observations: Sequence[Any],
        previous_actions: Sequence[Any],
    ) -> list[Reasoning]:
        info = self.info
        columns = info.spaces.encode(observations)
        previous = no_action(info).repeat(len(states), 0)
        if acted := [row for row, action in enumerate(previous_actions) if action is not None]:
            previous[acted] = info.spaces.action.encode([previous_actions[row] for row in acted])
        if info.memory is None:
            inputs = perceive(info, None, columns, previous)
        else:
            rows = [
                perceive(
                    info,
                    state.memory,
                    {name: values[row:] for name, values in columns.items()},
                    previous[row : row + 1],
                )
                for row, state in enumerate(states)
            ]
            inputs = {name: np.concatenate([each[name] for each in rows]) for name in rows[0]}
        if copying := self.network.spec.copying:
            for row, state in enumerate(states):
                state.transcript = transcribe(
                    info, copying["fields"], state.transcript, inputs, row
                )
            inputs[TRANSCRIPT] = np.array([state.transcript for state in states])

        recurrent = torch.stack([state.recurrent for state in states])
        history, samplers = [state.thought for state in states], [state.sampler for state in states]
        thoughts, cache = self.network.think(
            inputs, history, recurrent, samplers, self.thought_cutoff
        )
        for row, (state, thought) in enumerate(zip(states, thoughts, strict=True)):
            if state.sampler.chunk and not (
                thought == state.thought and self._was_taken(state.action, previous_actions[row])
            ):
                state.sampler.chunk.clear()
            state.thought, state.cache, state.row, state.untried = thought, cache, row, None
            state.sampler.candidates = None
        return [Reasoning(thought) for thought in thoughts]

    def _was_taken(self, action: Any, taken: Any) -> bool:
        """But for rounding, since an environment's actions may have another precision."""
        return taken is not None and np.allclose(*self.info.spaces.action.encode([action, taken]))

    def steer(self, state: CloningState, thought: str) -> None:
        if not self.network.clauses:
            super().steer(state, thought)
        state.thought = thought
        state.sampler.chunk.clear()

    def restrict(self, state: CloningState, candidates: Sequence[Any]) -> None:
        state.sampler.candidates = candidates

    @torch.inference_mode()
    def reconsider(self, state: CloningState) -> Reasoning | None:
        if state.untried is None and state.thought:
            others = self.network.alternatives(state.cache, state.row, state.thought, state.sampler)
            state.untried = [thought for thought in others if thought != state.thought]
        if not state.untried:
            return None
        self.steer(state, state.untried.pop(0))
        return Reasoning(state.thought)

    @torch.inference_mode()
    def act(self, states: Sequence[CloningState]) -> list[Choice]:
        action, recurrent = self.network.act(states[0].cache, [state.thought for state in states])
        for state, row in zip(states, recurrent.cpu(), strict=True):
            state.recurrent = row
        samplers = [state.sampler for state in states]
        choices = self.network.head.choose(action.head, samplers, self.action_cutoff)
        for row in [] if action.stop is None else (action.stop > 0).nonzero()[:, 0].tolist():
            choices[row] = choices[row]._replace(action=None)
        for state, choice in zip(states, choices, strict=True):
            state.action, state.cache = choice.action, None
        return choices
