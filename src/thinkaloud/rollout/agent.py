"""A policy in one episode at a time, for users' own loops."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from thinkaloud.core.episode import Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Columns, EncodedBatch, Spaces
from thinkaloud.core.text import SPACED_WORD
from thinkaloud.guards.guard import Guard
from thinkaloud.guards.profile import GuardProfile
from thinkaloud.guards.understanding import Understanding
from thinkaloud.rollout.step import Candidates, Step, take_steps


class Agent:
    """Call `reset` at the start of each episode, and take each action that `step` returns."""

    def __init__(self, policy: Policy, spaces: Spaces, guard: Guard | None = None) -> None:
        self.policy = policy
        self.spaces = spaces
        self.guard = guard
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Forget the last episode. The seed fixes the agent's own random choices."""
        self._state = self.policy.start(seed)
        self._guard_states = [self.guard.start()] if self.guard else []
        self._last: Step | None = None
        self._readings: Columns | None = None
        self._shown: set[str] = set()  # the episode's words, if the agent can copy them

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
        understood = None if thought is None else self.understand(thought, observation)
        last = self._last
        if taken is not None:
            if last is None:
                raise UserError("`taken` replaces the agent's last action, and it has had no step.")
            taken = self.spaces.action.decode(self.spaces.action.encode([taken])[0])
        stays_halted = last is not None and last.halted and thought is None
        if last is not None and (last.done or (stays_halted and taken is None)):
            return last
        previous = taken if taken is not None or last is None else last.action
        batch = EncodedBatch(self.spaces, [observation], self._readings)
        self._readings = batch.columns
        self._shown |= self._quotable(batch.columns)
        (step,) = take_steps(
            self.policy,
            [self._state],
            batch,
            [previous],
            [understood],
            self.guard,
            self._guard_states,
            [allowed],
        )
        if last is not None and stays_halted:  # it has only kept its bearings
            return last
        if thought is not None and step.origin is Origin.TEACHER:
            step.thought = thought
        self._last = step
        return step

    def understand(self, thought: str, observation: Any = None) -> str:
        """A thought in the agent's own words. Raises `UserError` if it doesn't understand it.

        An agent that copies also takes the words of its episode, and of the next `observation`.
        """
        if not (isinstance(thought, str) and thought.strip()):
            raise UserError(f"A thought must be some text, not {thought!r}.")
        language = self.policy.language
        if language is not None and not language.clauses:
            raise UserError("This agent doesn't think in words, so it can't be given a thought.")
        if self._understanding is None:
            return thought
        upcoming = {} if observation is None else self.spaces.encode([observation], self._readings)
        return self._understanding.understand(thought, self._shown | self._quotable(upcoming))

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
