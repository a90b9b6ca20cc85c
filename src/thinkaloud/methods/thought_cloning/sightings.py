"""A learned memory with a slot for each symbol, which holds the last time that it was seen.

A slot is written whenever its symbol shows, and is never worn down by the steps in between, so
what it holds lasts for any length of episode. The levels attend to the slots as to entities.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thinkaloud.methods.thought_cloning.block import BatchLayout, scan
from thinkaloud.methods.thought_cloning.symbols import Symbols
from thinkaloud.nets.entities import Entities
from thinkaloud.nets.layers import multi_hot
from thinkaloud.nets.shared_product import SharedProduct

FEATURES = 64  # of a slot: its symbol, its offset, whether it shows now, and its record
_IDENTITY, _AXES = 20, 3
_RECORD = FEATURES - _IDENTITY - _AXES - 1
_ROW = _RECORD + _AXES + 1  # as stored: the record, its position and its time
_LIFETIMES = (2.0, 8.0, 32.0, 128.0)  # steps
# Positions must grow far larger than other weights, and as soon.
_CELL_GAIN, _MOVE_GAIN = 32.0, 4.0
_SAME_THING, _ANOTHER = 8, 0.003  # steps, and the likelihood of any cell after them
_MOVE_COST = 0.03  # so that the point rests on whatever stays put in a turn


class Remembered(NamedTuple):
    slots: Entities
    state: Tensor
    nll: Tensor | None  # of where symbols showed again, summed over a window's frames


class Sightings(nn.Module):
    """A symbol is a category's value, or the channels of a grid's cell together.

    A record is learned from the step's other fields, and from a cell's neighbours. Positions are
    learned too: each step moves a point, and each cell lies at an offset from it. Nothing says what
    the axes are, or how cells and actions lie along them. They come from predicting in which cell a
    symbol will show again.
    """

    def __init__(self, symbols: Symbols, encoders: Sequence[Any]) -> None:
        """The encoders are the plain ones, of which the last is the previous action's."""
        super().__init__()
        names = [each.field.name for each in encoders]
        self._grid = None if symbols.grid is None else names.index(symbols.grid)
        self._others = [at for at in range(len(names)) if at != self._grid]
        ends = list(accumulate((encoders[at].size for at in self._others), initial=0))
        starts = {names[at]: start for at, start in zip(self._others, ends, strict=False)}
        self._columns = [starts[name] + index for name, index in symbols.categories]
        context, self.cells = ends[-1], len(symbols.cells)
        self.slots = self.cells + len(self._columns) + 1  # the last is the episode's start
        attributes = torch.eye(self.slots - self.cells)
        if self._grid is not None:
            self.grid = GridSymbols(encoders[self._grid].field, symbols.cells, ends[-2])
            self.move = nn.Sequential(nn.Linear(2 * context, 64), nn.ReLU(), nn.Linear(64, _AXES))
            attributes = torch.block_diag(self.grid.attributes, attributes)
        self.attributes: Tensor
        self.register_buffer("attributes", attributes, persistent=False)
        self.identity = nn.Linear(attributes.shape[1], _IDENTITY + _RECORD, bias=False)
        nn.init.orthogonal_(self.identity.weight, gain=2.0)
        self.write = nn.Linear(2 * context, _RECORD)
        self.present = nn.Linear(context, _RECORD)
        self.read = nn.Linear(3 * _AXES + len(_LIFETIMES) + 3, _RECORD, bias=False)
        self.state_sizes = [context, _AXES + 1, self.slots, self.slots * _ROW]

    def forward(
        self,
        fields: Sequence[Tensor],
        plain: Sequence[Tensor],
        state: Tensor,
        layout: BatchLayout | None,
    ) -> Remembered:
        """From what the plain encoders take, and what they give."""
        grid = None if self._grid is None else fields[self._grid]
        with torch.autocast(state.device.type, enabled=False):  # positions are long sums
            context = torch.cat([plain[at].float() for at in self._others], 1)
            return self._step(context, grid, state, layout)

    def _step(
        self, context: Tensor, grid: Tensor | None, state: Tensor, layout: BatchLayout | None
    ) -> Remembered:
        last_context, point, counts, rows = state.split(self.state_sizes, 1)
        before, _, last_context = scan("last", context, last_context, layout)
        both = torch.cat([before, context], 1)
        moves = both.new_zeros(len(both), _AXES) if grid is None else _MOVE_GAIN * self.move(both)
        _, here, point = scan("sum", F.pad(moves, (0, 1), value=1.0), point, layout)

        # A category is written a step late, with the action that followed. Its slot then holds
        # the time before this one, which is the one that the present row doesn't tell.
        first = here[:, -1:] == 1
        written = torch.cat([before[:, self._columns] > 0, first], 1)
        showing = torch.cat([context[:, self._columns] > 0, first], 1)
        if grid is not None:
            view = self.grid(grid, context)
            written, showing = (torch.cat([view.counts > 0, x], 1) for x in (written, showing))
        # Few slots are written at a step, and in training only those are computed.
        chosen = torch.arange(written.numel(), device=state.device)
        ids = chosen.view_as(written)
        if layout is not None:
            chosen, ids = written.flatten().nonzero()[:, 0], written.flatten().cumsum(0) - 1
        frame, slot = chosen // self.slots, chosen % self.slots
        new = torch.cat([self.write(both), here], 1).index_select(0, frame)
        if grid is not None:
            new = new + self.grid.describe(view, frame, slot)

        # The latest row of each slot has the highest id, since an episode's frames are in order.
        held = torch.arange(counts.numel(), device=state.device).view_as(counts)
        table = torch.cat([rows.reshape(-1, _ROW), new])
        ids = (ids.view_as(written) + counts.numel()) * written
        earlier, latest, held = scan("max", ids, held, layout)
        seen_before, seen, counts = scan("sum", written.float(), counts, layout)
        # Positions learn from their own loss alone.
        record, places = (
            part.index_select(0, latest.flatten()).unflatten(0, latest.shape)
            for part in (table[:, :_RECORD], table.detach()[:, _RECORD:])
        )
        rows = table.index_select(0, held.flatten()).view_as(rows)

        nll, unit = None, 1.0
        if grid is not None:
            unit = view.offsets.detach().var(1).sum(1).add(1.0).sqrt()[:, None]
            if layout is not None:
                again = (view.counts == 1) & (seen_before[:, : self.cells] > 0)
                frame, slot = again[: layout.real].nonzero().unbind(1)
                last = table.index_select(0, earlier[frame, slot])[:, _RECORD:]
                nll = self.grid.nll(view, frame, slot, last - here.index_select(0, frame))
                nll = nll + _MOVE_COST * moves[: layout.real].norm(dim=1).sum()
        features = self._features(record, places, here.detach(), unit, seen, showing, context)
        bias = torch.where(seen > 0, 0.0, -torch.inf)[:, None]
        state = torch.cat([last_context, point, counts, rows], 1)
        product = SharedProduct(features) if features.requires_grad else None
        return Remembered(Entities(features, FEATURES, bias, None, product), state, nll)

    def _features(
        self,
        record: Tensor,
        places: Tensor,
        here: Tensor,
        unit: Any,
        seen: Tensor,
        showing: Tensor,
        context: Tensor,
    ) -> Tensor:
        # As [measures, frames, slots], since operations on a short last dimension are slow.
        where = places.permute(2, 0, 1).contiguous()
        gap = where - here.T[..., None]
        offset, age, now = gap[:-1] / unit, -gap[-1:], showing[None].float()
        far = _squashed(offset, 3.0)
        measures = [
            far,
            now,
            2 * _squashed(offset, 0.5),
            _squashed(where[:-1] / unit, 3.0),
            offset.square().sum(0, keepdim=True).add(1).log().clamp(max=5),
            _squashed(seen[None] / 16, 2.0),
            *((age / -lifetime).exp() for lifetime in _LIFETIMES),
        ]
        known = torch.cat(measures).permute(1, 2, 0)
        identity, bias = self.identity(self.attributes).split([_IDENTITY, _RECORD], 1)
        hidden = self.read(known).add_(record).add_(self.present(context)[:, None]).add_(bias)
        shown = known[..., : _AXES + 1]
        return torch.cat([identity.expand(len(record), -1, -1), shown, hidden.relu_()], 2)


def _squashed(values: Tensor, limit: float) -> Tensor:
    return limit * (values / limit).tanh()


class GridView(NamedTuple):
    symbols: Tensor  # [frames, cells + 1]: each cell's slot, or one past the last for none
    counts: Tensor  # [frames, slots]
    cells: Tensor  # [frames, slots]: one of the cells that hold each symbol
    offsets: Tensor  # [frames, cells, axes]


class GridSymbols(nn.Module):
    attributes: Tensor
    known: Tensor
    strides: Tensor
    neighbours: Tensor

    def __init__(self, field: Any, symbols: list[list[int]], observed: int) -> None:
        """The first `observed` features of a context are the observation's."""
        super().__init__()
        (height, width), count = field.shape[:2], len(symbols)
        self.size = height * width
        numbers = np.arange(self.size).reshape(height, width)
        padded = np.pad(numbers, 1, constant_values=self.size)
        beside = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
        strides = torch.tensor([*field.sizes[1:], 1]).flip(0).cumprod(0).flip(0)
        buffers = {
            "attributes": multi_hot(torch.tensor(symbols), field.sizes),
            "known": (torch.tensor(symbols) * strides).sum(1),
            "strides": strides,
            "neighbours": torch.tensor(np.stack(beside, 2)).flatten(0, 1),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        self.around = nn.Embedding(4 * (count + 1) + self.size, _RECORD)
        nn.init.normal_(self.around.weight, std=0.2)
        # No part is common to all contexts: it would be learned first, and then hold them alike.
        self.observed = observed
        self.offsets = nn.Parameter(0.003 * torch.randn(max(observed, 1), self.size * _AXES))

    def forward(self, grid: Tensor, context: Tensor) -> GridView:
        frames, count = len(grid), len(self.known)
        codes = (grid.reshape(frames, self.size, -1).long() * self.strides).sum(2)
        steps_back = torch.arange(count, 0, -1, device=grid.device).float()
        symbols = count - ((codes[..., None] == self.known).float() @ steps_back).long()
        none, numbers = codes.new_zeros(frames, count + 1), torch.arange(self.size).to(codes)
        counts = none.scatter_add(1, symbols, torch.ones_like(symbols))
        cells = none.scatter_reduce(1, symbols, numbers.expand_as(symbols), "amax")
        seen = context[:, : self.observed] if self.observed else torch.ones_like(context[:, :1])
        offsets = (_CELL_GAIN * seen @ self.offsets).unflatten(1, (self.size, _AXES))
        return GridView(F.pad(symbols, (0, 1), value=count), counts[:, :-1], cells, offsets)

    def describe(self, view: GridView, frame: Tensor, slot: Tensor) -> Tensor:
        """What these sightings add to their rows. Slots beyond the grid's get nothing."""
        count = len(self.known)
        cell = view.cells[frame, slot.clamp(max=count - 1)]
        beside = view.symbols[frame[:, None], self.neighbours[cell]]
        starts = torch.arange(5, device=cell.device) * (count + 1)
        record = self.around(torch.cat([beside, cell[:, None]], 1) + starts).sum(1)
        offset = view.offsets.flatten(0, 1).index_select(0, frame * self.size + cell)
        return F.pad(torch.cat([record, offset], 1), (0, 1)) * (slot < count)[:, None]

    def nll(self, view: GridView, frame: Tensor, slot: Tensor, gap: Tensor) -> Tensor:
        """Of the cells in which these symbols show, given where and when they were left."""
        squares = (view.offsets.index_select(0, frame) - gap[:, None, :-1]).square().sum(2)
        scores = -2 * (squares + 1).sqrt()
        nll = F.cross_entropy(scores, view.cells[frame, slot], reduction="none")
        # After a while it may be another thing of the same symbol, and so anywhere. Allowing for
        # that from the first step on would leave turns unlearned, as outliers.
        return torch.where(gap[:, -1] < -_SAME_THING, -((-nll).exp() + _ANOTHER).log(), nll).sum()
