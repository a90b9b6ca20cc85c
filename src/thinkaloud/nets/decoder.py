"""Writing a text, word by word."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.nets.entities import Entities, EntityAttention
from thinkaloud.nets.layers import FeedForward, step_lstm
from thinkaloud.nets.text import EncodedText
from thinkaloud.nets.vocabulary import END, PAD, UNKNOWN, Vocabulary

_HEADS = 4


class DecoderContext(NamedTuple):
    """What a decoder goes by, with a row for each text that it writes."""

    features: Tensor
    entities: Entities | None
    texts: list[EncodedText]  # which it may quote

    def take(self, rows: Tensor) -> DecoderContext:
        entities = self.entities and self.entities.take(rows)
        texts = [each.take(rows) for each in self.texts]
        return DecoderContext(self.features.index_select(0, rows), entities, texts)


class DecoderCache(NamedTuple):
    """What a context gives that is the same for every word."""

    prompt: Tensor
    entities: Entities | None
    words: tuple[Tensor, Tensor, Tensor] | None  # keys, values, and which are padding


class TextDecoder(nn.Module):
    """An LSTM that attends to the words of its context, and to entities with so many features."""

    def __init__(self, words: int, width: int, features: int = 0, heads: int = 0) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.prompt = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.quoted = nn.Linear(width, width)
        self.attention = EntityAttention(width, features, min(heads, 2)) if features else None
        self.feed_forward = FeedForward(width)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))

    def forward(self, context: DecoderContext, words: Tensor) -> Tensor:
        """The logits of each word, given those before it."""
        cache = self.prepare(context)
        inputs = self.embedding(previous_words(words)) + cache.prompt[:, None]
        return self._logits(cache, self.lstm(inputs)[0])

    def step(self, cache: DecoderCache, word: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The next word's logits. At first the word is END, and the state None."""
        state = state or (torch.zeros_like(cache.prompt),) * 2
        state = step_lstm(self.lstm, self.embedding(word) + cache.prompt, state)
        return self._logits(cache, state[0][:, None])[:, 0], state

    def prepare(self, context: DecoderContext) -> DecoderCache:
        words = None
        if context.texts:
            parts = zip(*(each.tokens() for each in context.texts), strict=True)
            states, present = (torch.cat(part, 1) for part in parts)
            keys, values = (_by_head(each).contiguous() for each in (self.key(states), states))
            words = keys, values, ~present[:, None, None]
        return DecoderCache(self.prompt(context.features), context.entities, words)

    def _logits(self, cache: DecoderCache, hidden: Tensor) -> Tensor:
        found = states = 2 * hidden + cache.prompt[:, None]
        if cache.words:
            keys, values, padding = cache.words
            scores = _by_head(self.query(states)) @ keys.mT / keys.shape[-1] ** 0.5
            weights = scores.masked_fill(padding, -torch.inf).softmax(-1)
            found = found + self.quoted((weights @ values).transpose(1, 2).flatten(2))
        if self.attention is not None:
            found = found + self.attention(states, cache.entities)
        return self.output(found + self.feed_forward(found))


def _by_head(states: Tensor) -> Tensor:
    return states.unflatten(-1, (_HEADS, -1)).transpose(1, 2)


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
    pick: Callable[[np.ndarray, np.ndarray], np.ndarray],
    vocabulary: Vocabulary,
    longest: int,
) -> list[str]:
    """A text for each row of features. `pick` takes the logits and the rows that are going on."""
    written = np.full((len(features), longest + 1), PAD)
    written[:, 0] = END
    going, state = np.arange(len(features)), None
    for position in range(longest):
        output, state = step(torch.tensor(written[:, position], device=features.device), state)
        logits = output.float().cpu().numpy()[going]
        logits[:, [PAD, UNKNOWN] if position else [PAD, UNKNOWN, END]] = -np.inf
        written[going, position + 1] = pick(logits, going)
        going = going[written[going, position + 1] != END]
        if not len(going):
            break
    return [vocabulary.decode(row) for row in written.tolist()]
