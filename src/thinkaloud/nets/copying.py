"""The decoder of a model that copies."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from thinkaloud.acting.source_matching import HINTS, MATCH_SIZES
from thinkaloud.nets.decoder import Decoder, DecoderCache, DecoderContext
from thinkaloud.nets.layers import multi_hot
from thinkaloud.nets.source_attention import EncodedSources, SourceAttention, SourceEncoder

_HEADS = 2


class NextToken(NamedTuple):
    """The logits of words and of sources share one softmax, and equal spellings add up."""

    features: Tensor  # [frames, length, width], from which `words` makes their logits
    sources: Tensor  # [frames, length, sources]
    spaced: Tensor  # the log-odds of a space before the last token, which has now been read


class CopyDecoder(Decoder):
    """It writes each token from its lexicon, or points at it among the sources.

    It writes thoughts and text actions alike. Codes and hints come from `SourceTokens.match`.
    """

    match_parts: Tensor

    def __init__(
        self, encoder: SourceEncoder, width: int, features: int = 0, heads: int = 0
    ) -> None:
        super().__init__(encoder.lexicon.writable, width, features, heads)
        self.lexicon, self.size = encoder.lexicon, encoder.size
        self.hint = nn.Embedding(HINTS, width)
        self.source_attention = SourceAttention(width, self.size, _HEADS)
        self.pointer = nn.Linear(width, self.size + sum(MATCH_SIZES) + 1)
        parts = torch.unravel_index(torch.arange(math.prod(MATCH_SIZES)), MATCH_SIZES)
        self.register_buffer("match_parts", multi_hot(torch.stack(parts, 1), MATCH_SIZES).T, False)

    @property
    def words(self) -> Any:
        return self.output[1]

    def forward(
        self, cache: DecoderCache, previous: Tensor, hints: Tensor, codes: Tensor
    ) -> NextToken:
        """Each token of whole texts, given the words before."""
        found = self._run(cache, self.embedding(previous) + self.hint(hints))
        return self._next(cache.keys, found, codes)

    def step(
        self, cache: DecoderCache, previous: Tensor, hints: Tensor, codes: Tensor, state: Any
    ) -> tuple[NextToken, Any]:
        """`forward`, for a length of 1. At first the word is END, and the state None."""
        found, state = self._step(cache, (self.embedding(previous) + self.hint(hints))[:, 0], state)
        return self._next(cache.keys, found[:, None], codes), state

    def for_sampling(self, found: NextToken) -> tuple[Tensor, Tensor]:
        """The probability of each word and then of each source, and the log-odds of a space."""
        logits = torch.cat([self.words(found.features).float(), found.sources], 2)
        return logits.softmax(2), found.spaced

    def _keys(self, context: DecoderContext) -> EncodedSources | None:
        return context.sources

    def _attend(self, states: Tensor, keys: EncodedSources) -> Tensor:
        return self.source_attention(states, keys)

    def _next(self, sources: EncodedSources, found: Tensor, codes: Tensor) -> NextToken:
        found = self.output[0](found)
        queries, parts, spaced = self.pointer(found).tensor_split([self.size, -1], -1)
        matches = (parts @ self.match_parts).float().gather(2, codes.long())
        return NextToken(found, sources.scores(queries) + matches, spaced[..., 0].float())
