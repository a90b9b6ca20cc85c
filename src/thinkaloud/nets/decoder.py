"""Writing a text, word by word."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.sampling import Pick, sample_words
from thinkaloud.acting.vocabulary import END, PAD, Vocabulary
from thinkaloud.nets.entities import Entities, EntityAttention
from thinkaloud.nets.layers import FeedForward, step_lstm
from thinkaloud.nets.source_attention import EncodedSources
from thinkaloud.nets.text import EncodedText

_HEADS = 4


class DecoderContext(NamedTuple):
    """What a decoder goes by, with a row for each text that it writes."""

    features: Tensor
    entities: Entities | None
    texts: Sequence[EncodedText] = ()  # which it may quote
    sources: EncodedSources | None = None  # or copy from

    def take(self, rows: Tensor) -> DecoderContext:
        return DecoderContext(
            self.features.index_select(0, rows),
            self.entities and self.entities.take(rows),
            [each.take(rows) for each in self.texts],
            self.sources and self.sources.take(rows),
        )


class DecoderCache(NamedTuple):
    """What a context gives that is the same for every word."""

    prompt: Tensor
    entities: Entities | None
    keys: Any  # of its texts or its sources, if it has any


class Decoder(nn.Module, ABC):
    """An LSTM that attends to the text of its context, and to entities with so many features."""

    def __init__(self, words: int, width: int, features: int, heads: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.prompt = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = EntityAttention(width, features, min(heads, 2)) if features else None
        self.feed_forward = FeedForward(width)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))

    def prepare(self, context: DecoderContext) -> DecoderCache:
        return DecoderCache(self.prompt(context.features), context.entities, self._keys(context))

    @abstractmethod
    def _keys(self, context: DecoderContext) -> Any: ...

    @abstractmethod
    def _attend(self, states: Tensor, keys: Any) -> Tensor: ...

    def _run(self, cache: DecoderCache, embedded: Tensor) -> Tensor:
        """What `output` takes, after each of [texts, length, width] words."""
        prompt = cache.prompt[:, None]
        return self._features(cache, 2 * self.lstm(embedded + prompt)[0] + prompt)

    def _step(self, cache: DecoderCache, embedded: Tensor, state: Any) -> tuple[Tensor, Any]:
        """`_run`, for one more word of each text."""
        state = state or (torch.zeros_like(cache.prompt),) * 2
        state = step_lstm(self.lstm, embedded + cache.prompt, state)
        return self._features(cache, 2 * state[0] + cache.prompt), state

    def _features(self, cache: DecoderCache, states: Tensor) -> Tensor:
        found = states
        if cache.keys:
            found = found + self._attend(states, cache.keys)
        if self.attention is not None:
            found = found + self.attention(states, cache.entities)
        return found + self.feed_forward(found)


class TextDecoder(Decoder):
    """It writes the words of a closed vocabulary."""

    def __init__(self, words: int, width: int, features: int = 0, heads: int = 0) -> None:
        super().__init__(words, width, features, heads)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.quoted = nn.Linear(width, width)

    def forward(self, context: DecoderContext, words: Tensor) -> Tensor:
        """The logits of each word, given those before it."""
        return self.output(self._run(self.prepare(context), self.embedding(previous_words(words))))

    def step(self, cache: DecoderCache, word: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The next word's logits. At first the word is END, and the state None."""
        found, state = self._step(cache, self.embedding(word), state)
        return self.output(found), state

    def _keys(self, context: DecoderContext) -> tuple[Tensor, Tensor, Tensor] | None:
        """Keys, values, and which are padding."""
        if not context.texts:
            return None
        parts = zip(*(each.tokens() for each in context.texts), strict=True)
        states, present = (torch.cat(part, 1) for part in parts)
        keys, values = (_by_head(each).contiguous() for each in (self.key(states), states))
        return keys, values, ~present[:, None, None]

    def _attend(self, states: Tensor, keys: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        words, values, padding = keys
        scores = _by_head(self.query(states)) @ words.mT / words.shape[-1] ** 0.5
        weights = scores.masked_fill(padding, -torch.inf).softmax(-1)
        return self.quoted((weights @ values).transpose(1, 2).reshape_as(states))


def _by_head(states: Tensor) -> Tensor:
    """From [texts, width] or [texts, length, width] to [texts, heads, length, width / heads]."""
    return states.reshape(states.shape[0], -1, _HEADS, states.shape[-1] // _HEADS).transpose(1, 2)


def previous_words(words: Tensor) -> Tensor:
    return nn.functional.pad(words[:, :-1], (1, 0), value=END)


def text_nll(logits: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """Each text's negative log-likelihood, and whether all its words were the likeliest."""
    losses = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), words.flatten(), ignore_index=PAD, reduction="none"
    )
    return losses.view_as(words).sum(1), ((logits.argmax(-1) == words) | (words == PAD)).all(1)


def write_texts(
    step: Callable[[Tensor, Any], tuple[Tensor, Any]],
    features: Tensor,
    pick: Pick,
    vocabulary: Vocabulary,
    longest: int,
) -> list[str]:
    """A text for each row of features."""
    state = None

    def logits(going: np.ndarray, words: np.ndarray) -> np.ndarray:
        nonlocal state
        output, state = step(torch.tensor(words, device=features.device), state)
        return output.float().cpu().numpy()[going]

    return sample_words(logits, len(features), pick, vocabulary, longest)
