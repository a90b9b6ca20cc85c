"""Encoding sentences: each distinct one once."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.nets.packed_lstm import read_words
from thinkaloud.nets.vocabulary import PAD, Vocabulary, round_up

_REMEMBERED = 20_000


class Words(NamedTuple):
    states: Tensor  # [sentences, words, width]
    present: Tensor  # [sentences, words]

    def take(self, rows: Tensor) -> "Words":
        return Words(self.states.index_select(0, rows), self.present[rows])


class Reading(NamedTuple):
    """Encoded texts. Text i is distinct sentence `rows[i]`."""

    words: Words
    summaries: Tensor
    rows: Tensor


class SentenceEncoder(nn.Module):
    """A bidirectional LSTM."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.embedding = nn.Embedding(len(vocabulary), width)
        self.rightwards = nn.LSTM(width, width // 2, batch_first=True)
        self.leftwards = nn.LSTM(width, width // 2, batch_first=True)
        self.word_norm = nn.LayerNorm(width)
        self.summary = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))
        self._remembered: dict[str, Tensor] = {}

    def forward(self, texts: Sequence[str]) -> Reading:
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        padded = round_up(len(distinct), 32) if self.training else 0
        device = self.embedding.weight.device
        words = self.vocabulary.matrix(list(distinct), padded)
        lengths = (words != PAD).sum(1)
        right = read_words(self.rightwards, self.embedding, words, lengths)
        left = read_words(self.leftwards, self.embedding, words, lengths, backwards=True)
        numbers = torch.from_numpy(words).to(device)
        present, embedded = numbers != PAD, self.embedding(numbers)
        last = present.sum(1, keepdim=True) - 1
        states = torch.cat([right, left], -1)
        ends = right[torch.arange(len(right), device=device), last[:, 0]], left[:, 0]
        bag = (present[:, None] / (last[..., None] + 1).sqrt()) @ embedded
        summaries = self.summary(torch.cat([*ends, bag[:, 0] * 0.3], -1))
        rows = torch.tensor([distinct[text] for text in texts], device=device)
        return Reading(Words(self.word_norm(states + embedded * 0.1), present), summaries, rows)

    def recall(self, texts: Sequence[str] | np.ndarray) -> Tensor:
        """Summaries without gradients, remembered for as long as the module stays in eval mode."""
        if len(self._remembered) > _REMEMBERED:
            self._remembered.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._remembered]:
            self._remembered.update(zip(new, self(new).summaries.detach(), strict=False))
        return torch.stack([self._remembered[text] for text in texts])

    def train(self, mode: bool = True) -> Self:
        self._remembered.clear()
        return super().train(mode)
