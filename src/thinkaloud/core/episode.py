"""The one record for datasets, rollouts and the viewer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np

from thinkaloud.core import hooks
from thinkaloud.core.spaces import Columns, Spaces


class Origin(IntEnum):
    """Where a step's reasoning came from. The values are stored in datasets."""

    NONE = 0
    TEACHER = 1  # a program or a person demonstrated it
    NOISE = 2  # a random thought and a random move: imitate neither
    DETOUR = 3  # a wrong thought, acted on faithfully: imitate the action only
    AGENT = 4
    INFERRED = 5


MISTAKES = Origin.NOISE, Origin.DETOUR  # a teacher's deliberate ones


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    HALTED = "halted"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class TaskSpec:
    """All that is needed to build a task again. Datasets and runs store it as JSON."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps: at each, an observation, then optional reasoning, then an action.

    Every array has T rows, except that `observations` may also hold the final one. Thoughts and
    stacks are object arrays of str, with None where the reasoning is unknown.
    """

    observations: Columns
    actions: np.ndarray
    rewards: np.ndarray | None = None
    thoughts: np.ndarray | None = None
    stacks: np.ndarray | None = None
    origins: np.ndarray | None = None  # Origin, as uint8
    advised_thoughts: np.ndarray | None = None  # what a teacher would have thought instead
    advised_actions: np.ndarray | None = None  # and what it would have done
    notes: Columns = field(default_factory=dict)  # per step, such as time; never a model's input
    outcome: Outcome = Outcome.UNKNOWN
    truncated: bool = False  # it met the step limit
    halt_reason: str | None = None
    halted_reasoning: str | None = None  # the thought or stack that the guard stopped
    seed: int | None = None
    id: str | None = None
    # Those of its dataset or rollout, so that it can show itself. Shards don't store them.
    spaces: Spaces | None = field(default=None, repr=False)
    task: TaskSpec | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    def _repr_html_(self) -> str:
        """A player, in a notebook."""
        return hooks.episode_html(self)

    @property
    def labelled(self) -> np.ndarray:
        """Whether each step has a thought or a stack."""
        known = np.zeros(len(self), bool)
        for reasoning in (self.thoughts, self.stacks):
            if reasoning is not None:
                known |= reasoning.astype(bool)
        return known

    @property
    def mistaken(self) -> np.ndarray:
        """Whether each step is a teacher's deliberate mistake."""
        if self.origins is None:
            return np.zeros(len(self), bool)
        return np.isin(self.origins, MISTAKES)

    @property
    def total_reward(self) -> float:
        return 0.0 if self.rewards is None else float(self.rewards.sum())

    def observed(self, steps: int) -> Columns:
        """So many observations. The last is repeated where the final one wasn't recorded."""
        return {
            name: rows[:steps] if len(rows) >= steps else np.concatenate([rows, rows[-1:]])
            for name, rows in self.observations.items()
        }

    def first(self, steps: int) -> Episode:
        """As if it had met a limit of so many steps."""
        if steps >= len(self):
            return self
        arrays: dict[str, Any] = {
            name: x[:steps] for name, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        return replace(
            self,
            observations={name: rows[: steps + 1] for name, rows in self.observations.items()},
            notes={name: rows[:steps] for name, rows in self.notes.items()},
            truncated=True,
            **arrays,
        )

    def without_reasoning(self) -> Episode:
        """The same steps unlabelled. Noise stays flagged, since its actions are random."""
        origins = self.origins
        if origins is not None:
            origins = np.where(origins == Origin.NOISE, origins, 0).astype(np.uint8)
        return replace(self, thoughts=None, stacks=None, advised_thoughts=None, origins=origins)
