"""Attention over a set of things, and messages between the places that they are in.

Things stay as multi-hot traits. A query scores each trait and a thing's score is the sum, so no
network runs once per thing, and no gradient flows to the things.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.nets.fields import FLAT_CELLS
from thinkaloud.nets.traits import Traits
from thinkaloud.nets.vocabulary import round_up


class Things(NamedTuple):
    traits: Traits
    bias: Tensor  # [batch, 1 or heads, things], added to scores; minus infinity for padding
    places: tuple[Tensor, Tensor] | None = None  # [batch, things, places]: near and far one-hots

    def take(self, rows: np.ndarray) -> Things:
        chosen = torch.from_numpy(rows).to(self.bias.device)
        return Things(self.traits.take(rows), self.bias.index_select(0, chosen))


class ThingSource:
    """Makes things of a memory's set, or else of the cells of a small grid."""

    def __init__(self, field: Field) -> None:
        self.field = field
        is_set = field.kind is Kind.SET
        self.sizes = field.sizes[:-2] if is_set else (*field.sizes, *field.shape[:2])
        self.traits = round_up(sum(self.sizes), 16)  # which the matrix kernels much prefer
        self.sizes = (*self.sizes[:-1], self.traits - sum(self.sizes[:-1]))
        self.places = field.sizes[-1] if is_set else 0

    @classmethod
    def among(cls, fields: Sequence[Field]) -> ThingSource | None:
        sets = [field for field in fields if field.kind is Kind.SET]
        grids = [f for f in fields if f.kind is Kind.GRID and math.prod(f.shape[:2]) <= FLAT_CELLS]
        return next(map(cls, sets + grids), None)

    def __call__(self, columns: Columns, device: torch.device) -> Things:
        values = columns[self.field.name]
        if self.field.kind is Kind.GRID:
            cells = values.reshape(len(values), -1, len(self.field.sizes))
            positions = np.indices(self.field.shape[:2]).reshape(2, -1).T
            symbols = np.dstack([cells, np.broadcast_to(positions, (*cells.shape[:2], 2))])
            traits = Traits(symbols, np.full(len(cells), cells.shape[1]), self.sizes)
            return Things(traits, torch.zeros(len(cells), 1, cells.shape[1], device=device))
        counts = np.count_nonzero(values[:, :, 0], axis=1)
        values = values[:, : round_up(counts.max() + 1, 8)]
        # The first empty row stays, for attention to rest on when nothing fits.
        traits = Traits(values[:, :, :-2], np.minimum(counts + 1, values.shape[1]), self.sizes)
        padding = np.arange(values.shape[1]) > counts[:, None, None]
        bias = torch.from_numpy(np.where(padding, -np.inf, 0)).to(device, torch.float32)
        numbers = torch.arange(1, self.places + 1, dtype=torch.uint8, device=device)
        near, far = (
            (torch.tensor(values[:, :, [column]], device=device) == numbers).float()
            for column in (-2, -1)
        )
        return Things(traits, bias, (near, far))


class Glance(nn.Module):
    """Several heads each pick among the things, for [batch, width] or [batch, steps, width]."""

    def __init__(self, width: int, traits: int, heads: int) -> None:
        super().__init__()
        self.heads, self.traits = heads, traits
        self.query = nn.Linear(width, heads * traits)
        self.output = nn.Linear(heads * traits, width)

    def forward(self, state: Tensor, things: Things) -> Tensor:
        count, _, size = things.bias.shape
        scores = things.traits.score(self.query(state).view(count, -1, self.traits))
        scores = scores.view(count, -1, self.heads, size) + things.bias[:, None, : self.heads]
        picked = things.traits.blend(scores.softmax(-1).view(count, -1, size))
        return self.output(picked.view(*state.shape[:-1], -1))


class PlaceGraph(nn.Module):
    """A graph network whose nodes are places, and whose edges are things in two places.

    What marks a place, which edges carry messages and what they say are all learned.
    """

    MARKS = 4
    CHANNELS = 16

    def __init__(self, width: int, traits: int, heads: int, rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self.query = nn.Linear(width, self.MARKS * traits)
        self.start = nn.Linear(self.MARKS + 1, self.CHANNELS)
        self.message = nn.Linear(self.CHANNELS, self.CHANNELS, bias=False)
        self.appeal = nn.Linear(self.CHANNELS, heads, bias=False)
        self.output = nn.Linear(self.CHANNELS, width)

    def forward(self, state: Tensor, things: Things) -> tuple[Tensor, Things]:
        """What the agent's own place has heard, and the things scored by their far places."""
        assert things.places is not None
        near, far = things.places
        scores = things.traits.score(self.query(state).view(len(state), self.MARKS, -1)).mT
        marks = (scores - 2).sigmoid()
        edges = (near * scores[..., :1].sigmoid()).mT @ far
        edges = edges + edges.mT
        marked = ((near + far).mT @ marks).clamp(max=1)
        is_own = torch.zeros_like(marked[..., :1])
        is_own[:, 0] = 1
        start = self.start(torch.cat([marked, is_own], -1)) * 2
        places = _tanh(start)
        for _ in range(self.rounds):
            places = _tanh(torch.baddbmm(start, edges, self.message(places)))
        appeal = (4 * self.appeal(places)).mT @ far.mT
        return self.output(places[:, 0]), things._replace(bias=things.bias + appeal)


def _tanh(values: Tensor) -> Tensor:
    """Through the sigmoid, whose CPU kernel is several times as fast."""
    return (2 * values).sigmoid_().mul(2).sub_(1)
