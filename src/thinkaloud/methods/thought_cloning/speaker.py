"""Writing a clause of a thought, word by word, when it is time for a new one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.methods.thought_cloning.level import FeedForward, step_lstm
from thinkaloud.nets.packed_lstm import read_words
from thinkaloud.nets.sentences import Reading
from thinkaloud.nets.things import Glance, Things, ThingSource
from thinkaloud.nets.vocabulary import END, PAD, UNKNOWN, Vocabulary

_HEADS = 4


class Cue(NamedTuple):
    """What a speaker goes by, with a row for each clause."""

    features: Tensor
    things: Things | None
    contexts: list[Reading]  # texts that it may quote

    def take(self, rows: np.ndarray) -> Cue:
        chosen = torch.from_numpy(rows).to(self.features.device)
        return Cue(
            self.features.index_select(0, chosen),
            self.things and self.things.take(rows),
            [each._replace(rows=each.rows[chosen]) for each in self.contexts],
        )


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
        self.digest = FeedForward(width)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(vocabulary)))

    def surprise(self, cue: Cue, clauses: Sequence[str]) -> tuple[Tensor, Tensor]:
        words = self.vocabulary.matrix(self.vocabulary.sayable(clauses))
        previous = np.pad(words[:, :-1], ((0, 0), (1, 0)), constant_values=END)
        prompt = self.prompt(cue.features)
        states = read_words([self.lstm], self.embedding, previous, (words != PAD).sum(1), prompt)
        logits = self._reader(cue)(2 * states + prompt[:, None])
        return spelling_surprise(logits, torch.from_numpy(words).to(logits.device))

    def write(
        self, cue: Cue, pick: Callable[[np.ndarray, np.ndarray], np.ndarray], longest: int
    ) -> list[str]:
        prompt, logits_of = self.prompt(cue.features), self._reader(cue)
        memory = (torch.zeros_like(prompt),) * 2

        def next_logits(previous: np.ndarray) -> Tensor:
            nonlocal memory
            embedded = self.embedding(torch.tensor(previous, device=prompt.device))
            memory = step_lstm(self.lstm, embedded + prompt, memory)
            return logits_of((2 * memory[0] + prompt)[:, None])[:, 0]

        return spell(self.vocabulary, next_logits, pick, len(prompt), longest)

    def _reader(self, cue: Cue) -> Callable[[Tensor], Tensor]:
        """A function from the LSTM's states to the next words' logits."""
        if cue.contexts:
            parts = zip(*(each.words.take(each.rows) for each in cue.contexts), strict=True)
            words, present = (torch.cat(part, 1) for part in parts)
            keys, values = _by_head(self.key(words)).contiguous(), _by_head(words).contiguous()
            absent = ~present[:, None, None]

        def logits_of(states: Tensor) -> Tensor:
            found = states
            if cue.contexts:
                scores = _by_head(self.query(states)) @ keys.mT / keys.shape[-1] ** 0.5
                weights = scores.masked_fill(absent, -torch.inf).softmax(-1)
                found = found + self.quoted((weights @ values).transpose(1, 2).flatten(2))
            if self.glance is not None:
                found = found + self.glance(states, cue.things)
            return self.output(found + self.digest(found))

        return logits_of


def _by_head(states: Tensor) -> Tensor:
    return states.unflatten(-1, (_HEADS, -1)).transpose(1, 2)
