"""What the trainer's objective and the policy need from a model that thinks and acts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from torch import Tensor, nn

from thinkaloud.core.spaces import Columns
from thinkaloud.methods.thought_cloning.windows import Frames, Layout
from thinkaloud.nets.actions import ActionHead
from thinkaloud.nets.sampling import Streak


class Scored(NamedTuple):
    thought_surprise: Tensor  # negative log-likelihood, summed over frames
    features: Tensor  # for the action head, a row for each frame
    state: Tensor  # of each lane, after its last frame
    metrics: dict[str, float]


class Network(nn.Module, ABC):
    """Its recurrent state is one row of `state_size` numbers for each episode, zero at first."""

    head: ActionHead
    state_size: int
    clauses: int
    reads_thoughts: bool  # the recorded ones, in training
    words: Sequence[str]

    @abstractmethod
    def score(self, frames: Frames, layout: Layout, state: Tensor, forced: bool) -> Scored:
        """Score a window. Unless `forced`, the history is of the network's own thoughts."""

    @abstractmethod
    def think(
        self,
        inputs: Columns,
        history: Sequence[str | None],
        state: Tensor,
        randoms: Sequence[Random],
        streaks: Sequence[Sequence[Streak]],
    ) -> tuple[list[str | None], Any]:
        """The thoughts for one step, and the moment that `act` goes on from."""

    @abstractmethod
    def act(self, moment: Any, thoughts: Sequence[str | None]) -> tuple[Tensor, Tensor]:
        """Features for the action head, and the next state."""

    def alternatives(self, moment: Any, row: int, thought: str, random: Random) -> list[str]:
        """Other thoughts that one episode might have had at this moment."""
        return []
