"""A decision tree that divides steps wherever the reasoning given for them differs.

It splits on the action first, and then on the observation too, so a leaf is an action in a kind of
situation. Two wordings of one act give no cause to split, and end up in the same leaves.
"""

import math
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

MOST_SPLITS = 400
_FEWEST_ROWS = 5  # on each side of a split
_SEARCHED_CELLS = 100_000  # rows x features
_FEWEST_SEARCHED_ROWS = 1000
_WIDEST_MARGIN = 0.02  # standard deviations
_SIGNIFICANT = 2.0  # standard errors of the held-out gain


class Node(NamedTuple):
    feature: int = -1  # -1 for a leaf
    threshold: float = 0.0
    margin: float = 0.0
    below: int = 0  # the child for values under the threshold; the other comes next


def grow(
    features: np.ndarray,
    action_features: int,
    labels: np.ndarray,
    episodes: np.ndarray,
    roots: np.ndarray,
    root_count: int,
) -> tuple[list[Node], np.ndarray]:
    """The nodes, of which the first are the roots, and each row's leaf.

    `features` is [rows, features], with the action's first.
    """
    nodes, leaves, random = [Node()] * root_count, roots.copy(), np.random.default_rng(0)
    shuffled = random.permutation(len(roots))
    by_root = shuffled[np.argsort(roots[shuffled], kind="stable")]
    starts = np.cumsum(np.bincount(roots, minlength=root_count))[:-1]
    waiting = deque(
        (root, rows, action_features) for root, rows in enumerate(np.split(by_root, starts))
    )
    while waiting and len(nodes) < root_count + 2 * MOST_SPLITS:
        node, rows, width = waiting.popleft()
        searched = rows[: max(_SEARCHED_CELLS // max(width, 1), _FEWEST_SEARCHED_ROWS)]
        split = _best_split(features[searched, :width], labels[searched])
        if split is not None:
            above = features[rows, split[0]] >= split[1]
            if _is_significant(above, labels[rows], episodes[rows], width):
                nodes[node], leaves[rows] = Node(*split, len(nodes)), len(nodes) + above
                waiting += [(len(nodes), rows[~above], width), (len(nodes) + 1, rows[above], width)]
                nodes += [Node(), Node()]
                continue
        if width < features.shape[1]:
            waiting.append((node, rows, features.shape[1]))
    return nodes, leaves


def find_leaves(nodes: list[Node], at: int, read: Callable[[int], float]) -> list[int]:
    """One leaf, or more for a value so near a threshold that the data doesn't show its side."""
    while (node := nodes[at]).feature >= 0:
        distance = read(node.feature) - node.threshold
        if abs(distance) < node.margin:
            return find_leaves(nodes, node.below, read) + find_leaves(nodes, node.below + 1, read)
        at = node.below + (distance >= 0)
    return [at]


def _best_split(features: np.ndarray, labels: np.ndarray) -> tuple[int, float, float] | None:
    """The feature, threshold and margin that best explain the labels."""
    size, totals = len(labels), np.bincount(labels)
    if size < 2 * _FEWEST_ROWS or not features.size or np.count_nonzero(totals) < 2:
        return None
    order = np.argsort(features.T, axis=1)
    values, ordered = np.take_along_axis(features.T, order, 1), labels[order]
    earlier = np.empty_like(order)  # rows of the same label
    ranks = np.arange(size) - np.repeat(totals.cumsum() - totals, totals)
    np.put_along_axis(earlier, np.argsort(ordered, axis=1, kind="stable"), ranks, 1)
    n_log_n = np.arange(size + 1) * np.log(np.arange(size + 1).clip(1))
    rises = np.diff(n_log_n)
    gains = (rises[earlier] - rises[totals[ordered] - 1 - earlier]).cumsum(1)[:, :-1]
    gains -= n_log_n[1:-1] + n_log_n[-2:0:-1]
    # A threshold is as likely anywhere, so a wide gap in the data is the likelier place for it.
    shares = np.diff(values) / np.ptp(values, axis=1, keepdims=True).clip(1e-300)
    gains += np.log(shares, out=np.full_like(shares, -np.inf), where=shares > 0)
    gains[:, : _FEWEST_ROWS - 1] = gains[:, size - _FEWEST_ROWS :] = -np.inf
    feature, at = np.unravel_index(gains.argmax(), gains.shape)
    if gains[feature, at] == -np.inf:
        return None
    before, _, low, high, _, after = values[feature, at - 2 : at + 4].tolist()
    margin = (high - low) / 3  # most of a gap in the data belongs to both sides
    if (values[feature] % 1).any():  # and where there is no gap, so do the nearest few rows
        margin = max(margin, min((after - before) / 2, _WIDEST_MARGIN * values[feature].std()))
    return int(feature), _round_between(low, high), float(f"{margin:.2g}")


def _round_between(low: float, high: float) -> float:
    """A short number near the middle, which reads well and is no row's own value."""
    middle, gap = (low + high) / 2, high - low
    tries = (round(middle, digits) for digits in count(-math.ceil(math.log10(gap)) - 1))
    return next(each for each in tries if abs(each - middle) <= gap / 8)


def _is_significant(
    above: np.ndarray, labels: np.ndarray, episodes: np.ndarray, features: int
) -> bool:
    """Whether the split helps to predict each episode's labels from the other episodes'.

    Steps of one episode are alike, so counting them as independent would tell wordings apart by
    where each happened to be used.
    """

    def elsewhere(keys: np.ndarray) -> np.ndarray:
        """For each row, how many rows of other episodes have its key."""
        _, pairs, own = np.unique(
            keys * (episodes.max() + 1) + episodes, return_inverse=True, return_counts=True
        )
        return np.bincount(keys)[keys] - own[pairs]

    labels, side = labels.astype(np.int64), above.astype(np.int64)
    seen = elsewhere(labels)
    before = seen.clip(1) / elsewhere(0 * side).clip(1)
    pairs = len(np.unique(labels * (episodes.max() + 1) + episodes))
    prior = 0.5 * len(np.unique(labels)) * len(labels) / pairs
    after = (elsewhere(2 * labels + side) + prior * before) / (elsewhere(side) + prior)
    gains = np.bincount(episodes, np.log(after / before) * (seen > 0))
    choice = math.log(features * np.count_nonzero(gains) + 1)  # nats spent on picking this split
    return gains.sum() > max(_SIGNIFICANT * np.linalg.norm(gains), choice)
