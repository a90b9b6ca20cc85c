"""Encoding texts: each distinct one once."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.padding import round_up
from thinkaloud.acting.vocabulary import PAD, Vocabulary
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import Encoder, register_encoder

_CACHED_TOKENS = 200_000
_SHORT_TEXT = 24  # tokens


class EncodedText(NamedTuple):
    """Text i is distinct text `rows[i]`."""

    summaries: Tensor  # [distinct, width]
    states: Tensor  # [distinct, tokens, width]
    present: Tensor  # [distinct, tokens]
    rows: Tensor

    def take(self, rows: Tensor | int) -> EncodedText:
        return self._replace(rows=self.rows[rows])

    def vectors(self) -> Tensor:
        return self.summaries.index_select(0, self.rows)

    def tokens(self) -> tuple[Tensor, Tensor]:
        return self.states.index_select(0, self.rows), self.present[self.rows]


def distinct_texts(texts: Collection[str]) -> tuple[list[str], Tensor]:
    """The distinct texts, and which of them each text is."""
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    return list(distinct), torch.from_numpy(np.fromiter(map(distinct.get, texts), np.int64))


class TextEncoder(Encoder):
    """A model has one, which reads all its observed text and its thoughts.

    `forward` gives the summaries, states and presence of an `EncodedText`, with padding last.
    """

    most_characters = 240  # of a text, in a model that attends to the whole of it in another way

    def __init__(self, field: Field, config: Any, width: int, vocabulary: Vocabulary) -> None:
        super().__init__(field, config, width)
        self.vocabulary = vocabulary
        self._clear_cache()

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.TEXT

    def collate_distinct(self, texts: Collection[str]) -> tuple[Tensor, Tensor]:
        distinct, rows = distinct_texts(texts)
        padding = round_up(len(distinct), 32) - len(distinct) if self.training else 0
        tokens = self.collate(np.array(distinct + [""] * padding, object))
        device = next(self.parameters()).device
        return tokens.to(device), rows.to(device)

    def encode(self, tokens: Tensor, rows: Tensor) -> EncodedText:
        return EncodedText._make((*self(tokens), rows))

    def cached(self, texts: Collection[str]) -> EncodedText:
        """Without gradients, and remembered for as long as the module stays in eval mode."""
        if self._cached_tokens > _CACHED_TOKENS:
            self._clear_cache()
        return self._recent(tuple(texts))

    def _from_cache(self, texts: tuple[str, ...]) -> EncodedText:
        if new := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            with torch.no_grad():
                summaries, states, present, rows = self.encode(*self.collate_distinct(new))
            for row, length in enumerate(present[rows].sum(1).tolist()):
                own = summaries[row], states[row, :length].clone(), present[row, :length]
                self._cache[new[row]] = EncodedText._make([each[None] for each in (*own, rows[0])])
                self._cached_tokens += length
        if len(texts) == 1:
            return self._cache[texts[0]]
        distinct, rows = distinct_texts(texts)
        each_summary, each_states, *_ = zip(*(self._cache[text] for text in distinct), strict=True)
        lengths, tokens = np.array([x.shape[1] for x in each_states]), torch.cat(each_states, 1)[0]
        present = torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]).to(tokens.device)
        states = tokens.new_zeros(*present.shape, tokens.shape[1])
        states[present] = tokens
        return EncodedText(torch.cat(each_summary), states, present, rows.to(tokens.device))

    def _clear_cache(self) -> None:
        self._cache: dict[str, EncodedText] = {}
        self._cached_tokens = 0
        self._recent = lru_cache(maxsize=8)(self._from_cache)  # batches recur from step to step

    def train(self, mode: bool = True) -> Self:
        self._clear_cache()
        return super().train(mode)


@register_encoder("words")
class WordEncoder(TextEncoder):
    """A bidirectional LSTM, in two halves since PyTorch's packed sequences are slow on a CPU."""

    def __init__(self, field: Field, config: Any, width: int, vocabulary: Vocabulary) -> None:
        super().__init__(field, config, width, vocabulary)
        self.embedding = nn.Embedding(len(vocabulary), width)
        self.rightwards = nn.LSTM(width, width // 2, batch_first=True)
        self.leftwards = nn.LSTM(width, width // 2, batch_first=True)
        self.word_norm = nn.LayerNorm(width)
        self.summary = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))

    def collate(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(self.vocabulary.collate(values))

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A few long texts among many short ones are read apart, to save on padding."""
        if not self.training or words.shape[1] < 2 * _SHORT_TEXT:
            return self._read(words)
        order = (words != PAD).sum(1).argsort(stable=True)
        count = int((words[:, _SHORT_TEXT] == PAD).sum()) // 16 * 16
        if not len(words) / 2 <= count < len(words):
            return self._read(words)
        short, long = (
            self._read(words[order[:count], :_SHORT_TEXT]),
            self._read(words[order[count:]]),
        )
        states = nn.functional.pad(short[1], (0, 0, 0, words.shape[1] - _SHORT_TEXT))
        summaries, states = torch.cat([short[0], long[0]]), torch.cat([states, long[1]])
        back = order.argsort()
        return summaries.index_select(0, back), states.index_select(0, back), words != PAD

    def _read(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        present, embedded = words != PAD, self.embedding(words)
        lengths = present.sum(1, keepdim=True)
        # Each text's words backwards, and then its padding, as indices into all the words.
        count, longest = words.shape
        places = torch.arange(count * longest, device=words.device).view_as(words)
        flip = torch.where(present, places[:, :1] + lengths - 1 - places[0], places)

        def flipped(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, flip.flatten()).view_as(states)

        right = self.rightwards(embedded)[0]
        left = flipped(self.leftwards(flipped(embedded))[0])
        ends = right.flatten(0, 1).index_select(0, flip[:, 0]), left[:, 0]
        bag = (present / lengths.sqrt())[:, None] @ embedded
        summaries = self.summary(torch.cat([*ends, bag[:, 0] * 0.3], -1))
        return summaries, self.word_norm(torch.cat([right, left], 2) + embedded * 0.1), present
