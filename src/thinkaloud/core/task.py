"""A task: an environment, and what else is known about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from thinkaloud.core.drawing import Picture, Row
from thinkaloud.core.episode import Outcome, TaskSpec
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.seeds import in_32_bits
from thinkaloud.core.spaces import Columns, Field, Spaces

if TYPE_CHECKING:
    import gymnasium as gym


class Ending(NamedTuple):
    """How an episode stopped."""

    rewards: Sequence[float]  # of each step
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    env: gym.Env

    @property
    def reward(self) -> float:
        """That of the last step."""
        return self.rewards[-1] if self.rewards else 0.0


class Memory(Protocol):
    """A record of what an agent has seen and done, which it reads in place of the observation.

    It is a function of the agent's own observations and actions alone. A SET field's empty rows are
    zeros and come last, and an `EntitySet` can name a relation.
    """

    name: str  # stored in checkpoints: a changed layout needs a new name
    fields: tuple[Field, ...]

    def start(self) -> Any: ...

    def recall(self, state: Any, observations: Columns, previous_actions: np.ndarray) -> Columns:
        """Take in consecutive steps of one episode (the first previous action is -1)."""


@dataclass(frozen=True)
class Rule:
    """A named guard rule."""

    objects_to: Callable[[str, Any], str | None]  # (reasoning, observation) -> the reason to halt
    # (environment, action), before the action is taken. Scores use it; the guard never does.
    is_unsafe: Callable[[gym.Env, Any], bool] | None = None
    summary: str = "what the rule objects to"


class Announcements(NamedTuple):
    """For a task that can tell which act a thought announces, and so needn't learn it."""

    # (thought, observation) -> for each action, whether it needs no announcement or has one
    allowed: Callable[[str, Any], np.ndarray]
    # (thought, observation or None) -> the plain ways of saying its act
    wordings: Callable[[str, Any], Sequence[str]]
    plans: Sequence[str]  # one for each act


@dataclass(frozen=True)
class Task:
    spec: TaskSpec
    spaces: Spaces
    make_env: Callable[[], gym.Env]
    judge: Callable[[Ending], Outcome]
    # Each takes the noise, or None for its default. The first is the default teacher.
    teachers: Mapping[str, Callable[[float | None], Policy]] = field(default_factory=dict)
    make_quick_env: Callable[[], gym.Env] | None = None  # the same, faster; never for tests
    most_envs: int | None = None  # that a process may have open at once
    test_episodes: int | None = None  # the size of its test set, if it has a fixed one
    wide_seeds: bool = True  # the environment is known to take seeds of more than 32 bits
    memory: Memory | None = None
    call_graph: Mapping[str, Any] | None = None  # as JSON, in the format of `--graph`
    pass_or_fail: bool = True  # success is the aim; otherwise, as much reward as can be had
    exact_traces: bool = False  # success means repeating the teacher's actions exactly
    rules: Mapping[str, Rule] = field(default_factory=dict)
    announcements: Announcements | None = None
    # (the agent's thought, the teacher's) -> the kind of disagreement, or None
    compare_thoughts: Callable[[str, str], str | None] | None = None
    is_well_formed: Callable[[str], bool] | None = None
    # name -> (an environment to reset, a seed) -> that level's bin of difficulty, or -1 if unknown
    difficulties: Mapping[str, Callable[[gym.Env, int], int]] = field(default_factory=dict)
    draw: Callable[[gym.Env, Row], Picture] | None = None  # given the latest observation

    def clean_teacher(self, name: str | None = None) -> Policy | None:
        """The teacher of that name, or else the default one, without noise."""
        make = self.teachers.get(name or "") or next(iter(self.teachers.values()), None)
        try:
            return make(0.0) if make else None
        except UserError:  # the task is beyond it
            return None

    def env_seed(self, episode_seed: int) -> int:
        """What the environment is reset with, for one of `episode_seeds`."""
        return episode_seed if self.wide_seeds else in_32_bits(episode_seed)

    def quickened(self) -> Task:
        """The task for recording training data, and for validating."""
        if self.make_quick_env is None:
            return self
        return replace(self, make_env=self.make_quick_env, most_envs=None)
