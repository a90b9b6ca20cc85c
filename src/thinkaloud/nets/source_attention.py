"""Encoding an episode's tokens, and attending to them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from thinkaloud.acting.lexicon import CONTEXT, Lexicon
from thinkaloud.acting.source_features import BLOCK, feature_count
from thinkaloud.nets.source_products import source_product
from thinkaloud.nets.sources import Sources

_TOKEN_WIDTH = BLOCK
_NEIGHBOUR_WIDTH = 32
_FEW_QUERIES = 48  # of a frame; more are worth a copy of its keys


class EncodedSources(NamedTuple):
    """A source's state and features are both its key and its value in attention."""

    states: Tensor  # of the distinct tokens
    sources: Sources

    def take(self, rows: Tensor) -> EncodedSources:
        return EncodedSources(self.states, self.sources.take(rows))

    def chunk(self, count: int) -> list[EncodedSources]:
        size = self.sources.numbers.shape[0] // count
        spans = (slice(part * size, (part + 1) * size) for part in range(count))
        return [EncodedSources(self.states, self.sources.span(each)) for each in spans]

    def scores(self, queries: Tensor) -> Tensor:
        """From [frames, queries, size] to [frames, queries, sources]."""
        _, index, features, _ = self.sources
        padding = torch.where(index == 0, -torch.inf, 0.0)[:, None]
        if self._is_sparse(queries):
            return source_product(queries, self.states, index, features, True).add_(padding)
        return torch.baddbmm(padding, queries, self._keys(queries.dtype).mT)

    def attend(self, queries: Tensor) -> Tensor:
        _, index, features, _ = self.sources
        if self._is_sparse(queries):
            weights = self.scores(queries).softmax(-1)
            return source_product(weights, self.states, index, features, False)
        keys, present = self._keys(queries.dtype)[:, None], (index > 0)[:, None, None]
        return scaled_dot_product_attention(queries[:, None], keys, keys, present, scale=1.0)[:, 0]

    def _is_sparse(self, queries: Tensor) -> bool:
        is_eager = queries.is_cpu and not torch.compiler.is_exporting()
        return is_eager and queries.shape[1] <= _FEW_QUERIES

    def _keys(self, dtype: torch.dtype) -> Tensor:
        _, index, features, _ = self.sources
        states = self.states.to(dtype).index_select(0, index.flatten()).unflatten(0, index.shape)
        return torch.cat([states, features.to(dtype)], 2)


class SourceEncoder(nn.Module):
    """A token's state comes from its own word and a few near it, so long texts cost little."""

    def __init__(self, lexicon: Lexicon, fields: int) -> None:
        super().__init__()
        self.lexicon, self.size = lexicon, _TOKEN_WIDTH + feature_count(fields)
        self.embedding = nn.Embedding(len(lexicon), _NEIGHBOUR_WIDTH)
        self.layers = nn.Sequential(
            nn.Linear(CONTEXT * _NEIGHBOUR_WIDTH, 2 * _TOKEN_WIDTH),
            nn.ReLU(),
            nn.Linear(2 * _TOKEN_WIDTH, _TOKEN_WIDTH),
        )
        self.own = nn.Linear(_NEIGHBOUR_WIDTH, _TOKEN_WIDTH, bias=False)
        self.norm = nn.LayerNorm(_TOKEN_WIDTH)
        nn.init.constant_(self.norm.weight, 0.25)  # states start no larger than the features

    def forward(self, sources: Sources) -> EncodedSources:
        embedded = self.embedding(sources.contexts)
        states = self.layers(embedded.flatten(1)) + 0.5 * self.own(embedded[:, 0])
        return EncodedSources(self.norm(states.float()), sources)


class SourceAttention(nn.Module):
    """Several heads each pick among the sources, for [frames, width] or [frames, words, width]."""

    def __init__(self, width: int, size: int, heads: int) -> None:
        super().__init__()
        self.size = size
        self.query = nn.Linear(width, heads * size)
        self.output = nn.Linear(heads * size, width)

    def forward(self, state: Tensor, sources: EncodedSources) -> Tensor:
        found = sources.attend(self.query(state).view(state.shape[0], -1, self.size))
        return self.output(found.reshape(*state.shape[:-1], -1))
