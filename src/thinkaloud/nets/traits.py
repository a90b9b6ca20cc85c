"""Products with the multi-hot traits of things, which on a CPU visit only the ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from thinkaloud.nets.fields import multi_hot


class Traits:
    """`symbols` is [batch, things, attributes], of which each row's first `counts` are real."""

    def __init__(self, symbols: np.ndarray, counts: np.ndarray, sizes: Sequence[int]) -> None:
        self.symbols, self.counts, self.sizes = np.ascontiguousarray(symbols), counts, sizes
        self.offsets = np.cumsum([0, *sizes], dtype=np.uint32)
        self._dense: Tensor | None = None

    def take(self, rows: np.ndarray) -> Traits:
        return Traits(self.symbols[rows], self.counts[rows], self.sizes)

    def score(self, queries: Tensor) -> Tensor:
        """[batch, queries, traits] to [batch, queries, things]: the sum over a thing's traits."""
        if queries.is_cpu:
            return _product(queries, self, True)
        return queries @ self.dense(queries.device).mT

    def blend(self, weights: Tensor) -> Tensor:
        """[batch, queries, things] to [batch, queries, traits]: the transpose of `score`."""
        if weights.is_cpu:
            return _product(weights, self, False)
        return weights @ self.dense(weights.device)

    def dense(self, device: torch.device) -> Tensor:
        if self._dense is None:
            real = np.arange(self.symbols.shape[1]) < self.counts[:, None]
            hot = multi_hot(self.symbols, self.sizes, device)
            self._dense = hot * torch.from_numpy(real[..., None]).to(device)
        return self._dense


def _product(values: Tensor, traits: Traits, scoring: bool) -> Tensor:
    if values.requires_grad:
        return _Product.apply(values, traits, scoring)
    kernel, given = _score if scoring else _blend, values.float().contiguous().numpy()
    return torch.from_numpy(kernel(given, traits.symbols, traits.counts, traits.offsets))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, traits: Traits, scoring: bool) -> Tensor:
        ctx.traits, ctx.scoring = traits, scoring
        return _product(values.detach(), traits, scoring)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return _product(upstream, ctx.traits, not ctx.scoring), None, None


@njit(cache=True, inline="always")
def _trait(symbol: int, attribute: int, offsets: np.ndarray) -> np.uint32:
    """Clamped, since compiled code doesn't check its bounds."""
    return np.uint32(min(offsets[attribute] + np.uint32(symbol), offsets[attribute + 1] - 1))


@njit(cache=True, inline="always")
def _four_from(first: int, count: int) -> tuple[int, int, int, int]:
    """The kernels take four queries at once, to share the lookups. The last may repeat."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@njit(cache=True)
def _score(
    queries: np.ndarray, symbols: np.ndarray, counts: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    scores = np.zeros((len(queries), queries.shape[1], symbols.shape[1]), np.float32)
    for row in range(len(queries)):
        for first in range(0, queries.shape[1], 4):
            a, b, c, d = _four_from(first, queries.shape[1])
            for thing in range(counts[row]):
                of_a = of_b = of_c = of_d = np.float32(0)
                for attribute in range(symbols.shape[2]):
                    trait = _trait(symbols[row, thing, attribute], attribute, offsets)
                    of_a += queries[row, a, trait]
                    of_b += queries[row, b, trait]
                    of_c += queries[row, c, trait]
                    of_d += queries[row, d, trait]
                scores[row, a, thing], scores[row, b, thing] = of_a, of_b
                scores[row, c, thing], scores[row, d, thing] = of_c, of_d
    return scores


@njit(cache=True)
def _blend(
    weights: np.ndarray, symbols: np.ndarray, counts: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    blends = np.zeros((len(weights), weights.shape[1], np.int64(offsets[-1])), np.float32)
    for row in range(len(weights)):
        for first in range(0, weights.shape[1], 4):
            a, b, c, d = _four_from(first, weights.shape[1])
            for thing in range(counts[row]):
                of_a, of_b = weights[row, a, thing], weights[row, b, thing]
                of_c, of_d = weights[row, c, thing], weights[row, d, thing]
                for attribute in range(symbols.shape[2]):
                    trait = _trait(symbols[row, thing, attribute], attribute, offsets)
                    # All four are read before any is written, so a repeat adds nothing.
                    to_a, to_b = blends[row, a, trait] + of_a, blends[row, b, trait] + of_b
                    to_c, to_d = blends[row, c, trait] + of_c, blends[row, d, trait] + of_d
                    blends[row, a, trait], blends[row, b, trait] = to_a, to_b
                    blends[row, c, trait], blends[row, d, trait] = to_c, to_d
    return blends
