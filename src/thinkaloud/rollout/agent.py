"""A policy in users' own loops."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np

from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Columns, EncodedBatch, Kind, Spaces, join_columns
from thinkaloud.core.text import SPACED_WORD
from thinkaloud.guards.guard import Guard
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.guards.understanding import Understanding
from thinkaloud.rollout.batches import BatchState, EpisodeState, join_actions, split_batch
from thinkaloud.rollout.step import Candidates, Step, take_steps


class Agent:
    """Call `reset` at the start of each episode, and take each action that `step` returns.

    A copy goes on by itself from the same step. So does a loaded agent in another process.

    Attributes:
        idle_action: What `predict` gives an environment whose agent is halted or done.
    """

    def __init__(
        self,
        policy: Policy,
        spaces: Spaces,
        guard: Guard | None = None,
        reload: Callable[[], Agent] | None = None,
    ) -> None:
        self.policy = policy
        self.spaces = spaces
        self.guard = guard
        self.idle_action: Any = None
        self._reload = reload
        self._seed, self._episode = 0, self._start(0)

    def reset(self, seed: int | None = None) -> None:
        """Forget the last episode. The seed fixes the agent's own random choices.

        By default it is 0, or with continuous actions one more than the last episode's, so that
        the agent doesn't always go the same way.
        """
        if seed is None:
            varies = self.spaces.action.kind is Kind.NUMBER
            seed = self._seed + (self._episode.last is not None) if varies else 0
        self._seed, self._episode = seed, self._start(seed)

    def step(
        self,
        observation: Any,
        thought: str | None = None,
        *,
        taken: Any = None,
        candidates: Iterable[Any] | None = None,
    ) -> Step:
        """Think about an observation and act.

        An agent that is done stays done, and a halted one stays halted until it is given a thought.

        Args:
            observation: As the environment returns it, or a row of the table that it learned from.
            thought: Replaces the agent's own. One that it doesn't understand raises `UserError`,
                and nothing is done.
            taken: The action that led to this observation, if it wasn't the agent's own.
            candidates: The only actions allowed at this step, if they are discrete or text.
        """
        allowed = None if candidates is None else Candidates.of(self.spaces.action, candidates)
        episode, last = self._episode, self._episode.last
        row = None if thought is None else episode.encode(self.spaces, observation)
        understood = None if thought is None else self._understand(thought, row or {})
        if taken is not None:
            if last is None:
                raise UserError("`taken` replaces the agent's last action, and it has had no step.")
            taken = self.spaces.action.decode(self.spaces.action.encode([taken])[0])
        stays_halted = last is not None and last.halted and thought is None
        if last is not None and (last.done or (stays_halted and taken is None)):
            return last
        previous = taken if taken is not None or last is None else last.action
        row = row or episode.encode(self.spaces, observation)
        (step,) = self._advance(
            self.policy, [episode], [observation], [row], [previous], [understood], [allowed]
        )
        if last is not None and stays_halted:  # it has only kept its bearings
            return last
        if thought is not None and step.origin is Origin.TEACHER:
            step.thought = thought
        episode.last = step
        return step

    def predict(
        self,
        observations: Any,
        state: BatchState | None = None,
        episode_start: Sequence[bool] | np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, BatchState]:
        """Act in a batch of environments, as Stable-Baselines3 calls it.

        Args:
            observations: As a vector environment returns them, or a list of them.
            state: From the last call, which this one updates. None starts every episode.
            episode_start: For each environment, whether its observation is an episode's first.
            deterministic: Take the likeliest thought and action.
        """
        rows = split_batch(observations)
        starts = [False] * len(rows) if episode_start is None else np.ravel(episode_start)
        if not rows or len(starts) != len(rows) or (state and len(state.episodes) != len(rows)):
            raise UserError(f"`state` and `episode_start` must be of the {len(rows)} environments.")
        if state is None:
            state, starts = BatchState([self._episode] * len(rows), self._seed), [True] * len(rows)
        for row in np.flatnonzero(starts):
            state.episodes[row], state.next_seed = self._start(state.next_seed), state.next_seed + 1
        if going := [row for row, each in enumerate(state.episodes) if not each.stopped]:
            episodes, seen = [state.episodes[row] for row in going], [rows[row] for row in going]
            previous = [each.last and each.last.action for each in episodes]
            policy = self.policy.likeliest() if deterministic else self.policy
            encoded = [state.episodes[row].encode(self.spaces, rows[row]) for row in going]
            steps = self._advance(policy, episodes, seen, encoded, previous)
            for episode, step in zip(episodes, steps, strict=True):
                episode.last = step
        return join_actions(state.steps, self.idle_action), state

    def _start(self, seed: int) -> EpisodeState:
        return EpisodeState(self.policy.start(seed), self.guard and self.guard.start())

    def _advance(
        self,
        policy: Policy,
        episodes: Sequence[EpisodeState],
        observations: Sequence[Any],
        rows: Sequence[Columns],
        previous: Sequence[Any],
        thoughts: Sequence[str | None] | None = None,
        candidates: Sequence[Candidates | None] | None = None,
    ) -> list[Step]:
        for episode, row in zip(episodes, rows, strict=True):
            episode.readings = row
            episode.shown |= self._quotable(row)
        batch = EncodedBatch(self.spaces, observations, join_columns(rows))
        states, watched = [x.policy for x in episodes], [x.guard for x in episodes]
        return take_steps(
            policy, states, batch, previous, thoughts, self.guard, watched, candidates
        )

    def understand(self, thought: str, observation: Any = None) -> str:
        """A thought in the agent's own words. Raises `UserError` if it doesn't understand it.

        An agent that copies also takes the words of its episode, and of the next `observation`.
        """
        upcoming = {} if observation is None else self._episode.encode(self.spaces, observation)
        return self._understand(thought, upcoming)

    def _understand(self, thought: str, upcoming: Columns) -> str:
        if not (isinstance(thought, str) and thought.strip()):
            raise UserError(f"A thought must be some text, not {thought!r}.")
        language = self.policy.language
        if language is not None and not language.clauses:
            raise UserError("This agent doesn't think in words, so it can't be given a thought.")
        if self._understanding is None:
            return thought
        shown = self._episode.shown | self._quotable(upcoming)
        return self._understanding.understand(thought, shown)

    def _quotable(self, columns: Columns) -> set[str]:
        language = self.policy.language
        if language is None or not (language.copies and language.clauses):
            return set()
        texts = (values[0] for values in columns.values() if values.dtype == object)
        return {word for text in texts for word in SPACED_WORD.findall(text)}

    @cached_property
    def _understanding(self) -> Understanding | None:
        profile = self.guard.profile if self.guard else GuardProfile(self.spaces)
        return self.policy.language and profile.understanding(self.policy.language)

    def __copy__(self) -> Self:
        """It shares the weights, which acting never changes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _episode=deepcopy(self._episode))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Callable[[], Agent], tuple[()], dict[str, Any]]:
        if self._reload is None:
            raise UserError("Only an agent from `load` can be sent to another process.")
        own = {name: vars(self)[name] for name in ("idle_action", "_seed", "_episode")}
        return self._reload, (), own
