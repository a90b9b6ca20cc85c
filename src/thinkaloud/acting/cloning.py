"""A cloning agent's step, around a network that thinks and acts."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from random import Random
from typing import Any, Self

import numpy as np

from thinkaloud.acting.inputs import TRANSCRIPT, AgentInfo, no_action, perceive, transcribe
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.transcript import Transcript
from thinkaloud.core.policy import Choice, Language, Policy, Reasoning
from thinkaloud.core.spaces import Columns, join_columns


@dataclass(slots=True)
class CloningState:
    sampler: Sampler
    memory: Any
    recurrent: np.ndarray
    transcript: Transcript = field(default_factory=Transcript)
    thought: str | None = None
    action: Any = None  # the last that it chose
    cache: Any = None  # shared by the batch, from `think` until `act`
    row: int = 0
    untried: list[str] | None = None


class ThinkingPolicy(Policy[CloningState]):
    """A subclass runs the network. One that copies does so from the fields named in `copied`."""

    language: Language

    def __init__(
        self,
        info: AgentInfo,
        language: Language,
        copied: Sequence[str],
        state_size: int,
        action_cutoff: float,
    ) -> None:
        self.info, self.language, self.copied, self.state_size = info, language, copied, state_size
        self.thought_cutoff: float | None = None  # in place of the network's own
        # A program's trace is right or wrong, so there is nothing to gain by sampling it.
        self.action_cutoff = 1.0 if info.spaces.self_ending else action_cutoff

    @abstractmethod
    def _think(
        self, inputs: Columns, states: Sequence[CloningState]
    ) -> tuple[list[str | None], Any]:
        """Each episode's thought, and a cache for the two calls below."""

    @abstractmethod
    def _alternatives(self, state: CloningState, thought: str) -> list[str]:
        """Other thoughts that an episode might have had at this step."""

    @abstractmethod
    def _act(self, states: Sequence[CloningState]) -> Iterable[tuple[Choice, float, np.ndarray]]:
        """Each episode's choice, the log-odds that it is done instead, and its next state."""

    def likeliest(self) -> Self:
        twin = copy(self)
        twin.action_cutoff = twin.thought_cutoff = 1.0
        return twin

    def start(self, seed: int) -> CloningState:
        memory = self.info.memory.start() if self.info.memory else None
        return CloningState(Sampler(Random(seed)), memory, np.zeros(self.state_size, np.float32))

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
            inputs = join_columns(rows)
        if self.language.copies:
            for row, state in enumerate(states):
                state.transcript = transcribe(info, self.copied, state.transcript, inputs, row)
            inputs[TRANSCRIPT] = np.array([state.transcript for state in states])

        thoughts, cache = self._think(inputs, states)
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
        if not self.language.clauses:
            super().steer(state, thought)
        state.thought = thought
        state.sampler.chunk.clear()

    def restrict(self, state: CloningState, candidates: Sequence[Any]) -> None:
        state.sampler.candidates = candidates

    def reconsider(self, state: CloningState) -> Reasoning | None:
        if state.untried is None and state.thought:
            others = self._alternatives(state, state.thought)
            state.untried = [thought for thought in others if thought != state.thought]
        if not state.untried:
            return None
        self.steer(state, state.untried.pop(0))
        return Reasoning(state.thought)

    def act(self, states: Sequence[CloningState]) -> list[Choice]:
        choices = []
        for state, (choice, stop, recurrent) in zip(states, self._act(states), strict=True):
            choices.append(choice._replace(action=None) if stop > 0 else choice)
            state.action, state.recurrent, state.cache = choices[-1].action, recurrent, None
        return choices
