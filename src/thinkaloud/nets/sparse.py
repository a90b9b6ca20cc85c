"""Products with multi-hot features that visit only the ones. See benchmarks/entities.py."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor


def sparse_product(values: Tensor, ones: Tensor, size: int, transposed: bool) -> Tensor:
    """`values @ features`, or `values @ features.mT`, on a CPU.

    `ones` is [batch, entities, attributes]: the indices, below `size`, at which each entity's
    features are 1. A negative one in the first attribute ends the row's entities.
    """
    if values.requires_grad:
        return _SparseProduct.apply(values, ones, size, transposed)
    product = np.zeros((*values.shape[:2], ones.shape[1] if transposed else size), np.float32)
    kernel = _gather if transposed else _scatter
    kernel(values.float().contiguous().numpy(), ones.numpy(), product)
    return torch.from_numpy(product)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, ones: Tensor, size: int, transposed: bool) -> Tensor:
        ctx.adjoint = ones, size, not transposed
        return sparse_product(values.detach(), ones, size, transposed)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        return sparse_product(upstream, *ctx.adjoint), None, None, None


@njit(cache=True)
def _gather(queries: np.ndarray, ones: np.ndarray, scores: np.ndarray) -> None:
    """Four queries at once share the lookups. The last may repeat."""
    last = queries.shape[1] - 1
    for row in range(len(ones)):
        for a in range(0, last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for entity in range(ones.shape[1]):
                if ones[row, entity, 0] < 0:
                    break
                of_a = of_b = of_c = of_d = np.float32(0)
                for attribute in range(ones.shape[2]):
                    index = np.uint32(ones[row, entity, attribute])
                    of_a, of_b = of_a + queries[row, a, index], of_b + queries[row, b, index]
                    of_c, of_d = of_c + queries[row, c, index], of_d + queries[row, d, index]
                scores[row, a, entity], scores[row, b, entity] = of_a, of_b
                scores[row, c, entity], scores[row, d, entity] = of_c, of_d


@njit(cache=True)
def _scatter(weights: np.ndarray, ones: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(ones)):
        for entity in range(ones.shape[1]):
            if ones[row, entity, 0] < 0:
                break
            for query in range(weights.shape[1]):
                weight = weights[row, query, entity]
                for attribute in range(ones.shape[2]):
                    sums[row, query, np.uint32(ones[row, entity, attribute])] += weight
