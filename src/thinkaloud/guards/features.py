"""Actions and observations as plain numbers with names, for the tree to split on."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.core.text import folded_words

_MOST_ELEMENTS = 512  # of one field; a larger one is averaged in blocks
_BLOCKS = 4  # along each long axis


class Features:
    """The action's elements, unless it is one of several, and then the observation's."""

    def __init__(self, spaces: Spaces, words: Sequence[str]) -> None:
        self.words, action = list(words), spaces.action
        self.has_named_actions = bool(action.sizes) and not action.shape
        self.fields = [action] * (not self.has_named_actions) + list(spaces.observation)
        self.places = [(field, at) for field in self.fields for at in range(self._width(field))]
        self.of_action = sum(field is action for field, _ in self.places)

    def _width(self, field: Field) -> int:
        if field.kind is Kind.TEXT:
            return len(self.words)
        if _is_averaged(field):
            return math.prod(min(size, _BLOCKS) for size in field.shape)
        return math.prod(field.shape)

    def matrix(self, columns: Columns) -> np.ndarray:
        """[rows, features], from columns that include the action's."""
        return np.hstack(
            [self.of(field, columns[field.name]) for field in self.fields], dtype=float
        )

    def reader(self, columns: Columns) -> Callable[[int], float]:
        """One row's features, each field's made only if it is asked for."""
        made: Columns = {}

        def read(feature: int) -> float:
            field, at = self.places[feature]
            if field.name not in made:
                made[field.name] = self.of(field, columns[field.name])[0]
            return made[field.name].item(at)

        return read

    def of(self, field: Field, values: np.ndarray) -> np.ndarray:
        if field.kind is Kind.TEXT:
            bags = map(frozenset, map(folded_words, values))
            return np.array([[word in bag for word in self.words] for bag in bags], bool)
        for axis, size in enumerate(field.shape if _is_averaged(field) else (), 1):
            edges = np.linspace(0, size, min(size, _BLOCKS) + 1).astype(int)
            blocks = (values[(slice(None),) * axis + (slice(*span),)] for span in pairwise(edges))
            values = np.stack([block.mean(axis, float) for block in blocks], axis)
        return values.reshape(len(values), -1)

    def describe(self, feature: int, low: float, high: float) -> str:
        """That the feature is at least `low` and under `high`."""
        field, at = self.places[feature]
        if field.kind is Kind.TEXT:
            return f"{field.name} {'has' if low > 0 else 'lacks'} {self.words[at]!r}"
        if _is_averaged(field):
            name = f"{field.name}'s block {at}"
        else:
            names = field.columns or field.parts or field.element_names
            name = names[at] if field.shape else field.name
        if field.kind is Kind.CATEGORY and not _is_averaged(field):
            labels = field.labels[at] if field.labels else range(field.sizes[at])
            return f"{name} is " + " or ".join(
                repr(x) for n, x in enumerate(labels) if low <= n < high
            )
        if math.isinf(high):
            return f"{name} >= {low:g}"
        return f"{name} < {high:g}" if math.isinf(low) else f"{low:g} <= {name} < {high:g}"


def _is_averaged(field: Field) -> bool:
    return field.kind is Kind.IMAGE or math.prod(field.shape) > _MOST_ELEMENTS
