"""Many episodes at once, as vector environments and Stable-Baselines3 hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.rollout.step import Step


@dataclass(slots=True)
class EpisodeState:
    """All that an agent carries from one step to the next."""

    policy: Any
    guard: Any
    last: Step | None = None
    readings: Columns | None = None
    shown: set[str] = field(default_factory=set)  # the episode's words, if the agent can copy them

    def encode(self, spaces: Spaces, observation: Any) -> Columns:
        """A missing reading is held from the last step."""
        return spaces.encode([observation], self.readings)

    @property
    def stopped(self) -> bool:
        return self.last is not None and (self.last.done or self.last.halted)


@dataclass(slots=True)
class BatchState:
    """What `predict` returns beside the actions. Give it back at the next step."""

    episodes: list[EpisodeState]
    next_seed: int

    @property
    def steps(self) -> list[Step]:
        """Each environment's last step, with its thought and whether it was halted."""
        return [each.last for each in self.episodes if each.last is not None]


def split_batch(batch: Any) -> list[Any]:
    """Each environment's observation. Dicts and tuples hold a batch for each of their parts."""
    try:
        if isinstance(batch, Mapping):
            rows = zip(*map(split_batch, batch.values()), strict=True)
            return [dict(zip(batch, row, strict=True)) for row in rows]
        if isinstance(batch, tuple) and not all(isinstance(each, str) for each in batch):
            return list(zip(*map(split_batch, batch), strict=True))
        if not isinstance(batch, str):
            return list(batch)
    except TypeError, ValueError:
        pass
    raise UserError("`predict` takes an observation for each environment. For one, use `step`.")


def join_actions(steps: Sequence[Step], idle: Any) -> np.ndarray:
    """No action is safe everywhere, so the user says what a stopped agent's environment gets."""
    for row, step in enumerate(steps):
        if step.action is None and idle is None:
            what = f"was halted ({step.reason})" if step.halted else "is done"
            raise UserError(
                f"The agent in environment {row} {what}, and has no action to give. Set "
                "`agent.idle_action` to one that does no harm."
            )
    actions = [idle if step.action is None else step.action for step in steps]
    return np.array(actions, object if isinstance(actions[0], str) else None)
