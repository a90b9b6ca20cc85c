"""Attending to an episode's tokens, and writing a text that may copy them."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from thinkaloud.nets.entities import Entities, EntityAttention
from thinkaloud.nets.layers import FeedForward, multi_hot, step_lstm
from thinkaloud.nets.lexicon import CONTEXT, Lexicon
from thinkaloud.nets.source_products import BLOCK, source_product
from thinkaloud.nets.sources import HINTS, MATCH_SIZES, Sources, feature_count

_TOKEN_WIDTH = BLOCK
_NEIGHBOUR_WIDTH = 32
_DECODER_HEADS = 2
_FEW_QUERIES = 48  # of a frame; more are worth a copy of its keys


class EncodedSources(NamedTuple):
    """A source's state and features are both its key and its value in attention."""

    states: Tensor  # of the distinct tokens
    sources: Sources

    def take(self, rows: Tensor) -> EncodedSources:
        return EncodedSources(self.states, self.sources.take(rows))

    def scores(self, queries: Tensor) -> Tensor:
        """From [frames, queries, size] to [frames, queries, sources]."""
        _, index, features, _ = self.sources
        padding = torch.where(index == 0, -torch.inf, 0.0)[:, None]
        if self._is_sparse(queries):
            return source_product(queries, self.states, index, features, True) + padding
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


class CopyContext(NamedTuple):
    """What a decoder that copies goes by, with a row for each text that it writes."""

    features: Tensor
    entities: Entities | None
    sources: EncodedSources

    def take(self, rows: Tensor) -> CopyContext:
        entities = self.entities and self.entities.take(rows)
        return CopyContext(self.features.index_select(0, rows), entities, self.sources.take(rows))


class NextToken(NamedTuple):
    """The logits of words and of sources share one softmax, and equal spellings add up."""

    features: Tensor  # [frames, length, width], from which `words` makes their logits
    sources: Tensor  # [frames, length, sources]
    spaced: Tensor  # the log-odds of a space before the last token, which has now been read


class CopyDecoder(nn.Module):
    """An LSTM that writes each token from its lexicon, or points at it among the sources.

    It writes thoughts and text actions alike. Codes and hints come from `SourceTokens.match`.
    """

    match_parts: Tensor

    def __init__(
        self, encoder: SourceEncoder, width: int, entities: int = 0, heads: int = 0
    ) -> None:
        super().__init__()
        self.lexicon, self.size = encoder.lexicon, encoder.size
        self.embedding = nn.Embedding(self.lexicon.writable, width)
        self.hint = nn.Embedding(HINTS, width)
        self.prompt = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = SourceAttention(width, self.size, _DECODER_HEADS)
        self.entities = EntityAttention(width, entities, min(heads, 2)) if entities else None
        self.feed_forward = FeedForward(width)
        self.norm = nn.LayerNorm(width)
        self.words = nn.Linear(width, self.lexicon.writable)
        self.pointer = nn.Linear(width, self.size + sum(MATCH_SIZES) + 1)
        parts = torch.unravel_index(torch.arange(math.prod(MATCH_SIZES)), MATCH_SIZES)
        self.register_buffer("match_parts", multi_hot(torch.stack(parts, 1), MATCH_SIZES).T, False)

    def prepare(self, context: CopyContext) -> CopyContext:
        """With its features made into the prompt, which is the same for every token."""
        return context._replace(features=self.prompt(context.features))

    def forward(
        self, prepared: CopyContext, previous: Tensor, hints: Tensor, codes: Tensor
    ) -> NextToken:
        """Each token of whole texts, given the words before."""
        inputs = self.embedding(previous) + self.hint(hints) + prepared.features[:, None]
        return self._next(prepared, self.lstm(inputs)[0], codes)

    def step(
        self, prepared: CopyContext, previous: Tensor, hints: Tensor, codes: Tensor, state: Any
    ) -> tuple[NextToken, Any]:
        """`forward`, for a length of 1. At first the word is END, and the state None."""
        state = state or (torch.zeros_like(prepared.features),) * 2
        inputs = (self.embedding(previous) + self.hint(hints))[:, 0] + prepared.features
        state = step_lstm(self.lstm, inputs, state)
        return self._next(prepared, state[0][:, None], codes), state

    def _next(self, prepared: CopyContext, hidden: Tensor, codes: Tensor) -> NextToken:
        states = 2 * hidden + prepared.features[:, None]
        found = states + self.attention(states, prepared.sources)
        if self.entities is not None:
            found = found + self.entities(states, prepared.entities)
        found = self.norm(found + self.feed_forward(found))
        queries, parts, spaced = self.pointer(found).tensor_split([self.size, -1], -1)
        matches = (parts @ self.match_parts).float().gather(2, codes.long())
        return NextToken(found, prepared.sources.scores(queries) + matches, spaced[..., 0].float())
