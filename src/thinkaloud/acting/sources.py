"""Collating the tokens that each frame may attend to and copy, which are called its sources."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thinkaloud.acting.lexicon import TOKEN, Lexicon
from thinkaloud.acting.padding import round_up
from thinkaloud.acting.source_features import (
    OTHER_THOUGHT,
    THOUGHT,
    describe_sources,
    feature_count,
    group_count,
    number_sources,
    select_sources,
)
from thinkaloud.acting.source_matching import match_sources
from thinkaloud.acting.transcript import Transcript
from thinkaloud.acting.vocabulary import PAD


class SourceTokens(NamedTuple):
    """The tokens behind `Sources`, for matching and spelling, which happen outside the network."""

    tokens: np.ndarray  # of all the distinct texts
    spellings: list[str]
    places: np.ndarray  # [frames, sources] in `tokens`, and -1 for padding
    entries: np.ndarray  # rows of source, step, and the start and stop of its tokens
    spans: np.ndarray  # [frames, 3]: the start and stop of each one's entries, and its step

    def match(self, written: np.ndarray, start: int = 0) -> tuple[np.ndarray, ...]:
        """For [frames, length] tokens, from `start`: the codes, hints and equal spellings."""
        shape = len(written), written.shape[1] - start, self.places.shape[1]
        outputs = np.zeros(shape, np.uint8), np.zeros(shape[:2], np.int64), np.zeros(shape, bool)
        match_sources(self.tokens, self.places, self.entries, self.spans, written, start, *outputs)
        return outputs

    def take(self, rows: np.ndarray) -> SourceTokens:
        places = self.places[rows]
        return self._replace(places=places[:, : _padded(places)].copy(), spans=self.spans[rows])


def _padded(places: np.ndarray) -> int:
    most = int((places >= 0).sum(1).max())
    return round_up(most, 32 if most <= 512 else 128)


def find_sources(
    lexicon: Lexicon,
    transcripts: Sequence[Transcript] | np.ndarray,
    thoughts: Sequence[str] | np.ndarray,
    other_thoughts: Sequence[str] | np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, SourceTokens]:
    """The parts of `Sources`. Each frame has a transcript, and two clauses, which may be ""."""
    numbers, rows, spans = dict[str, int](), list[int](), []
    for transcript, thought, other in zip(transcripts, thoughts, other_thoughts, strict=True):
        step, start = transcript.step, len(rows) // 3
        clauses = (OTHER_THOUGHT, step, other), (THOUGHT, step, thought)
        for source, at, text in (*transcript.entries, *clauses):
            rows += source, at, numbers.setdefault(text, len(numbers))
        spans.append((start, len(rows) // 3, step))
    texts = list(map(lexicon.tokenise, numbers))
    tokens = np.frombuffer(bytearray().join([each.tokens.data for each in texts]), TOKEN)
    bounds = np.cumsum([0, *(len(each.tokens) for each in texts)])
    table = np.array(rows).reshape(-1, 3)
    entries = np.column_stack([table[:, :2], bounds[table[:, 2]], bounds[table[:, 2] + 1]])
    frames = np.array(spans)

    fields = len(transcripts[0].present)
    most = np.add.reduceat(entries[:, 3] - entries[:, 2], frames[:, 0]).max()
    places = np.full((len(frames), round_up(most, 256)), -1)
    owners = np.zeros_like(places)
    select_sources(tokens, entries, frames, places, owners)
    places = places[:, : _padded(places)].copy()
    features = np.zeros((*places.shape, feature_count(fields)), np.uint8)
    describe_sources(tokens, entries, frames, places, owners, group_count(fields), features)
    numbered, firsts = number_sources(tokens, places)
    contexts = np.full((round_up(len(firsts) + 1, 256), TOKEN["context"].shape[0]), PAD)
    contexts[1 : len(firsts) + 1] = tokens["context"][firsts]

    spellings = [spelling for each in texts for spelling in each.spellings]
    return contexts, numbered, features, SourceTokens(tokens, spellings, places, entries, frames)
