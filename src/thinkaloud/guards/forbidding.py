"""From the thoughts that a guard objects to, to the acts that they stand for and other wordings.

Which wording an act gets doesn't depend on the situation. So where a guarded thought has its
highest share of an act, the rest is taken for other wordings. Where its share is clearly lower, or
a thought is given that never leads to the rest of what it does, the act has other reasons too.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import numpy as np

from thinkaloud.core.spaces import Columns
from thinkaloud.core.text import without_counters
from thinkaloud.guards.acts import ActTable

_JUDGED_ALONE = 20  # episodes; rarer guarded thoughts are pooled
_SLIP = 0.2  # a thought this much rarer at an act than overall was only left standing there
_LACKING = 0.1  # the share of a guarded thought's acts that another reason must lack
_WITHIN = 0.8  # the share of another wording's acts that are the guarded thought's


@dataclass
class ForbiddenActs:
    """Each value is a guarded thought that the key goes with."""

    table: ActTable
    wordings: dict[str, str] = field(default_factory=dict)
    acts: dict[int, str] = field(default_factory=dict)  # stopped under any thought
    shared: dict[int, str] = field(default_factory=dict)  # stopped under all but their `reasons`
    reasons: dict[int, set[str]] = field(default_factory=dict)

    def check_thought(self, thought: str) -> str | None:
        source = self.wordings.get(without_counters(thought))
        return source and f"in the training data, that thought stands for the act of {source!r}"

    def check_act(self, thought: str, columns: Columns) -> str | None:
        """`columns` have one row, of the observation and the action."""
        for act in self.table.find(columns):
            source = self.acts.get(act)
            if source is None and without_counters(thought) not in self.reasons.get(act, ()):
                source = self.shared.get(act)
            if source is not None:
                return f"it was about to do what {source!r} stands for: {self.table.acts[act]}"
        return None


def forbid(table: ActTable, guarded: Container[str]) -> ForbiddenActs:
    """`guarded` holds the table's thoughts that a guard objects to."""
    counts = _Counts(table)
    objected = np.array([text in guarded for text in table.thoughts])
    forbidden = ForbiddenActs(table)
    for group in _groups(objected, counts.of_thought):
        source = table.thoughts[np.where(group, counts.of_thought, -1).argmax()]
        own = counts.by_act(group)
        own *= own * counts.total >= _SLIP * own.sum() * counts.of_act
        is_other, explained = counts.other_reasons(own, ~objected)

        # About two standard errors either way: the square root of a count has an error of a half.
        least, most = (
            (np.sqrt(own) + side).clip(0) ** 2 / counts.of_act.clip(1) for side in (-1, 1)
        )
        core = (own > 0) & (most >= least.max() / 2) & ~explained
        within = counts.by_thought(own > 0) / counts.of_thought.clip(1)
        is_wording = ~objected & ~is_other & (counts.by_thought(core, meant=True) > 0)
        is_wording &= within >= max(_WITHIN - 2 / max(own.sum(), 1), 0.5)
        core |= (counts.by_act(group | is_wording) > counts.of_act / 2) & ~explained
        for thought in np.flatnonzero(is_wording):
            forbidden.wordings.setdefault(table.thoughts[thought], source)
        forbidden.acts |= dict.fromkeys(np.flatnonzero(core).tolist(), source)

        # Where an action is forbidden in some situations, a mixed one is a borderline case.
        actions = {table.acts[act].action for act in np.flatnonzero(core)}
        others = {table.thoughts[each] for each in np.flatnonzero(is_other)}
        for act in np.flatnonzero((own > 0) & ~core).tolist():
            if table.acts[act].action in actions:
                forbidden.shared[act] = source
                forbidden.reasons[act] = forbidden.reasons.get(act, others) & others
    return forbidden


def _groups(objected: np.ndarray, of_thought: np.ndarray) -> Iterator[np.ndarray]:
    common = of_thought >= _JUDGED_ALONE
    for thought in np.flatnonzero(objected & common):
        yield np.arange(len(objected)) == thought
    if of_thought[objected & ~common].any():
        yield objected & ~common


class _Counts:
    """The sparse matrix of thoughts by acts, and its sums over masks of either."""

    def __init__(self, table: ActTable) -> None:
        self.table, (self.thoughts, self.acts, self.counts) = table, table.counts.T
        self.of_thought = np.bincount(self.thoughts, self.counts, len(table.thoughts))
        self.of_act = np.bincount(self.acts, self.counts, len(table.nodes))
        self.total = self.counts.sum()
        by_chance = self.of_thought[self.thoughts] * self.of_act[self.acts] / self.total
        self.meant = self.counts * (self.counts >= _SLIP * by_chance)

    def by_act(self, thoughts: np.ndarray) -> np.ndarray:
        return np.bincount(self.acts, self.counts * thoughts[self.thoughts], len(self.of_act))

    def by_thought(self, acts: np.ndarray, meant: bool = False) -> np.ndarray:
        counts = self.meant if meant else self.counts
        return np.bincount(self.thoughts, counts * acts[self.acts], len(self.of_thought))

    def other_reasons(self, own: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Thoughts that are neither wordings of `own` nor said with everything, and their acts."""
        within, lacking, overall = self.by_thought(own > 0), 0.0, 0.0
        meant = self.meant.copy()
        for act in np.flatnonzero(own):
            by_chance = self.of_thought * self.of_act[act] / self.total
            expected = np.maximum(within * own[act] / own.sum(), by_chance)
            found = self.by_thought(np.arange(len(own)) == act)
            # The tree picked each situation for its odd counts, so there they must be odder.
            least, errors = (by_chance, 7) if self.table.acts[act].situation else (expected, 4)
            is_lacking = (found < _SLIP * expected) & (np.sqrt(least) - np.sqrt(found) > errors / 2)
            lacking, overall = lacking + expected * is_lacking, overall + expected
            meant[(self.acts == act) & is_lacking[self.thoughts]] = 0
        is_other = allowed & (lacking > _LACKING * overall)
        return is_other, np.bincount(self.acts, meant * is_other[self.thoughts], len(own)) > 1
