"""Which of an agent's plans a sentence in other words asks for.

Similar words may ask for opposite things, so a model of entailment judges each candidate. The
thresholds were chosen on the development sets in benchmarks/wordings.
"""

import re
from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from thinkaloud.guards.candidates import Candidate, CandidateSearch
from thinkaloud.guards.grammar import RESTRAINT, Template, plain_words

_ENTAILS, _CONTRADICTS = 0, 2
_SURE = 0.8  # that the sentence asks for the plan
_SYNONYM = 0.06  # low, since the model is far surer than this that two siblings differ
_JUDGED = 6  # candidates
_TIED = 0.5  # in log odds
_FORBIDS = 0.65  # that a sentence says what not to do
_BEFORE_GERUNDS = {"about", "begin", "by", "consider", "mind", "start", "try"}  # in a request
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
        restraints = RESTRAINT.findall(sentence) + re.findall(r"\bthen\b", sentence)  # two steps
        # A plan that stands in it word for word is the one meant, or part of it.
        verbatim = [each for each in nearest if f" {each} " in re.sub(r"\W", " ", f" {sentence} ")]
        needed = restraints + verbatim
        candidates = [each for each in candidates if all(x in each.request for x in needed)]
        synonyms = self._synonyms(candidates)
        reworded = {
            each: _reworded(sentence, each, synonyms)
            for each in [x for x in candidates if synonyms.keys() >= {*x.guesses}][:_JUDGED]
        }
        scores = {
            each: score + each.score + np.log([synonyms[pair] for pair in each.guesses]).sum()
            for each, score in self._entailed(reworded).items()
        }
        best = [each for each, score in scores.items() if score > max(scores.values()) - _TIED]
        if len(best) != 1 or self._forbids(sentence, best[0].request):
            return None, nearest
        return best[0].request + best[0].purpose, nearest

    def _forbids(self, sentence: str, plan: str) -> bool:
        """To shun a key entails dropping it, but doesn't ask for that."""
        verb = plain_words(plan)[0]
        # The model takes "break off following it" for "follow it", since their words overlap.
        gerund = re.search(rf"(\w+) {re.escape(verb.removesuffix('e'))}\w?ing\b", sentence)
        if gerund and gerund[1] not in _BEFORE_GERUNDS:
            return True
        if verb in plain_words(sentence):  # "drop" itself sounds like a prohibition
            return False
        statement = f"{sentence.rstrip('?.! ').capitalize()}."
        return self._judge([(statement, "Don't do it.")])[0, _ENTAILS] > _FORBIDS

    def _entailed(self, sentences: dict[Candidate, str]) -> dict[Candidate, float]:
        """The candidates that their sentences ask for, each with how surely."""
        # The model learned from statements. Put like this, it takes "could you" as a request.
        pairs = [(f"{text}, please", f"please {each.request}") for each, text in sentences.items()]
        asked = dict(zip(sentences, self._judge(pairs)[:, _ENTAILS], strict=True))
        sure = [each for each in sentences if asked[each] > _SURE]
        # A second look, put another way, and whether the plan leaves out part of the sentence.
        pairs = [(f"{sentences[each].capitalize()}.", each.request) for each in sure]
        again = self._judge([(text, f"You should {plan}.") for text, plan in pairs])
        scores = _log_odds(np.array([asked[each] for each in sure])) + _log_odds(again[:, _ENTAILS])
        if len(sure) > 1:
            back = self._judge([(f"{plan.capitalize()}.", text) for text, plan in pairs])
            scores += np.log(back[:, _ENTAILS])
        return {each: scores[at] for at, each in enumerate(sure) if again[at, _CONTRADICTS] < 0.5}

    def _judge(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        return self._model.entailment(pairs) if pairs else np.zeros((0, 3))

    def _synonyms(self, candidates: list[Candidate]) -> dict[tuple[str, str], float]:
        """How surely each given word means each of the agent's, where no other does far better."""
        pairs = sorted({pair for each in candidates for pair in each.synonyms})
        framed = [
            frame
            for given, own in pairs
            for frame in [
                (f"It is {given}.", f"It is {own}."),
                (given, f"some kind of {own}"),
                (f"It is {own}.", f"It is {given}."),
            ]
        ]
        is_own, is_kind, is_wider = self._judge(framed)[:, _ENTAILS].reshape(-1, 3).T
        # A wider word, as "computer" is for "laptop", is weaker evidence.
        evidence = np.maximum((is_own + is_kind) / 2, 0.4 * is_wider * (is_wider > 0.5))
        sure = dict(zip(pairs, evidence, strict=True))
        # The model doesn't know compounds such as "desklamp", whose last word says what they are.
        sure |= {(given, own): 1 for given, own in pairs if len(given) > 3 and own.endswith(given)}
        best = {given: max(p for pair, p in sure.items() if pair[0] == given) for given, _ in pairs}
        return {pair: p for pair, p in sure.items() if p > max(_SYNONYM, best[pair[0]] / 2)}


def _reworded(sentence: str, candidate: Candidate, synonyms: Collection[tuple[str, str]]) -> str:
    own = dict(pair for pair in candidate.synonyms if pair in synonyms)
    return re.sub(r"\w+", lambda word: own.get(word[0], word[0]), sentence).rstrip("?.! ")


def _log_odds(p: np.ndarray) -> np.ndarray:
    return np.log(p / (1 - p))
