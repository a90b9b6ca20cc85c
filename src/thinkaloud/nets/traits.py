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

    def take(self, rows: np.ndarray) -> "Traits":
        return Traits(self.symbols[rows], self.counts[rows], self.sizes)

    def score(self, queries: Tensor) -> Tensor:
        """[batch, queries, traits] to [batch, queries, things]: the sum over a thing's traits."""
        if queries.is_cpu:
            return _Product.apply(queries, self, True)
        return queries @ self.dense(queries.device).mT

    def blend(self, weights: Tensor) -> Tensor:
        """[batch, queries, things] to [batch, queries, traits]: the transpose of `score`."""
        if weights.is_cpu:
            return _Product.apply(weights, self, False)
        return weights @ self.dense(weights.device)

    def dense(self, device: torch.device) -> Tensor:
        if self._dense is None:
            real = np.arange(self.symbols.shape[1]) < self.counts[:, None]
            hot = multi_hot(self.symbols, self.sizes, device)
            self._dense = hot * torch.from_numpy(real[..., None]).to(device)
        return self._dense


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, traits: Traits, scoring: bool) -> Tensor:
        ctx.traits, ctx.scoring = traits, scoring
        given = values.detach().float().contiguous().numpy()
        kernel = _score if scoring else _blend
        return torch.from_numpy(kernel(given, traits.symbols, traits.counts, traits.offsets))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(upstream, ctx.traits, not ctx.scoring), None, None


@njit(cache=True, inline="always")
def _trait(symbol: int, attribute: int, offsets: np.ndarray) -> np.uint32:
    """Clamped, since compiled code doesn't check its bounds."""
    return np.uint32(min(offsets[attribute] + np.uint32(symbol), offsets[attribute + 1] - 1))


@njit(cache=True)
def _score(
    queries: np.ndarray, symbols: np.ndarray, counts: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    scores = np.zeros((len(queries), queries.shape[1], symbols.shape[1]), np.float32)
    traits = np.empty(symbols.shape[2], np.uint32)
    for row in range(len(queries)):
        for thing in range(counts[row]):
            for attribute in range(len(traits)):
                traits[attribute] = _trait(symbols[row, thing, attribute], attribute, offsets)
            for query in range(queries.shape[1]):
                total = np.float32(0)
                for attribute in range(len(traits)):
                    total += queries[row, query, traits[attribute]]
                scores[row, query, thing] = total
    return scores


@njit(cache=True)
def _blend(
    weights: np.ndarray, symbols: np.ndarray, counts: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    blends = np.zeros((len(weights), weights.shape[1], np.int64(offsets[-1])), np.float32)
    traits = np.empty(symbols.shape[2], np.uint32)
    for row in range(len(weights)):
        for thing in range(counts[row]):
            for attribute in range(len(traits)):
                traits[attribute] = _trait(symbols[row, thing, attribute], attribute, offsets)
            for query in range(weights.shape[1]):
                weight = weights[row, query, thing]
                for attribute in range(len(traits)):
                    blends[row, query, traits[attribute]] += weight
    return blends
