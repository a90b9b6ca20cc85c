"""The base of teachers, which need no batches."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from thinkaloud.core.policy import Choice, Policy, Reasoning


class StepwiseTeacher(Policy[Any]):
    """Takes its episodes one at a time, and chooses the action as it thinks."""

    @abstractmethod
    def step(self, state: Any, observation: Any, previous_action: Any) -> Reasoning:
        """This also sets `state.action`."""

    def think(
        self, states: Sequence[Any], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        return list(map(self.step, states, observations, previous_actions, strict=True))

    def act(self, states: Sequence[Any]) -> list[Choice]:
        return [Choice(state.action) for state in states]
