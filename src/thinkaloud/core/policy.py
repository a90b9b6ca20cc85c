"""What agents and teachers have in common: think, then act."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.call_graph import CallGraph
from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError


class Reasoning(NamedTuple):
    thought: str | None = None
    stack: str | None = None
    origin: Origin = Origin.AGENT
    right_thought: str | None = None  # from a teacher that is wrong on purpose

    @property
    def text(self) -> str:
        return self.thought or self.stack or ""


class Choice(NamedTuple):
    action: Any  # in the environment's terms; None when a self-ending policy is done
    probabilities: np.ndarray | None = None  # of each discrete action


class Language(NamedTuple):
    """What a learned policy's reasoning is made of."""

    words: Sequence[str] = ()  # that it reads and writes, as `split_words` gives them
    clauses: int = 0  # 2 where a thought is `intention: plan`; 0 if it has no thoughts
    call_graph: CallGraph | None = None  # if it reasons in call stacks
    copies: bool = False  # it can also write any word that its episode has shown


class Policy[State](ABC):
    """A batch of episodes steps together, each with its own state, which the calls update.

    All randomness comes from a state's seed, so an episode doesn't depend on its batch.
    """

    language: Language | None = None  # None for a teacher, which takes any text as it comes

    @abstractmethod
    def start(self, seed: int) -> State: ...

    @abstractmethod
    def think(
        self, states: Sequence[State], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        """Take in what the environments returned.

        A previous action is the one really taken, which may not be this policy's; None at first.
        """

    @abstractmethod
    def act(self, states: Sequence[State]) -> list[Choice]:
        """Act on the current reasoning."""

    def likeliest(self) -> Policy[State]:
        """The same policy, sampling nothing."""
        return self

    def steer(self, state: State, thought: str) -> None:
        """Replace the thought, between `think` and `act`."""
        raise UserError("This agent doesn't think in words, so it can't be given a thought.")

    def restrict(self, state: State, candidates: Sequence[Any]) -> None:  # noqa: B027
        """Choose among these, between `think` and `act`. If not, `take_steps` corrects it."""

    def reconsider(self, state: State) -> Reasoning | None:
        """Drop the current reasoning for another, between `think` and `act`, if there is one."""
        return None
