"""How well inferred subtasks agree with the true ones."""

from collections.abc import Iterable

import numpy as np

from thinkaloud.core.spans import spans_of


def segmental_f1(pairs: Iterable[tuple[np.ndarray, np.ndarray]], overlap: float = 0.5) -> float:
    """Over all the spans of some episodes, each given as its true and its guessed labels.

    A guessed span is right if its intersection over union with a true one of the same label is at
    least `overlap`, and no earlier guess has taken that one (Lea et al., 2017).
    """
    right = total = 0
    for truths, guesses in (map(spans_of, pair) for pair in pairs):
        taken = set()
        for start, stop, label in guesses:
            shares = {
                first: (min(stop, last) - max(start, first)) / (max(stop, last) - min(start, first))
                for first, last, other in truths
                if other == label
            }
            if shares and shares[best := max(shares, key=shares.__getitem__)] >= overlap:
                taken.add(best)
        right, total = right + len(taken), total + len(truths) + len(guesses)
    return 2 * right / total
