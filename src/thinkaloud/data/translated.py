"""A dataset, and a policy, seen through a translation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.policy import Choice, Policy, Reasoning
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.data.dataset import Dataset
from thinkaloud.data.shards import Shard
from thinkaloud.data.translation import Translation, translate_actions


@dataclass(frozen=True)
class TranslatedDataset(Dataset):
    """A stored dataset, read in other spaces."""

    translation: Translation

    def read(self, shard: Shard) -> list[Episode]:
        first = sum(each.episodes for each in self.shards[: self.shards.index(shard)])
        return [
            self.translation.episode(episode, f"{self.path}, episode {episode.id or number}")
            for number, episode in enumerate(super().read(shard), first)
        ]

    def distinct_texts(self, column: str) -> set[str]:
        group, _, name = column.partition(".")
        if group in ("actions", "advised_actions"):
            arrays = (getattr(episode, group) for episode in self)
            return {text for each in arrays if each is not None for text in each.tolist()}
        if group != "observations":
            return super().distinct_texts(column)
        return {text for episode in self for text in episode.observations[name].tolist()}


def allowing_unseen(spaces: Spaces) -> Spaces:
    """The same spaces, but a category that they lack is read as a symbol beyond its `sizes`."""

    def opened(field: Field) -> Field:
        dtype = "int64" if field.kind is Kind.CATEGORY else field.dtype
        return _OpenField(**asdict(replace(field, dtype=dtype))) if field.sizes else field

    fields = tuple(map(opened, spaces.observation))
    return replace(spaces, observation=fields, action=opened(spaces.action))


class _OpenField(Field):
    def code(self, element: int, value: Any) -> int:
        try:
            return super().code(element, value)
        except UserError:  # a hash keeps unseen values apart, in whatever order they are read
            return self.sizes[element] + crc32(ascii(value).encode())

    def checked(self, array: np.ndarray) -> np.ndarray:
        return array


class TranslatedPolicy(Policy[Any]):
    """A policy that learned in its `own` spaces, acting in an environment's."""

    def __init__(self, policy: Policy, own: Spaces, environment: Spaces) -> None:
        self._policy, self._own, self._environment = policy, own, environment
        self.language = policy.language
        self.inward = Translation(environment, own)
        if own.action.kind is Kind.NUMBER and environment.action.kind is Kind.CATEGORY:
            raise UserError(
                "its actions are discrete, and the agent learned continuous ones. Train it with "
                "--task, or import with --kinds action=category."
            )
        self._codes = None  # of each of the policy's discrete actions, the environment's
        if own.action.sizes and environment.action.sizes and not own.action.shape:
            every = np.arange(own.action.sizes[0])
            self._codes = translate_actions(own, environment, every).reshape(-1)

    def start(self, seed: int) -> Any:
        return self._policy.start(seed)

    def think(
        self, states: Sequence[Any], observations: Sequence[Any], previous_actions: Sequence[Any]
    ) -> list[Reasoning]:
        columns = self.inward.observations(self._environment.encode(observations))
        seen = [self._own.decode(columns, row) for row in range(len(observations))]
        taken = _carry(previous_actions, self._environment, self._own)
        return self._policy.think(states, seen, taken)

    def act(self, states: Sequence[Any]) -> list[Choice]:
        choices = self._policy.act(states)
        actions = _carry([choice.action for choice in choices], self._own, self._environment)
        probs = (self._spread(choice.probabilities) for choice in choices)
        return list(map(Choice, actions, probs, strict=True))

    def _spread(self, probabilities: np.ndarray | None) -> np.ndarray | None:
        if probabilities is None or self._codes is None:
            return None
        return np.bincount(self._codes, probabilities, self._environment.action.sizes[0])

    def steer(self, state: Any, thought: str) -> None:
        self._policy.steer(state, thought)

    def restrict(self, state: Any, candidates: Sequence[Any]) -> None:
        self._policy.restrict(state, _carry(candidates, self._environment, self._own))

    def reconsider(self, state: Any) -> Reasoning | None:
        return self._policy.reconsider(state)


def _carry(actions: Sequence[Any], source: Spaces, target: Spaces) -> list[Any]:
    """Actions in the source's terms, or None, in the target's."""
    stored = source.action.encode([action for action in actions if action is not None])
    rows, field = translate_actions(source, target, stored), target.action
    if field.low:
        rows = np.clip(
            rows, np.reshape(field.low, field.shape), np.reshape(field.high, field.shape)
        )
    carried = map(field.decode, rows)
    return [None if action is None else next(carried) for action in actions]
