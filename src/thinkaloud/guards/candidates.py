"""The plans that a sentence may mean: an agent's templates, filled with the nearest words."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from thinkaloud.guards.grammar import ARTICLES, VALUE, Slot, Template, is_value, plain_words

_CANDIDATES, _BEHIND = 12, 0.9  # at most so many, and so far behind the best
_TEMPLATES = 40  # that are filled
_BEAM, _NEAREST = 16, 5
_SPELLED_NUMBERS = [str(number) for number in range(1, 21)]
_EMPTY = {*ARTICLES, "i", "me", "you", "it", "that", "of", "s"}  # these are evidence of no plan
_FUNCTION_WORDS = _EMPTY | set(
    """about across after against along and around as at away be before behind below beside between
    but by down for from here if in inside into is my near next off on onto or out over so then
    there this through to toward towards under up with your yourself""".split()  # noqa: SIM905
)
_ALIKE = 0.25  # the least similarity of a synonym for a template's fixed word
# A given word that a plan accounts for gains its similarity, of up to 1. These are the costs.
_DISSIMILAR, _UNTAUGHT, _OMITTED, _APART, _BACKWARDS = 0.5, 0.05, 0.4, 0.1, 0.1
_SAME_TEMPLATE = 0.15

type Similarity = dict[str, np.ndarray]
"""Of each of the agent's words to each given one."""


class Candidate(NamedTuple):
    score: float
    request: str
    purpose: str  # such as " to explore", which the agent says and a user needn't
    synonyms: tuple[tuple[str, str], ...]  # a given word, and the agent's that it may mean
    guesses: tuple[tuple[str, str], ...]  # those of them that chose a detail


class _Option(NamedTuple):
    cost: float
    word: str
    source: int  # the given word that it stands for, or -1


class _Filling(NamedTuple):
    cost: float
    words: tuple[str, ...]  # for each slot so far; empty if left out
    sources: tuple[int, ...]


class CandidateSearch:
    def __init__(
        self, templates: Sequence[Template], word_vectors: Callable[[Sequence[str]], np.ndarray]
    ) -> None:
        self._templates = [_without_purpose(template) for template in templates]
        words = {word for template in templates for slot in template for word in slot.allowed}
        self._words = sorted({*words, *_SPELLED_NUMBERS})
        self._word_vectors, self._vectors = word_vectors, word_vectors(self._words)
        self._details = {
            word for template in templates for slot in template[1:] for word in slot.details
        }

    def find(self, sentence: str, quoted: Collection[str] = ()) -> list[Candidate]:
        """The best first. Each has every value and detail of the agent's that the sentence has."""
        said = [word for word in plain_words(sentence) if any(map(str.isalnum, word))]
        if not (given := [word for word in said if word not in ARTICLES]):
            return []
        values = {word for word in given if is_value(word) or word in quoted}
        required = {
            *filter(is_value, given),
            *(self._details - _FUNCTION_WORDS).intersection(given),
        }
        spelled = set(() if any(map(is_value, given)) else _SPELLED_NUMBERS)
        similarity = self._similarity(given, values)
        closest = {word: row.max() for word, row in similarity.items()}

        def promise(template: tuple[Template, str]) -> float:
            return sum(max(map(closest.__getitem__, slot.allowed)) - 0.3 for slot in template[0])

        def complete(fillings: list[_Filling]) -> list[_Filling]:
            return [
                x for x in fillings if required <= {*x.words} and _omits_only_unsaid(x.words, said)
            ]

        found: dict[str, Candidate] = {}
        for template, purpose in sorted(self._templates, key=promise, reverse=True)[:_TEMPLATES]:
            options = [[*_options(slot, given, similarity, values | spelled)] for slot in template]
            if not (fillings := complete(_fill(template, options, given))):
                continue
            # The best full filling says where the details stand. Others differ in what they are.
            sources = min(fillings, key=lambda each: "" in each.words).sources
            options[1:] = [
                [option for option in each if option.source == source]
                for each, source in zip(options[1:], sources[1:], strict=True)
            ]
            candidates = [
                _candidate(each, template, purpose, given, similarity)
                for each in complete(_fill(template, options, given))
            ]
            for rank, each in enumerate(sorted(candidates, reverse=True)):
                # Of plans that differ in their purpose: the one without, or else the commonest.
                if each.request not in found or (found[each.request].purpose and not purpose):
                    found[each.request] = each._replace(score=each.score - _SAME_TEMPLATE * rank)
        best = sorted(found.values(), reverse=True)[:_CANDIDATES]
        return [each for each in best if each.score > best[0].score - _BEHIND]

    def _similarity(self, given: list[str], values: set[str]) -> Similarity:
        table = (self._vectors @ self._word_vectors(given).T).clip(0, 1)
        similarity = dict(zip(self._words, table, strict=True))
        for at, pair in enumerate(pairwise(given)):
            if (joined := "".join(pair)) in similarity:
                similarity[joined][at : at + 2] = 1
        return similarity | {value: np.equal(given, value).astype(float) for value in values}


def _without_purpose(template: Template) -> tuple[Template, str]:
    """A purpose is an ending without details that starts with "to" and a verb."""
    end = max((at + 1 for at, slot in enumerate(template) if slot.varies), default=0)
    ending = [min(slot.taught) for slot in template[end:]]
    for at, (word, following) in enumerate(pairwise(ending)):
        if end and word == "to" and following not in ARTICLES:
            return template[: end + at], " " + " ".join(ending[at:])
    return template, ""


def _fill(template: Template, options: list[list[_Option]], given: list[str]) -> list[_Filling]:
    """A beam search, in which no given word stands for two details."""
    beam = [_Filling(0, (), ())]
    for slot, own in zip(template, options, strict=True):
        longer = []
        for cost, words, sources in beam:
            last = next((at for at in reversed(sources) if at >= 0), None)
            for more, word, at in own:
                if last is not None and at >= 0:
                    more += _APART * (at != last + 1) + _BACKWARDS * (at < last)
                if not (slot.varies and at in sources):
                    longer.append(_Filling(cost + more, (*words, word), (*sources, at)))
            if slot.varies and words and words[-1] in (*given, *ARTICLES):
                longer.append(_Filling(cost + _OMITTED, (*words, ""), (*sources, -1)))
        cheapest = {each.words: each for each in sorted(longer, reverse=True)}
        beam = sorted(cheapest.values())[:_BEAM]
    return beam


def _options(
    slot: Slot, given: list[str], similarity: Similarity, values: set[str]
) -> Iterator[_Option]:
    if not slot.varies:
        (word,) = slot.taught
        fit = 1 if word in ARTICLES else 0 if word in _EMPTY else float(similarity[word].max())
        for at in np.flatnonzero(similarity[word] > 0.99).tolist() or [-1]:
            yield _Option(_DISSIMILAR * (1 - fit), word, at)
        return
    words = sorted(slot.allowed - {VALUE} | (values if VALUE in slot.allowed else set()))
    costs = _DISSIMILAR * (1 - np.array([similarity[word] for word in words]))
    costs[[word not in slot.taught and word not in values for word in words]] += _UNTAUGHT
    for rows in costs.argsort(0)[:_NEAREST].tolist():
        for at, row in enumerate(rows):
            # A word that the agent has stands for no other, and a function word for no thing.
            may_stand = given[at] not in similarity and (
                given[at] not in _FUNCTION_WORDS or words[row] in _FUNCTION_WORDS
            )
            if may_stand or similarity[words[row]][at] > 0.99:
                yield _Option(float(costs[row, at]), words[row], at)


def _omits_only_unsaid(words: tuple[str, ...], said: list[str]) -> bool:
    """So "the key" may lack a colour, and "the striped key" may not."""
    padded = (*words, "")
    gaps = {(padded[at - 1], padded[at + 1]) for at, word in enumerate(words) if not word}
    return gaps <= set(pairwise(said))


def _candidate(
    filling: _Filling, template: Template, purpose: str, given: list[str], similarity: Similarity
) -> Candidate:
    filled = [
        each for each in zip(template, filling.words, filling.sources, strict=True) if each[1]
    ]
    covered = np.max([similarity[word] for _, word, _ in filled], 0)
    synonyms = {
        (given[at], word): slot.varies
        for slot, word, source in filled[1:]
        for at in [source if slot.varies else similarity[word].argmax()]
        if (slot.varies or similarity[word][at] > _ALIKE)
        and similarity[word][at] < 0.99
        and _FUNCTION_WORDS.isdisjoint((given[at], word))
        and given[at] not in similarity
    }
    return Candidate(
        float(covered[[word not in _EMPTY for word in given]].sum()) - filling.cost,
        "".join(slot.space + word for slot, word, _ in filled).strip(),
        purpose,
        tuple(synonyms),
        tuple(filter(synonyms.get, synonyms)),
    )
