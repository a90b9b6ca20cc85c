"""Attention over a set of entities, and messages between the nodes that they join.

Entities stay as multi-hot features. A query scores each feature and an entity's score is the sum,
so no network runs once per entity, and no gradient flows to the entities.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.padding import round_up
from thinkaloud.core.entities import EntitySet
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import Encoder, register_encoder
from thinkaloud.nets.layers import multi_hot
from thinkaloud.nets.shared_product import SharedProduct
from thinkaloud.nets.sparse import sparse_product


class Entities(NamedTuple):
    features: Tensor  # [batch, entities, size] multi-hot, or the indices of its ones
    size: int
    bias: Tensor  # [batch, 1 or heads, entities], added to scores; minus infinity for padding
    ends: Tensor | None = None  # [2, batch, entities]: the near node and the far one, or 0
    product: SharedProduct | None = None  # for features that are learned

    def take(self, rows: Tensor) -> Entities:
        return Entities(
            self.features.index_select(0, rows), self.size, self.bias.index_select(0, rows)
        )

    def times(self, values: Tensor, transposed: bool = False) -> Tensor:
        """`values @ features`, or `values @ features.mT`."""
        if self.product is not None:
            return self.product(values, transposed)
        if self.features.is_floating_point():
            return values @ (self.features.mT if transposed else self.features)
        return sparse_product(values, self.features, self.size, transposed)


@register_encoder("entities")
class EntityEncoder(Encoder):
    """The entities of a set, or the cells of a small grid with their positions."""

    sparse = True  # on a CPU; other devices and exported graphs take the dense products

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        sizes = field.sizes if field.kind is Kind.SET else (*field.sizes, *field.shape[:2])
        relation = field.relation if isinstance(field, EntitySet) else ()
        ends = [field.columns.index(name) for name in relation]
        self.order = [index for index in range(len(sizes)) if index not in ends] + ends
        self.nodes = max((sizes[index] for index in ends), default=0)
        self.sizes = [size for index, size in enumerate(sizes) if index not in ends]
        self.features = round_up(sum(self.sizes), 16)  # which the matrix kernels much prefer
        self.sizes[-1] += self.features - sum(self.sizes)
        self.positions = np.indices(field.shape[:2]).reshape(2, -1).T
        self.starts = np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.SET

    def collate(self, values: np.ndarray) -> Tensor:
        if self.field.kind is Kind.SET:  # empty rows change nothing
            values = values[:, : round_up(int(values[:, :, 0].any(0).sum()) + 1, 8)]
        return torch.from_numpy(np.array(values))

    def forward(self, symbols: Tensor) -> Entities:
        if self.field.kind is not Kind.SET:
            cells = symbols.reshape(symbols.shape[0], -1, len(self.field.sizes)).long()
            positions = torch.tensor(self.positions, device=cells.device)
            symbols = torch.cat([cells, positions.expand(cells.shape[0], -1, -1)], 2)
        elif self.order != sorted(self.order):
            symbols = symbols[..., self.order]
        if self.field.kind is Kind.SET:
            # The first empty row stays, for attention to rest on when nothing fits.
            follows_empty = symbols[:, None, :-1, 0] == 0
            bias = nn.functional.pad(torch.where(follows_empty, -torch.inf, 0), (1, 0))
        else:
            bias = torch.zeros_like(symbols[:, None, :, 0], dtype=torch.float32)
        features = symbols[..., : len(self.sizes)]
        if self.sparse and symbols.is_cpu and not torch.compiler.is_compiling():
            # Clamped, since compiled code doesn't check its indices.
            features = (
                features.int()
                .add(torch.from_numpy(self.starts))
                .clamp_(0, self.features - 1)
                .contiguous()
            )
            features[..., 0].masked_fill_(bias[:, 0] < 0, -1)
        else:
            features = multi_hot(features, self.sizes)
        ends = symbols[..., -2:].movedim(-1, 0).long() if self.nodes else None
        return Entities(features, self.features, bias, ends)


class EntityAttention(nn.Module):
    """Several heads each pick among the entities, for [batch, width] or [batch, steps, width]."""

    def __init__(self, width: int, features: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, heads * features)
        self.output = nn.Linear(heads * features, width)

    def forward(self, state: Tensor, entities: Entities) -> Tensor:
        batch, _, count = entities.bias.shape
        scores = entities.times(self.query(state).view(batch, -1, entities.size), transposed=True)
        scores = scores.view(batch, -1, self.heads, count) + entities.bias[:, None, : self.heads]
        picked = entities.times(scores.softmax(-1).view(batch, -1, count))
        return self.output(picked.view(*state.shape[:-1], -1))


class RelationGraphNetwork(nn.Module):
    """Its edges are the entities that join two nodes.

    What marks a node, which edges carry messages and what they say are all learned.
    """

    MARKS = 4
    CHANNELS = 16

    def __init__(self, width: int, encoder: EntityEncoder, heads: int, rounds: int) -> None:
        super().__init__()
        self.nodes, self.rounds = encoder.nodes, rounds
        self.query = nn.Linear(width, self.MARKS * encoder.features)
        self.start = nn.Linear(self.MARKS + 1, self.CHANNELS)
        self.message = nn.Linear(self.CHANNELS, self.CHANNELS, bias=False)
        self.to_bias = nn.Linear(self.CHANNELS, heads, bias=False)
        self.output = nn.Linear(self.CHANNELS, width)

    def forward(self, state: Tensor, entities: Entities) -> tuple[Tensor, Entities]:
        """The state of the agent's own node, and the entities biased by their far nodes."""
        assert entities.ends is not None
        near, far = entities.ends.unbind()
        queries = self.query(state).unflatten(1, (self.MARKS, -1))
        scores, count = entities.times(queries, transposed=True).float(), self.nodes
        # Node 0 collects what joins nothing, and is dropped.
        edges = scores.new_zeros(scores.shape[0], count * count)
        edges = edges.scatter_add(1, near * count + far, scores[:, 0].sigmoid())
        edges = edges.view(-1, count, count)[:, 1:, 1:]
        edges = (edges + edges.mT).to(queries.dtype)
        marks, marked = (scores - 2).sigmoid(), scores.new_zeros(*scores.shape[:2], count)
        for end in (near, far):
            marked = marked.scatter_add(2, end[:, None].expand_as(marks), marks)
        marked = marked[..., 1:].clamp(max=1).mT
        is_own = torch.zeros_like(marked[..., :1])
        is_own[:, 0] = 1
        start = self.start(torch.cat([marked, is_own], -1)) * 2
        nodes = torch.tanh(start)
        for _ in range(self.rounds):
            nodes = torch.tanh(torch.baddbmm(start, edges, self.message(nodes)))
        by_node = nn.functional.pad(4 * self.to_bias(nodes).mT.float(), (1, 0))
        bias = entities.bias + by_node.gather(2, far[:, None].expand(-1, by_node.shape[1], -1))
        return self.output(nodes[:, 0]), entities._replace(bias=bias)
