"""Bringing numbers to unit scale, so that a few odd readings don't hide the rest."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from thinkaloud.core.spaces import Columns, Field, Kind

type Scales = Mapping[str, Sequence[Any]]
"""A `Scale` for each numeric field, as JSON."""

_SAMPLED_NUMBERS = 2_000_000
_FEWEST_ROWS = 1000
_OUTLYING = 10  # median deviations
_KNEE = 8.0
_NO_LIMIT = 1e30
_NEARLY_CONSTANT = 1e-5  # a spread under this, or under this share of the centre
_CODE_SPREADS, _CODE_SIZE = 1000, 100  # a value beyond both is a code such as -9999


class Scale(NamedTuple):
    """A value for each element, or one for all. All but the first two are in spreads."""

    centre: Any
    spread: Any
    knee: Any = 20.0  # an input grows logarithmically beyond it
    limit: Any = 20.0  # and not at all beyond this
    reach: Any = 0.0  # how far out the real values go

    def for_targets(self) -> Scale:
        """Linear, and wide enough that a network can output the rarest value."""
        widening = np.maximum(1, np.array(self.reach) / _KNEE)
        return Scale(self.centre, (self.spread * widening).tolist())


def standardise(values: np.ndarray, scale: Sequence[Any]) -> Tensor:
    """[rows, ...] in the user's units to [rows, elements]."""
    centre, spread, knee, limit, _ = map(np.asarray, Scale(*scale))
    standard = ((values.reshape(len(values), len(centre)) - centre) / spread).clip(-limit, limit)
    linear = standard.clip(-knee, knee)
    tail = np.copysign(np.log1p(abs(standard - linear)), standard)
    return torch.from_numpy((linear + tail).astype(np.float32))


def unstandardise(standard: np.ndarray, scale: Sequence[Any]) -> np.ndarray:
    """[..., elements] back in the user's units."""
    centre, spread, knee, *_ = map(np.asarray, Scale(*scale))
    linear = standard.clip(-knee, knee)
    return centre + spread * (linear + np.copysign(np.expm1(abs(standard - linear)), standard))


def measure_scales(fields: Sequence[Field], batches: Iterable[Columns]) -> dict[str, list]:
    samples = {f.name: _RowSample(math.prod(f.shape)) for f in fields if f.kind is Kind.NUMBER}
    for columns in batches if samples else ():
        for name, sample in samples.items():
            sample.add(columns[name])
    return {
        name: np.array([_measure(column) for column in sample.rows().T]).T.tolist()
        for name, sample in samples.items()
    }


def _measure(column: np.ndarray) -> Scale:
    """The mean and standard deviation without the outliers, rounded so that no row shows."""
    # A repeated value has less say, since it may be a flag's zero or a code for "no reading".
    distinct, counts = np.unique(column, return_counts=True)
    if len(distinct) == 1:  # nothing can be learned from it, so another reading mustn't matter
        return Scale(distinct[0], abs(distinct[0]) * 1e-3 or 1e-3, _KNEE, 0, 0)
    middle = _weighted_median(distinct, counts**0.5)
    others = distinct != middle
    typical = _weighted_median(abs(distinct - middle)[others], counts[others] ** 0.5)
    usual = column[abs(column - middle) <= _OUTLYING * typical]
    digits = 1 - math.floor(math.log10(usual.std() or typical))
    centre, spread = round(usual.mean(), digits), round(usual.std() or typical, digits)

    distances = abs(distinct - centre)
    real = distances[distances <= max(_CODE_SPREADS * spread, _CODE_SIZE)]
    reach = float(f"{math.ceil(real.max() / spread):.2g}")
    # The slightest drift would take a nearly constant column far from all that was seen.
    steady = spread < _NEARLY_CONSTANT * max(1, abs(centre))
    return Scale(centre, spread, _KNEE, reach if steady else _NO_LIMIT, reach)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return np.quantile(values, 0.5, weights=weights, method="inverted_cdf").item()


class _RowSample:
    """A random sample of bounded size, which also keeps each column's extremes."""

    def __init__(self, width: int) -> None:
        self._width, self._most = width, max(_FEWEST_ROWS, _SAMPLED_NUMBERS // width)
        self._random, self._share = np.random.default_rng(0), 1.0
        self._kept: list[np.ndarray] = []
        self._count = 0
        self._low, self._high = np.full(width, np.inf), np.full(width, -np.inf)

    def add(self, values: np.ndarray) -> None:
        rows = values.reshape(-1, self._width).astype(np.float64)
        self._low = np.minimum(self._low, rows.min(0, initial=np.inf))
        self._high = np.maximum(self._high, rows.max(0, initial=-np.inf))
        self._kept.append(rows[self._random.random(len(rows)) < self._share])
        self._count += len(self._kept[-1])
        while self._count > self._most:
            rows = np.concatenate(self._kept)
            self._kept = [rows[self._random.random(len(rows)) < 0.5]]
            self._count, self._share = len(self._kept[0]), self._share / 2

    def rows(self) -> np.ndarray:
        if not self._count:
            return np.zeros((1, self._width))
        return np.vstack([*self._kept, *([self._low, self._high] if self._share < 1 else [])])
