"""Writing a clause of a thought, word by word, when it is time for a new one."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.methods.thought_cloning.level import feed_forward, step_lstm
from thinkaloud.nets.sentences import Words
from thinkaloud.nets.things import Glance, Things, ThingSource
from thinkaloud.nets.vocabulary import END, PAD, UNKNOWN, Vocabulary

_HEADS = 4


def spell(
    vocabulary: Vocabulary,
    next_logits: Callable[[np.ndarray], Tensor],
    pick: Callable[[np.ndarray, np.ndarray], np.ndarray],
    count: int,
    longest: int,
) -> list[str]:
    """Write `count` sentences. `pick` takes the logits and the rows that are still going."""
    written = np.full((count, longest + 1), PAD)
    written[:, 0] = END
    going = np.arange(count)
    for position in range(longest):
        logits = next_logits(written[:, position]).float().cpu().numpy()[going]
        logits[:, [PAD, UNKNOWN] if position else [PAD, UNKNOWN, END]] = -np.inf
        written[going, position + 1] = pick(logits, going)
        going = going[written[going, position + 1] != END]
        if not len(going):
            break
    return [vocabulary.decode(row) for row in written.tolist()]


def spelling_surprise(logits: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """Each sentence's negative log-likelihood, and whether all its words were the likeliest."""
    losses = nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), words.flatten(), ignore_index=PAD, reduction="none"
    )
    return losses.view_as(words).sum(1), ((logits.argmax(-1) == words) | (words == PAD)).all(1)


class Speaker(nn.Module):
    """An LSTM that attends to the words of its context, and to the things."""

    def __init__(
        self, vocabulary: Vocabulary, width: int, source: ThingSource | None, heads: int
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.gate = nn.Linear(width, 1)  # the log-odds that the clause changes
        self.embedding = nn.Embedding(len(vocabulary), width)
        self.prompt = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.quoted = nn.Linear(width, width)
        self.glance = Glance(width, source.traits, min(heads, 2)) if source else None
        self.digest = feed_forward(width)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(vocabulary)))

    def surprise(
        self, features: Tensor, context: Words | None, things: Things | None, clauses: Sequence[str]
    ) -> tuple[Tensor, Tensor]:
        words = torch.from_numpy(self.vocabulary.matrix(clauses)).to(features.device)
        previous = nn.functional.pad(words[:, :-1], (1, 0), value=END)
        prompt = self.prompt(features)[:, None]
        states = self.lstm(self.embedding(previous) + prompt)[0]
        logits = self._logits(states, prompt, self._keys(context), context, things)
        return spelling_surprise(logits, words)

    def write(
        self,
        features: Tensor,
        context: Words | None,
        things: Things | None,
        pick: Callable[[np.ndarray, np.ndarray], np.ndarray],
        longest: int,
    ) -> list[str]:
        prompt, keys = self.prompt(features), self._keys(context)
        memory = (torch.zeros_like(prompt),) * 2

        def next_logits(previous: np.ndarray) -> Tensor:
            nonlocal memory
            embedded = self.embedding(torch.tensor(previous, device=prompt.device))
            memory = step_lstm(self.lstm, embedded + prompt, memory)
            return self._logits(memory[0][:, None], prompt[:, None], keys, context, things)[:, 0]

        return spell(self.vocabulary, next_logits, pick, len(features), longest)

    def _keys(self, context: Words | None) -> Tensor | None:
        return None if context is None else _by_head(self.key(context.states)).contiguous()

    def _logits(
        self,
        states: Tensor,
        prompt: Tensor,
        keys: Tensor | None,
        context: Words | None,
        things: Things | None,
    ) -> Tensor:
        states = 2 * states + prompt
        found = states
        if context is not None and keys is not None:
            scores = _by_head(self.query(states)) @ keys.mT / keys.shape[-1] ** 0.5
            weights = scores.masked_fill(~context.present[:, None, None], -torch.inf).softmax(-1)
            quoted = (weights @ _by_head(context.states)).transpose(1, 2).flatten(2)
            found = found + self.quoted(quoted)
        if self.glance is not None:
            found = found + self.glance(states, things)
        return self.output(found + self.digest(found))


def _by_head(states: Tensor) -> Tensor:
    return states.unflatten(-1, (_HEADS, -1)).transpose(1, 2)
