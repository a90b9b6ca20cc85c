"""Products with each frame's own sources that neither copy them nor visit padding, on a CPU.

A source's key is its row of a table of states, followed by its features.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from thinkaloud.acting.source_features import BLOCK

_NEGLIGIBLE = np.float32(1e-6)  # of a query's total weight


def source_product(
    values: Tensor, table: Tensor, index: Tensor, features: Tensor, transposed: bool
) -> Tensor:
    """`values @ keys`, or `values @ keys.mT`. An index of 0 ends a frame's sources."""
    if values.requires_grad or table.requires_grad:
        return _SourceProduct.apply(values, table, index, features, transposed)
    size = index.shape[1] if transposed else BLOCK + features.shape[2]
    product = np.zeros((*values.shape[:2], size), np.float32)
    kernel = _dot if transposed else _add_up
    kernel(_array(values), _array(table), index.numpy(), features.numpy(), product)
    return torch.from_numpy(product)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


class _SourceProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, table: Tensor, *rest: Any) -> Tensor:
        ctx.operands = values.detach().float(), table.detach(), *rest
        return source_product(*ctx.operands)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        values, table, index, features, transposed = ctx.operands
        weights, vectors = (upstream, values) if transposed else (values, upstream)
        of_table = np.zeros(table.shape, np.float32)
        _spread(_array(weights), _array(vectors), index.numpy(), of_table)
        of_values = source_product(upstream, table, index, features, not transposed)
        return of_values, torch.from_numpy(of_table), None, None, None


@njit(cache=True, fastmath=True)
def _load(table: np.ndarray, index: np.ndarray, features: np.ndarray, keys: np.ndarray) -> int:
    """One frame's keys, and their count."""
    for source in range(len(index)):
        row = np.uint32(index[source])
        if row == 0:
            return source
        for at in range(BLOCK):
            keys[source, at] = table[row, at]
        for start in range(0, features.shape[1], BLOCK):
            for at in range(BLOCK):
                keys[source, np.uint32(BLOCK + start + at)] = features[
                    source, np.uint32(start + at)
                ]
    return len(index)


@njit(cache=True, fastmath=True)
def _dot(
    queries: np.ndarray, table: np.ndarray, index: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    """Four queries at once share the reading of a key. The last may repeat."""
    keys, last = np.empty((index.shape[1], queries.shape[2]), np.float32), queries.shape[1] - 1
    for frame in range(len(index)):
        count, own = _load(table, index[frame], features[frame], keys), queries[frame]
        for a in range(0, last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for source in range(count):
                of_a = of_b = of_c = of_d = np.float32(0)
                for at in range(keys.shape[1]):
                    key = keys[source, at]
                    of_a, of_b = of_a + own[a, at] * key, of_b + own[b, at] * key
                    of_c, of_d = of_c + own[c, at] * key, of_d + own[d, at] * key
                out[frame, a, source], out[frame, b, source] = of_a, of_b
                out[frame, c, source], out[frame, d, source] = of_c, of_d


@njit(cache=True, fastmath=True)
def _floor(weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for source in range(len(weights)):
        total += abs(weights[source])
    return total * _NEGLIGIBLE


@njit(cache=True, fastmath=True)
def _add_up(
    weights: np.ndarray, table: np.ndarray, index: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    """Four sources at once share the writing of a sum."""
    keys = np.empty((index.shape[1], out.shape[2]), np.float32)
    for frame in range(len(index)):
        count = _load(table, index[frame], features[frame], keys)
        for query in range(weights.shape[1]):
            own, total = weights[frame, query], out[frame, query]
            floor, whole = _floor(own), count // 4 * 4
            for source in range(0, whole, 4):
                a, b, c, d = own[source], own[source + 1], own[source + 2], own[source + 3]
                if abs(a) + abs(b) + abs(c) + abs(d) > floor:
                    for at in range(len(total)):
                        first = a * keys[source, at] + b * keys[source + 1, at]
                        total[at] += first + c * keys[source + 2, at] + d * keys[source + 3, at]
            for source in range(whole, count):
                for at in range(len(total)):
                    total[at] += own[source] * keys[source, at]


@njit(cache=True, fastmath=True)
def _spread(weights: np.ndarray, vectors: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """Add each query's vector to the rows of the table that it weighs."""
    for frame in range(len(index)):
        for query in range(weights.shape[1]):
            own, floor = vectors[frame, query], _floor(weights[frame, query])
            for source in range(index.shape[1]):
                row, weight = np.uint32(index[frame, source]), weights[frame, query, source]
                if row == 0:
                    break
                if abs(weight) > floor:
                    for at in range(BLOCK):
                        out[row, at] += weight * own[at]
