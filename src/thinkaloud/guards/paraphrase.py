"""Which of an agent's plans a sentence in other words asks for.

Similar words may ask for opposite things, so a model of entailment judges each candidate. The
thresholds were chosen on benchmarks/wordings/development.toml.
"""

import re
from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from thinkaloud.guards.candidates import Candidate, CandidateSearch
from thinkaloud.guards.grammar import Template

_ENTAILS, _CONTRADICTS = 0, 2
_SURE = 0.8  # that the sentence asks for the plan
_SYNONYM = 0.06  # low, since the model is far surer than this that two siblings differ
_TIED = 0.5  # in log odds
# These hold an agent back, though they deny nothing. So does "then": a plan is a single step.
RESTRAINT = re.compile(r"\b(?:keep|stay|ignore|forget|resist|away|alone|then)\b")
_QUESTION = re.compile(r"(?!.*\b(?:you|we)\b).*\?$")  # rather than a polite request


class LanguageModel(Protocol):
    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """Of unit length: [words, width]."""

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """That a first text entails, leaves open and contradicts the second: [pairs, 3]."""


class ParaphraseReader:
    def __init__(self, templates: Sequence[Template], model: LanguageModel) -> None:
        self._model, self._search = model, CandidateSearch(templates, model.word_vectors)

    def read(self, sentence: str, quoted: Collection[str] = ()) -> tuple[str | None, list[str]]:
        """The plan that a folded sentence means, or None if in doubt, and the nearest plans."""
        candidates = self._search.find(sentence, quoted)
        nearest = [each.request for each in candidates]
        if _QUESTION.match(sentence):
            return None, nearest
        restraints = RESTRAINT.findall(sentence)
        candidates = [each for each in candidates if all(x in each.request for x in restraints)]
        synonyms = self._synonyms(candidates)
        reworded = {each: _reworded(sentence, each, synonyms) for each in candidates}
        # The model learned from statements. Put like this, it takes "could you" as a request.
        asked = self._judge(
            [(f"{x}, please", f"please {each.request}") for each, x in reworded.items()]
        )
        scores = {}
        entailed = {
            each: p for each, p in zip(candidates, asked[:, _ENTAILS], strict=True) if p > _SURE
        }
        # A second look, put another way, and whether the plan leaves out part of the sentence.
        pairs = [(f"{reworded[x].capitalize()}.", x.request) for x in entailed]
        again = self._judge([(said, f"You should {plan}.") for said, plan in pairs])
        back = self._judge([(f"{plan.capitalize()}.", said) for said, plan in pairs if pairs[1:]])
        for row, (each, p) in enumerate(entailed.items()):
            if again[row, _CONTRADICTS] < 0.5:
                scores[each] = each.score + _log_odds(p) + _log_odds(again[row, _ENTAILS])
                scores[each] += np.log(back[row, _ENTAILS]) if len(back) else 0
                scores[each] += sum(np.log(synonyms.get(pair, _SYNONYM)) for pair in each.synonyms)
        best = [each for each, score in scores.items() if score > max(scores.values()) - _TIED]
        return best[0].request + best[0].purpose if len(best) == 1 else None, nearest

    def _judge(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        return self._model.entailment(pairs) if pairs else np.zeros((0, 3))

    def _synonyms(self, candidates: list[Candidate]) -> dict[tuple[str, str], float]:
        """How surely each given word means each of the agent's, where no other does far better."""
        pairs = sorted({pair for each in candidates for pair in each.synonyms})
        framed = [
            frame
            for given, own in pairs
            for frame in [(f"It is {given}.", f"It is {own}."), (given, f"some kind of {own}")]
        ]
        sure = dict(
            zip(pairs, self._judge(framed)[:, _ENTAILS].reshape(-1, 2).mean(1), strict=True)
        )
        # The model doesn't know compounds such as "desklamp", whose last word says what they are.
        sure |= {(given, own): 1 for given, own in pairs if len(given) > 3 and own.endswith(given)}
        best = {given: max(p for pair, p in sure.items() if pair[0] == given) for given, _ in pairs}
        return {pair: p for pair, p in sure.items() if p > max(_SYNONYM, best[pair[0]] / 2)}


def _reworded(sentence: str, candidate: Candidate, synonyms: Collection[tuple[str, str]]) -> str:
    own = dict(pair for pair in candidate.synonyms if pair in synonyms)
    return re.sub(r"\w+", lambda word: own.get(word[0], word[0]), sentence).rstrip("?.! ")


def _log_odds(p: float) -> float:
    return float(np.log(p / (1 - p)))
