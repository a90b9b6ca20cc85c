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
_FEW_UNUSUAL = 0.1  # actions, per episode


class Symbols(NamedTuple):
    grid: str | None  # the field whose cells are remembered
    cells: list[list[int]]  # a value for each channel
    categories: list[list[Any]]  # a field's name, and an index into its multi-hot features


def survey_symbols(fields: Sequence[Field], episodes: Iterable[Episode]) -> Symbols | None:
    """None if episodes are short, if little comes back, or if the present decides the action."""
    grid = next((f for f in fields if is_small_grid(f) and math.prod(f.sizes) < _MOST_CODES), None)
    discrete = [each for each in fields if each is grid or each.kind is Kind.CATEGORY]
    found: Counter[tuple[str, int]] = Counter()  # episodes, by field and symbol
    usual: dict[int, bytes] = {}  # the first action that followed each row of symbols
    steps = count = returns = unusual = 0
    for episode in filter(len, episodes) if discrete else ():
        codes = {f.name: _codes(f, episode.observations[f.name][: len(episode)]) for f in discrete}
        for name, each in codes.items():
            returns += _returns(each)
            found.update((name, symbol) for symbol in np.unique(each).tolist())
        for row, action in zip(np.hstack([*codes.values()]), episode.actions, strict=True):
            unusual += usual.setdefault(hash(row.tobytes()), action.tobytes()) != action.tobytes()
        steps, count = steps + len(episode), count + 1
        if steps > _SURVEYED_STEPS:
            break
    is_decided = len(usual) < steps / 2 and unusual < _FEW_UNUSUAL * count
    if steps <= _SHORT * count or returns < _FEWEST_RETURNS * steps or is_decided:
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
        return np.asarray(np.ravel_multi_index(tuple(rows.transpose(2, 0, 1)), sizes))
    starts = np.cumsum([0, *sizes * elements])[:-1]
    return rows.reshape(len(rows), len(starts)) + starts


def _returns(codes: np.ndarray) -> int:
    steps = len(codes)
    symbols, at = np.divmod(np.unique(codes * steps + np.arange(steps)[:, None]), steps)
    return int(((np.diff(symbols) == 0) & (np.diff(at) > _AWAY)).sum())
