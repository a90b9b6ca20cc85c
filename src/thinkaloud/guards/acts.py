"""Which acts each thought or stack stands for. An act is an action in a kind of situation."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Columns, Kind, Spaces
from thinkaloud.core.text import folded_words
from thinkaloud.core.transcript import action_text
from thinkaloud.guards.features import Features
from thinkaloud.guards.tree import Node, find_leaves, grow

MOST_THOUGHTS = 20_000
_FEWEST_EPISODES = 20  # with fewer, the parts of an episode count as episodes
_EPISODES_KEPT_WHOLE = 200  # of each thought with each action; later ones are thinned out
_MOST_CELLS = 20_000_000  # rows x features
_MOST_ROWS = 200_000


class SituatedAct(NamedTuple):
    action: str
    situation: str  # empty for any

    def __str__(self) -> str:
        return f"{self.action} when {self.situation}" if self.situation else self.action


@dataclass(frozen=True)
class ActTable:
    """Act i is leaf i of the tree. `counts` has rows of (thought, act, episodes that show both)."""

    spaces: Spaces
    features: Features
    nodes: list[Node]
    thoughts: list[str]
    counts: np.ndarray

    @classmethod
    def fit(
        cls,
        spaces: Spaces,
        labelled: Iterable[tuple[Episode, Sequence[str | None]]],
        episodes: int,
        words: Sequence[str],
    ) -> Self | None:
        """From episodes, each with its reasoning. Observed texts may be tested for `words`."""
        features, numbers = Features(spaces, words), dict[str, int]()
        samples = list(_sample(features, spaces, labelled, episodes, numbers))
        if not samples:
            return None
        matrix, thoughts, roots, groups, weights = map(np.concatenate, zip(*samples, strict=True))
        labels = _labels(list(numbers), thoughts, groups)
        root_count = spaces.action.sizes[0] if features.has_named_actions else 1
        nodes, leaves = grow(matrix, features.of_action, labels, groups, roots, root_count)
        shown = dict(zip(zip(thoughts, leaves, groups, strict=True), weights, strict=True))
        counts: dict[tuple[int, int], float] = {}
        for (thought, leaf, _), weight in shown.items():
            counts[thought, leaf] = counts.get((thought, leaf), 0) + weight
        rows = [(*pair, round(count)) for pair, count in counts.items()]
        return cls(spaces, features, nodes, list(numbers), np.array(rows, np.int64))

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """With its thoughts renamed, and merged where their new names are the same."""
        numbers: dict[str, int] = {}
        merged = np.array([numbers.setdefault(rename(x), len(numbers)) for x in self.thoughts])
        thoughts, acts, counts = self.counts.T
        pairs, rows = np.unique(np.c_[merged[thoughts], acts], axis=0, return_inverse=True)
        counts = np.c_[pairs, np.bincount(rows, counts).astype(np.int64)]
        return replace(self, thoughts=list(numbers), counts=counts)

    def to_json(self) -> dict[str, Any]:
        tested = [self.features.places[node.feature] for node in self.nodes if node.feature >= 0]
        used = {at for field, at in tested if field.kind is Kind.TEXT}
        words = [word * (at in used) for at, word in enumerate(self.features.words)]
        table = {"nodes": self.nodes, "thoughts": self.thoughts, "counts": self.counts.tolist()}
        return {"words": words, **table}

    @classmethod
    def from_json(cls, spaces: Spaces, stored: Mapping[str, Any]) -> Self:
        features, nodes = Features(spaces, stored["words"]), [Node(*x) for x in stored["nodes"]]
        return cls(spaces, features, nodes, stored["thoughts"], np.array(stored["counts"]))

    def find(self, columns: Columns) -> list[int]:
        """The acts that a step may be, from columns of one row that include the action's."""
        root = int(columns[self.spaces.action.name][0]) if self.features.has_named_actions else 0
        return find_leaves(self.nodes, root, self.features.reader(columns))

    @cached_property
    def acts(self) -> list[SituatedAct]:
        """In words, for each node."""
        features, below = self.features, sum(node.feature >= 0 for node in self.nodes)
        roots = list(range(len(self.nodes) - 2 * below))
        bounds: list[dict[int, tuple[float, float]]] = [{} for _ in self.nodes]
        roots += [0] * (2 * below)
        for at, node in sorted(enumerate(self.nodes), key=lambda pair: pair[1].below):
            if node.feature >= 0:
                low, high = bounds[at].get(node.feature, (-math.inf, math.inf))
                for side, span in enumerate(((low, node.threshold), (node.threshold, high))):
                    bounds[node.below + side] = bounds[at] | {node.feature: span}
                    roots[node.below + side] = roots[at]
        acts = []
        for root, spans in zip(roots, bounds, strict=True):
            parts: tuple[list[str], list[str]] = [], []
            for feature, span in sorted(spans.items()):
                parts[feature >= features.of_action].append(features.describe(feature, *span))
            action, situation = map(" and ".join, parts)
            if features.has_named_actions:
                action = action_text(self.spaces, root)
            acts.append(SituatedAct(action or "any action", situation))
        return acts


def _sample(
    features: Features,
    spaces: Spaces,
    labelled: Iterable[tuple[Episode, Sequence[str | None]]],
    episodes: int,
    numbers: dict[str, int],
) -> Iterator[tuple[np.ndarray, ...]]:
    """Rows in bounded memory, thinning common thoughts and never rare ones. Fills in `numbers`."""
    random, seen = Random(0), Counter[tuple[int, int]]()
    room = min(_MOST_ROWS, _MOST_CELLS // len(features.places or [0]))
    parts = -(-_FEWEST_EPISODES // episodes)
    longest = max(room // (2 * min(episodes, _EPISODES_KEPT_WHOLE)), 20)
    for number, (episode, reasoning) in enumerate(labelled):
        roots = episode.actions.tolist() if features.has_named_actions else [0] * len(episode)
        steps_of: dict[tuple[int, int], list[int]] = {}
        for step, (text, root) in enumerate(zip(reasoning, roots, strict=True)):
            if text and (text in numbers or len(numbers) < MOST_THOUGHTS):
                steps_of.setdefault((numbers.setdefault(text, len(numbers)), root), []).append(step)
        kept = []
        for key, steps in steps_of.items():
            seen[key] += 1
            weight = max(1.0, seen[key] / (_EPISODES_KEPT_WHOLE if room > 0 else 2))
            if random.random() * weight < 1:
                most = max(longest // len(steps_of), 2) if room > 0 else 1
                some = steps if len(steps) <= most else random.sample(steps, most)
                kept += [(step, *key, weight) for step in some]
        if kept:
            room -= len(kept)
            rows, thoughts, actions, weights = map(np.array, zip(*kept, strict=True))
            columns = {**episode.observations, spaces.action.name: episode.actions}
            matrix = features.matrix({name: values[rows] for name, values in columns.items()})
            yield matrix, thoughts, actions, number * parts + rows * parts // len(episode), weights


def _labels(texts: list[str], thoughts: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    """What the tree predicts: the thought, or one of its words where it is too rare to learn."""
    uses = np.bincount(np.unique(np.stack([thoughts, episodes]), axis=1)[0])
    labels, random, words = thoughts.copy(), Random(0), dict[str, int]()
    for row in np.flatnonzero(uses[thoughts] < 3).tolist():
        word = random.choice([*filter(str.isalpha, folded_words(texts[thoughts[row]]))] or [""])
        labels[row] = len(texts) + words.setdefault(word, len(words))
    return labels
