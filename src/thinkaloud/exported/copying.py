"""The sources, thoughts and text actions of an exported agent that copies."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from thinkaloud.acting.call_grammar import CallGrammar
from thinkaloud.acting.choosing import choose_texts
from thinkaloud.acting.lexicon import Lexicon
from thinkaloud.acting.sampling import Pick, Sampler
from thinkaloud.acting.sources import SourceTokens, find_sources
from thinkaloud.acting.transcript import Transcript
from thinkaloud.acting.writing import Completion, collate_written, sample_copying
from thinkaloud.core.policy import Choice
from thinkaloud.exported.graphs import Decoding, Graphs, Values


class ExportedCopier:
    def __init__(self, described: Mapping[str, Any], graphs: Graphs) -> None:
        self._lexicon, self._graphs = Lexicon(described["copying"]["lexicon"]), graphs
        self._head, self._size = described["head"], described["decoder_state_size"]
        self._completion = CallGrammar(self._head).completion if self._head.get("calls") else None

    def sources(
        self, level: str, transcript: Transcript, thought: str, other: str
    ) -> tuple[Values, SourceTokens]:
        *arrays, behind = find_sources(self._lexicon, [transcript], [thought], [other])
        names = (f"{level}.{each}" for each in ("contexts", "numbers", "features"))
        return dict(zip(names, arrays, strict=True)), behind

    def write(
        self,
        graph: str,
        values: Values,
        behind: SourceTokens,
        count: int,
        pick: Pick,
        longest: int,
        completion: Completion | None = None,
    ) -> list[str]:
        decoding = Decoding(self._graphs, graph, values, count, self._size)
        step = partial(decoding.step, ("word", "hint", "codes"), ("probabilities", "spaced"))
        copies = behind.take(np.zeros(count, int))
        return sample_copying(step, self._lexicon, copies, pick, longest, completion)

    def choose(
        self, values: Values, behind: SourceTokens, sampler: Sampler, cutoff: float
    ) -> Choice:
        def write(rows: list[int], pick: Pick) -> list[str]:
            longest = self._head["longest"]
            return self.write("write_action", values, behind, 1, pick, longest, self._completion)

        def nll(row: int, texts: list[str]) -> np.ndarray:
            return np.concatenate([self._nll(values, behind, text) for text in texts])

        return choose_texts(write, nll, [sampler], cutoff)[0]

    def _nll(self, values: Values, behind: SourceTokens, text: str) -> np.ndarray:
        written = collate_written(self._lexicon, behind, self._lexicon.tokenise(text).tokens[None])
        given = {f"score.{name}": array for name, array in written._asdict().items()}
        return self._graphs.run("score", values | given)["score.nll"]
