"""One level of the model: it reads its conditions, attends to what it sees, and remembers."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.nets.entities import Entities, EntityAttention, EntityEncoder, RelationGraphNetwork
from thinkaloud.nets.layers import FeedForward, step_lstm
from thinkaloud.nets.source_attention import EncodedSources, SourceAttention, SourceEncoder


class BatchLayout(NamedTuple):
    """Where each frame lies in a [steps, episodes] grid. Frames beyond `real` are padding."""

    steps: int
    episodes: int
    real: int
    cells: Tensor  # step * episodes + episode

    def reversed(self) -> BatchLayout:
        """Each episode's frames, last first."""
        step, episode = self.cells // self.episodes, self.cells % self.episodes
        lengths = episode[: self.real].bincount()
        return self._replace(cells=(lengths[episode] - 1 - step) * self.episodes + episode)

    def to_grid(self, frames: Tensor) -> Tensor:
        """[frames, width] as [steps, episodes, width]."""
        grid = frames.new_zeros(self.steps * self.episodes, frames.shape[1])
        grid = grid.index_copy(0, self.cells[: self.real].to(grid.device), frames[: self.real])
        return grid.view(self.steps, self.episodes, -1)

    def from_grid(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.cells.to(grid.device))

    def by_step(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The frames of each step in turn, and their episodes."""
        step, episode = np.divmod(self.cells[: self.real].numpy(), self.episodes)
        for rows in np.split(step.argsort(kind="stable"), np.bincount(step).cumsum()[:-1]):
            yield rows, episode[rows]


def run_lstm(
    lstm: nn.LSTM, inputs: Tensor, state: Tensor | None, layout: BatchLayout | None
) -> tuple[Tensor, Tensor]:
    """An output for each frame, and each episode's [hidden; cell] after the last step.

    Without a layout, each episode has one frame.
    """
    if layout is None:
        assert state is not None
        hidden, cell = step_lstm(lstm, inputs, state.chunk(2, 1))
        return hidden, torch.cat([hidden, cell], 1)
    start = None
    if state is not None:
        start = [each.contiguous().to(inputs.dtype) for each in state[None].chunk(2, 2)]
    outputs, last = lstm(layout.to_grid(inputs), start)
    return layout.from_grid(outputs), torch.cat(last, 2)[0]


def scan(
    how: Literal["last", "sum", "max"], values: Tensor, state: Tensor, layout: BatchLayout | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each episode's running total: before each frame, with it, and after the last step."""
    if layout is None:
        after = (
            values if how == "last" else state + values if how == "sum" else state.maximum(values)
        )
        return state, after, after
    grid = torch.cat([state[None], layout.to_grid(values)])
    grid = grid if how == "last" else grid.cumsum(0) if how == "sum" else grid.cummax(0).values
    return layout.from_grid(grid), layout.from_grid(grid[1:]), grid[-1]


def last_change(values: Tensor, state: Tensor, layout: BatchLayout | None) -> tuple[Tensor, Tensor]:
    """Each frame's values less those a step earlier, or zero at an episode's first step.

    Also each episode's next state, which is its last values and a 1.
    """
    before, _, state = scan("last", nn.functional.pad(values, (0, 1), value=1.0), state, layout)
    return (values - before[:, :-1]) * before[:, -1:], state


class Recall(nn.Module):
    def __init__(self, width: int, features: int, heads: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = (
            EntityAttention(width, features, heads),
            FeedForward(width),
        )

    def forward(self, hidden: Tensor, slots: Entities) -> Tensor:
        hidden = hidden + self.attention(_normal(hidden), slots)
        return hidden + self.feed_forward(hidden)


class RecurrentBlock(nn.Module):
    def __init__(
        self,
        width: int,
        conditions: int,
        encoder: EntityEncoder | None,
        heads: int,
        attentions: int,
        rounds: int,
        sources: SourceEncoder | None = None,
        recalls: Sequence[int] = (),
    ) -> None:
        """`recalls` has the features of a remembered slot, once for each round of attention."""
        super().__init__()
        self.condition = nn.Linear(conditions * width, width) if conditions else None
        self.first = FeedForward(width)
        self.attentions = nn.ModuleList(
            EntityAttention(width, encoder.features, heads) for _ in range(attentions) if encoder
        )
        self.feed_forwards = nn.ModuleList(FeedForward(width) for _ in self.attentions)
        self.graph = None
        if encoder and encoder.nodes and rounds:
            self.graph = RelationGraphNetwork(width, encoder, heads, rounds)
        if sources is not None:
            self.source_attention = SourceAttention(width, sources.size, heads)
            self.source_feed_forward = FeedForward(width)
        self.recalls = nn.ModuleList(Recall(width, features, heads) for features in recalls)
        self.lstm = nn.LSTM(width, width)
        self.last = FeedForward(width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self,
        hidden: Tensor,
        conditions: Sequence[Tensor],
        entities: Entities | None,
        state: Tensor,
        layout: BatchLayout | None,
        sources: EncodedSources | None = None,
        slots: Entities | None = None,
    ) -> tuple[Tensor, Entities | None, Tensor]:
        """Features of each frame, the entities as this block biases them, and the next state."""
        if self.condition is not None:
            hidden = hidden + self.condition(torch.cat([*conditions], 1))
        hidden = hidden + self.first(hidden)
        if sources is not None:
            hidden = hidden + self.source_attention(_normal(hidden), sources)
            hidden = hidden + self.source_feed_forward(hidden)
        layers = list(zip(self.attentions, self.feed_forwards, strict=True))
        for number, (attention, feed_forward) in enumerate(layers, 1):
            if self.graph is not None and number == len(layers):
                own_node, entities = self.graph(_normal(hidden), entities)
                hidden = hidden + own_node
            hidden = hidden + attention(_normal(hidden), entities)
            hidden = hidden + feed_forward(hidden)
        recalls = list(self.recalls)
        for recall in recalls[:1]:
            hidden = recall(hidden, slots)
        recalled, state = run_lstm(self.lstm, _normal(hidden), state, layout)
        hidden = hidden + recalled
        for recall in recalls[1:]:  # these can ask by what the LSTM holds
            hidden = recall(hidden, slots)
        return self.norm(hidden + self.last(hidden)), entities, state


def _normal(hidden: Tensor) -> Tensor:
    return torch.layer_norm(hidden, hidden.shape[-1:])
