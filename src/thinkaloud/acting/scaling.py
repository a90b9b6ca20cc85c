"""Bringing numbers to unit scale, so that a few odd readings don't hide the rest."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.images import shrink
from thinkaloud.core.spaces import Columns, Field, Kind

_SAMPLED_NUMBERS = 2_000_000
_FEWEST_ROWS = 1000
_OUTLYING = 10  # median deviations
_MANY_VALUES, _MOST_OUTLIERS = 100, 0.05  # with so many distinct values, this share of them
_KNEE = 8.0
_NO_LIMIT = 1e30
_NEARLY_CONSTANT = 1e-5  # a spread under this, or under this share of the centre
_DRIFT = 4  # reaches, beyond which such a column says nothing, and is read as its centre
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
        return Scale(self.centre, (widening * np.array(self.spread)).tolist())


class Standardiser:
    """[rows, ...] in the user's units to [rows, elements]."""

    def __init__(self, scale: Sequence[Any]) -> None:
        self.scale = Scale(*map(np.asarray, Scale(*scale)))
        self._linear = np.minimum(self.scale.knee, self.scale.limit)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        centre, spread, knee, limit, reach = self.scale
        standard = (values.reshape(len(values), len(centre)) - centre) / spread
        if (abs(standard) > self._linear).any():
            drifted = (limit == reach) & (abs(standard) > _DRIFT * reach)
            standard = np.where(drifted, 0, standard.clip(-limit, limit))
            linear = standard.clip(-knee, knee)
            standard = linear + np.copysign(np.log1p(abs(standard - linear)), standard)
        return standard.astype(np.float32)


def resized_frames(field: Field, frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[rows, height, width, 3] bytes."""
    if frames.dtype != np.uint8:
        low, high = field.low[0], field.high[0]
        frames = ((frames - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8)
    return frames if frames.shape[1:] == shape else shrink(frames, shape)


def measure_scale(values: np.ndarray) -> Scale:
    columns = values.reshape(len(values), -1).T.astype(np.float64)
    return Scale(*np.array([_measure(column) for column in columns]).T.tolist())


def _measure(column: np.ndarray) -> Scale:
    """The mean and standard deviation without the outliers, rounded so that no row shows."""
    # A repeated value has less say, since it may be a flag's zero or a code for "no reading".
    distinct, counts = np.unique(column, return_counts=True)
    if len(distinct) == 1:  # nothing can be learned from it, so another reading mustn't matter
        return Scale(distinct[0], 1e-6, _KNEE, 0, 0)
    middle = _weighted_median(distinct, counts**0.5)
    others = distinct != middle
    typical = _weighted_median(abs(distinct - middle)[others], counts[others] ** 0.5)
    bound = _OUTLYING * typical
    if len(distinct) >= _MANY_VALUES:  # a signal that settles has a tiny median, and no outliers
        bound = max(bound, np.quantile(abs(distinct - middle), 1 - _MOST_OUTLIERS, method="lower"))
    usual = column[abs(column - middle) <= bound]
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


def sample_rows(fields: Sequence[Field], batches: Iterable[Columns]) -> Columns:
    """A random sample of each field's rows, of bounded size. Numbers keep their extremes."""
    samples = {field.name: _RowSample(field) for field in fields}
    for columns in batches if fields else ():
        for name, sample in samples.items():
            sample.add(columns[name])
    return {name: np.concatenate(each.kept + each.extremes) for name, each in samples.items()}


class _RowSample:
    def __init__(self, field: Field) -> None:
        self.field, self.most = field, max(_FEWEST_ROWS, _SAMPLED_NUMBERS // math.prod(field.shape))
        self.random, self.share, self.count = np.random.default_rng(0), 1.0, 0
        self.kept: list[np.ndarray] = []
        self.extremes: list[np.ndarray] = []

    def add(self, rows: np.ndarray) -> None:
        self.kept.append(rows.copy() if self.share == 1 else self._thinned(rows, self.share))
        self.count += len(self.kept[-1])
        while self.count > self.most:
            self.kept = [self._thinned(np.concatenate(self.kept), 0.5)]
            self.count, self.share = len(self.kept[0]), self.share / 2

    def _thinned(self, rows: np.ndarray, share: float) -> np.ndarray:
        if self.field.kind is Kind.NUMBER:
            seen = np.concatenate([rows, *self.extremes])
            self.extremes = [np.stack([seen.min(0), seen.max(0)])]
        return rows[self.random.random(len(rows)) < share]
