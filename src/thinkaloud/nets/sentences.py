"""Encoding sentences: each distinct one once."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.nets.packed_lstm import read_words
from thinkaloud.nets.vocabulary import PAD, Vocabulary, round_up

_REMEMBERED_WORDS = 200_000


class Words(NamedTuple):
    states: Tensor  # [sentences, words, width]
    present: Tensor  # [sentences, words]

    def take(self, rows: Tensor) -> Words:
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
        self._forget()

    def forward(self, texts: Sequence[str]) -> Reading:
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        padded = round_up(len(distinct), 32) if self.training else 0
        device = self.embedding.weight.device
        words = self.vocabulary.matrix(list(distinct), padded)
        lengths = (words != PAD).sum(1)
        states = read_words([self.rightwards, self.leftwards], self.embedding, words, lengths)
        numbers = torch.from_numpy(words).to(device)
        present, embedded = numbers != PAD, self.embedding(numbers)
        last = present.sum(1, keepdim=True) - 1
        right, left = states.chunk(2, -1)
        ends = right[torch.arange(len(right), device=device), last[:, 0]], left[:, 0]
        bag = (present[:, None] / (last[..., None] + 1).sqrt()) @ embedded
        summaries = self.summary(torch.cat([*ends, bag[:, 0] * 0.3], -1))
        rows = torch.tensor([distinct[text] for text in texts], device=device)
        return Reading(Words(self.word_norm(states + embedded * 0.1), present), summaries, rows)

    def recall(self, texts: Sequence[str] | np.ndarray) -> Tensor:
        """Summaries without gradients, remembered for as long as the module stays in eval mode."""
        return torch.stack([summary for summary, _ in self._remember(texts)])

    def reread(self, texts: Sequence[str] | np.ndarray) -> Reading:
        """The whole reading, remembered in the same way."""
        summaries, states = zip(*self._remember(texts), strict=True)
        padded = nn.utils.rnn.pad_sequence(list(states), batch_first=True)
        lengths = torch.tensor([len(each) for each in states], device=padded.device)
        present = torch.arange(padded.shape[1], device=padded.device) < lengths[:, None]
        rows = torch.arange(len(states), device=padded.device)
        return Reading(Words(padded, present), torch.stack(summaries), rows)

    def _remember(self, texts: Sequence[str] | np.ndarray) -> list[tuple[Tensor, Tensor]]:
        if self._remembered_words > _REMEMBERED_WORDS:
            self._forget()
        if new := [text for text in dict.fromkeys(texts) if text not in self._remembered]:
            with torch.no_grad():
                words, summaries, _ = self(new)
            lengths = words.present.sum(1).tolist()
            states = words.states[words.present].split(lengths)
            self._remembered.update(zip(new, zip(summaries, states, strict=True), strict=False))
            self._remembered_words += sum(lengths)
        return [self._remembered[text] for text in texts]

    def _forget(self) -> None:
        self._remembered: dict[str, tuple[Tensor, Tensor]] = {}
        self._remembered_words = 0

    def train(self, mode: bool = True) -> Self:
        self._forget()
        return super().train(mode)
