"""An exported agent of `tc` or `bc`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from thinkaloud.acting.cloning import CloningState, ThinkingPolicy
from thinkaloud.acting.inputs import AgentInfo
from thinkaloud.acting.sampling import Pick, pick_likeliest, sample_words
from thinkaloud.acting.thinking import Thinker, copied_clauses
from thinkaloud.acting.transcript import Transcript
from thinkaloud.acting.vocabulary import Vocabulary
from thinkaloud.core.policy import Choice, Language
from thinkaloud.core.spaces import Columns
from thinkaloud.core.text import excerpt
from thinkaloud.exported.graphs import Decoding, FieldInputs, Graphs, Values
from thinkaloud.exported.heads import ExportedHead

_CACHED_TEXTS = 1024


@dataclass
class GraphCache:
    """One episode's step. Its rows, if it has several, are copies."""

    values: Values
    transcript: Transcript
    behind: Any = None  # the tokens of the last level's sources
    confidence: np.ndarray = field(default_factory=lambda: np.ones(1))

    def take(self, rows: np.ndarray) -> GraphCache:
        return replace(self, confidence=np.ones(len(rows)))


class ExportedCloningPolicy(ThinkingPolicy, Thinker[GraphCache]):
    def __init__(self, described: Mapping[str, Any], info: AgentInfo, graphs: Graphs) -> None:
        copying, self.clauses = described["copying"], described["clauses"]
        super().__init__(
            info,
            Language(described["words"], self.clauses, copies=bool(copying)),
            copying["fields"] if copying else (),
            described["state_size"],
            described["action_cutoff"],
        )
        self.thought_cutoff: float = described["thought_cutoff"]
        self._described, self._graphs = described, graphs
        self._vocabulary = Vocabulary(described["words"])
        self._encoded = lru_cache(_CACHED_TEXTS)(self._encode)
        self._fields = FieldInputs(described["inputs"], info.fields)
        self._head = ExportedHead(info.spaces.action, described["head"], graphs)
        self._copier = None
        if copying:  # other agents start without Numba
            from thinkaloud.exported.copying import ExportedCopier

            self._copier = ExportedCopier(described, graphs)

    def _encode(self, text: str) -> Values:
        if most := self._described["most_characters"]:
            text = excerpt(text, most)
        words = np.array([self._vocabulary.encode(text)], np.int64)
        return self._graphs.run("text", {"text.words": words})

    def _read(self, values: Values, name: str, text: str) -> None:
        """Have an input be this text, with the outputs of the graph `text`."""
        for key, array in self._encoded(text).items():
            values[name + key.removeprefix("text")] = array

    def _run(self, graph: str, cache: GraphCache, above: Any, previous: Any = None) -> None:
        for depth, clause in enumerate(above):
            self._read(cache.values, f"clause_{depth}", clause)
        if self._copier is not None:
            clauses = copied_clauses("", above, previous)
            sources, cache.behind = self._copier.sources(graph, cache.transcript, *clauses)
            cache.values |= sources
        cache.values |= self._graphs.run(graph, cache.values)

    def _think(
        self, inputs: Columns, states: Sequence[CloningState]
    ) -> tuple[list[str | None], list[GraphCache]]:
        thoughts, caches = [], []
        for row, state in enumerate(states):
            values = self._fields(inputs, row) | {"state": state.recurrent[None]}
            for name, column in self._described["texts"].items():
                self._read(values, name, inputs[column][row])
            caches.append(cache := GraphCache(values, state.transcript))
            if self._described["gated"] or not self.clauses:
                history, samplers = [state.thought], [state.sampler]
                thoughts += self.choose_thoughts(cache, history, samplers, self.thought_cutoff)
            else:  # the paper's model writes its likeliest thought at every step
                self._run("think_0", cache, ())
                thoughts += self._decode(0, cache, np.arange(1), pick_likeliest)
        return thoughts, caches

    def _gate(self, depth: int, cache: GraphCache, clauses: np.ndarray) -> np.ndarray:
        *above, previous = clauses[: depth + 1, 0]
        self._read(cache.values, f"last_clause_{depth}", previous)
        self._run(f"think_{depth}", cache, above, previous)
        return cache.values[f"gate_{depth}"]

    def _decode(self, depth: int, cache: GraphCache, rows: np.ndarray, pick: Pick) -> list[str]:
        graph, count, longest = f"write_{depth}", len(rows), self._described["most_tokens"]
        if self._copier is not None:
            return self._copier.write(graph, cache.values, cache.behind, count, pick, longest)
        size = self._described["decoder_state_size"]
        decoding = Decoding(self._graphs, graph, cache.values, count, size)

        def logits(going: np.ndarray, words: np.ndarray) -> np.ndarray:
            return decoding.step(["word"], ["logits"], going, words)[0]

        return sample_words(logits, count, pick, self._vocabulary, longest)

    def _alternatives(self, state: CloningState, thought: str) -> list[str]:
        if not self._described["gated"]:
            return []
        return self.alternatives(state.cache[state.row], 0, thought, state.sampler)

    def _act(self, states: Sequence[CloningState]) -> Iterator[tuple[Choice, float, np.ndarray]]:
        for state in states:
            cache = state.cache[state.row]
            self._run("act", cache, self.split([state.thought])[: self.clauses, 0])
            values, drawing = cache.values, (state.sampler, self.action_cutoff)
            if self._copier is not None and self._described["head"]["name"] == "text":
                choice = self._copier.choose(values, cache.behind, *drawing)
            else:
                choice = self._head.choose(values, *drawing)
            stop = values["stop"].item() if "stop" in values else -np.inf
            yield choice, stop, values["next_state"][0]
