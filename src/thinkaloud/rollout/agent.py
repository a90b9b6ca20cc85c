"""A policy in one episode at a time, for users' own loops."""

from typing import Any

from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Policy
from thinkaloud.core.spaces import Spaces
from thinkaloud.rollout.guard import Guard
from thinkaloud.rollout.step import Step, take_steps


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
        self._last: Step | None = None

    def step(self, observation: Any, thought: str | None = None) -> Step:
        """Think about an observation and act. A given `thought` replaces the agent's own.

        An agent that is done stays done, and a halted one stays halted until it is given a thought.
        """
        if thought is not None and not (isinstance(thought, str) and thought.strip()):
            raise UserError(f"A thought must be some text, not {thought!r}.")
        last = self._last
        if last is not None and (last.done or (last.halted and thought is None)):
            return last
        previous_action = None if last is None else last.action
        (self._last,) = take_steps(
            self.policy, [self._state], [observation], [previous_action], [thought], self.guard
        )
        return self._last
