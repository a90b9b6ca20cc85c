"""Which symbols are worth remembering: those that come and go."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import is_small_grid

MOST_SYMBOLS = 96
_MOST_CODES = 1 << 40  # so that a code times a step fits in 64 bits
_SURVEYED_STEPS = 50_000
_SHORT = 24  # steps, over which an LSTM remembers well enough
_AWAY = 8  # steps for which a symbol must be gone before it counts as coming back
_FEWEST_RETURNS = 0.02  # of all symbols together, per step


class Symbols(NamedTuple):
    grid: str | None  # the field whose cells are remembered
    cells: list[list[int]]  # a value for each channel
    categories: list[list[Any]]  # a field's name, and an index into its multi-hot features


def survey_symbols(fields: Sequence[Field], episodes: Iterable[Episode]) -> Symbols | None:
    """None if episodes are short, or if little goes away and comes back."""
    grid = next((f for f in fields if is_small_grid(f) and math.prod(f.sizes) < _MOST_CODES), None)
    categories = [each for each in fields if each.kind is Kind.CATEGORY]
    found: Counter[tuple[str, int]] = Counter()  # episodes, by field and symbol
    steps = count = returns = 0
    for episode in episodes if grid or categories else ():
        for field in (*filter(None, [grid]), *categories):
            codes = _codes(field, episode.observations[field.name][: len(episode)])
            symbols, at = np.divmod(np.unique(codes * len(codes) + _steps(codes)), len(codes))
            returns += int(((np.diff(symbols) == 0) & (np.diff(at) > _AWAY)).sum())
            found.update((field.name, symbol) for symbol in np.unique(symbols).tolist())
        steps, count = steps + len(episode), count + 1
        if steps > _SURVEYED_STEPS:
            break
    if steps <= _SHORT * count or returns < _FEWEST_RETURNS * steps:
        return None
    kept = sorted(key for key, _ in found.most_common(MOST_SYMBOLS))
    cells = [
        [int(value) for value in np.unravel_index(code, grid.sizes)]
        for name, code in kept
        if grid and name == grid.name
    ]
    others = [[name, code] for name, code in kept if not (grid and name == grid.name)]
    return Symbols(grid.name if grid and cells else None, cells, others)


def _codes(field: Field, values: np.ndarray) -> np.ndarray:
    """[steps, elements]: a number for each cell's channels together, or for each category."""
    elements, sizes = math.prod(field.shape) // len(field.sizes), field.sizes
    rows = values.reshape(len(values), elements, len(sizes)).astype(np.int64)
    if field.kind is Kind.GRID:
        return np.ravel_multi_index(tuple(rows.transpose(2, 0, 1)), sizes)
    starts = np.cumsum([0, *sizes * elements])[:-1]
    return rows.reshape(len(rows), len(starts)) + starts


def _steps(codes: np.ndarray) -> np.ndarray:
    return np.arange(len(codes))[:, None]
