"""One level of the model: it reads cues, looks at things and remembers."""

from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from thinkaloud.methods.thought_cloning.windows import Layout
from thinkaloud.nets.things import Glance, PlaceGraph, Things, ThingSource


class FeedForward(nn.Sequential):
    def __init__(self, width: int) -> None:
        layers = nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU()
        super().__init__(*layers, nn.Linear(2 * width, width))

    def forward(self, state: Tensor) -> Tensor:
        """Without calling the modules, which on one frame costs more than their arithmetic."""
        norm, widen, _, narrow = cast("Iterable[Any]", self)
        state = torch.layer_norm(state, norm.normalized_shape, norm.weight, norm.bias)
        return linear(linear(state, widen.weight, widen.bias).relu_(), narrow.weight, narrow.bias)


class Level(nn.Module):
    def __init__(
        self,
        width: int,
        cues: int,
        source: ThingSource | None,
        heads: int,
        glances: int,
        rounds: int,
    ) -> None:
        super().__init__()
        self.cue = nn.Linear(max(cues, 1) * width, width) if cues else None
        self.first = FeedForward(width)
        self.glances = nn.ModuleList(
            Glance(width, source.traits, heads) for _ in range(glances) if source
        )
        self.digests = nn.ModuleList(FeedForward(width) for _ in self.glances)
        self.graph = None
        if source and source.places and rounds:
            self.graph = PlaceGraph(width, source.traits, heads, rounds)
        self.lstm = nn.LSTM(width, width)
        self.last = FeedForward(width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self,
        seen: Tensor,
        cues: list[Tensor],
        things: Things | None,
        memory: Tensor,
        layout: Layout | None,
    ) -> tuple[Tensor, Things | None, Tensor]:
        """Features of each frame, the things as this level scores them, and the next memory.

        Without a layout, each lane has one frame.
        """
        state = seen if self.cue is None else seen + self.cue(torch.cat(cues, 1))
        state = state + self.first(state)
        for glance, digest in zip(self.glances, self.digests, strict=True):
            if self.graph is not None and glance is self.glances[-1]:
                heard, things = self.graph(_normal(state), things)
                state = state + heard
            state = state + glance(_normal(state), things)
            state = state + digest(state)
        recalled, memory = self._remember(_normal(state), memory, layout)
        state = state + recalled
        return self.norm(state + self.last(state)), things, memory

    def _remember(
        self, inputs: Tensor, memory: Tensor, layout: Layout | None
    ) -> tuple[Tensor, Tensor]:
        if layout is None:
            hidden, cell = step_lstm(self.lstm, inputs, memory.chunk(2, 1))
            return hidden, torch.cat([hidden, cell], 1)
        start = [each.contiguous().to(inputs.dtype) for each in memory[None].chunk(2, 2)]
        return run_lstm(self.lstm, inputs, layout, start)


def run_lstm(
    lstm: nn.LSTM, inputs: Tensor, layout: Layout, start: list[Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """An output for each frame, and each lane's state after the layout's last step."""
    cells = torch.from_numpy(layout.cells).to(inputs.device)
    grid = inputs.new_zeros(layout.steps * layout.lanes, inputs.shape[1])
    grid = grid.index_copy(0, cells[: layout.real], inputs[: layout.real])
    outputs, last = lstm(grid.view(layout.steps, layout.lanes, -1), start)
    return outputs.flatten(0, 1).index_select(0, cells), torch.cat(last, 2)[0]


def step_lstm(lstm: nn.LSTM, inputs: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    """One step, without the set-up that the sequence kernel needs."""
    weights = (lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0)
    return torch.lstm_cell(inputs, state, *weights)  # type: ignore[arg-type]


def _normal(state: Tensor) -> Tensor:
    return torch.layer_norm(state, state.shape[-1:])
