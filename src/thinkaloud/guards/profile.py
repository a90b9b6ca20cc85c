"""What a run records of its training data, so that it can be guarded and steered."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.policy import Language
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.text import fold, folded_words, split_words, without_counters
from thinkaloud.guards.acts import ActTable
from thinkaloud.guards.familiarity import Familiarity
from thinkaloud.guards.grammar import Grammar
from thinkaloud.guards.paraphrase import LanguageModel
from thinkaloud.guards.understanding import Understanding, negated_clauses

_SURVEYED_STEPS = 1_000_000
_EPISODES_FOR_WORDS = 500
_TESTED_WORDS = 256  # of observed texts, by the tree
_COMMON = 5  # episodes that a tested word must stand in
_TINY = 10  # episodes; with fewer, a word that stands in only one isn't rare


@dataclass(frozen=True)
class GuardProfile:
    """A checkpoint of format 1 has only the spaces."""

    spaces: Spaces
    words: Sequence[str] = ()  # of its thoughts, commonest first
    negations: Sequence[str] | None = None
    acts: Sequence[ActTable] = ()  # one for each dataset that it has learned from
    familiarity: Familiarity | None = None
    grammar: Grammar | None = None
    language_model: Callable[[], LanguageModel] | None = None  # not stored; it reads other wordings

    def learn(
        self,
        episodes: Callable[[], Iterable[Episode]],
        count: int,
        language: Language,
        with_acts: bool,
        familiarity: Familiarity,
        inferred: Sequence[Episode] = (),
    ) -> Self:
        """With what the episodes add. Only the first are read, so give them in a random order.

        `inferred` are the first few of them, with their missing reasoning filled in.
        """
        observed = self._observed_words(episodes())
        uses: Counter[str] = Counter()  # in how many episodes each thought stands
        limit = _SURVEYED_STEPS if with_acts else _SURVEYED_STEPS // 20
        labelled = _reasoning(
            chain(inferred, islice(episodes(), len(inferred), None)), language, uses, limit
        )
        common = [word for word, n in observed.most_common(_TESTED_WORDS) if n >= _COMMON]
        table = ActTable.fit(self.spaces, labelled, count, common) if with_acts else None
        for _ in labelled:
            pass

        said: Counter[str] = Counter()
        for thought, times in uses.items():
            said.update(dict.fromkeys(folded_words(thought), times))
        redact = _redactor(uses, said, language) if language.clauses and count >= _TINY else str
        # The vocabulary also has the words of observations, which no thought was made of.
        unsaid = observed.keys() - said.keys() - set(map(fold, self.words))
        shared: Counter[str] = Counter()
        for thought, times in uses.items() if language.clauses else ():
            shared[redact(thought)] += times
        negations = {clause for each in shared for clause in negated_clauses(each)}
        return type(self)(
            self.spaces,
            [word for word in language.words if fold(word) not in unsaid],
            sorted({*negations, *(self.negations or ())}),
            [*self.acts, *([table.renamed(redact)] if table else [])],
            familiarity,
            Grammar.learn(shared, self.grammar),
        )

    def _observed_words(self, episodes: Iterable[Episode]) -> Counter[str]:
        """In how many episodes each word of an observation or a text action stands."""
        fields = *self.spaces.observation, self.spaces.action
        names = [field.name for field in fields if field.kind is Kind.TEXT]
        counts: Counter[str] = Counter()
        for episode in islice(episodes, _EPISODES_FOR_WORDS * bool(names)):
            columns = {**episode.observations, self.spaces.action.name: episode.actions}
            texts = {text for name in names for text in columns[name].tolist()}
            counts.update(sorted({word for text in texts for word in folded_words(text)}))
        return counts

    def understanding(self, language: Language) -> Understanding:
        taught = (thought for table in self.acts for thought in table.thoughts)
        words = self.words or language.words
        return Understanding(
            words, language.clauses, self.negations, taught, self.grammar, self.language_model
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "words": self.words,
            "negations": self.negations,
            "acts": [table.to_json() for table in self.acts],
            "familiarity": self.familiarity and self.familiarity.to_json(),
            "grammar": self.grammar and asdict(self.grammar),
        }

    @classmethod
    def from_json(
        cls, spaces: Spaces, stored: Mapping[str, Any] | None, language: Language
    ) -> Self:
        if stored is None:
            return cls(spaces)
        return cls(
            spaces,
            stored["words"],
            stored["negations"],
            [ActTable.from_json(spaces, table) for table in stored["acts"]],
            Familiarity.from_json(spaces, stored["familiarity"], language.words),
            Grammar(**stored["grammar"]) if stored.get("grammar") else None,
        )


def _reasoning(
    episodes: Iterable[Episode], language: Language, uses: Counter[str], limit: int
) -> Iterator[tuple[Episode, list[str | None]]]:
    """Labelled episodes, with the reasoning that each action served. Counts it in `uses`."""
    for episode in episodes if language.clauses or language.call_graph else ():
        given = episode.thoughts if language.clauses else episode.stacks
        if given is not None:
            if episode.origins is not None:
                given = np.where(episode.origins == Origin.NOISE, "", given)
            texts = given.tolist()
            if not language.clauses:
                texts = [text and without_counters(text) for text in texts]
            uses.update(dict.fromkeys(filter(None, texts), 1))
            yield episode, texts
        if (limit := limit - len(episode)) < 0:
            return


def _redactor(uses: Counter[str], said: Counter[str], language: Language) -> Callable[[str], str]:
    """Models get shared, so a thought of one episode loses its numbers and its rare words."""
    known = set(map(fold, language.words))

    def redact(thought: str) -> str:
        words = (
            word if fold(word) in known and said[fold(word)] > 1 else " ?"
            for word in split_words(thought)
        )
        text = "".join(words).strip()
        return re.sub(r"\d+", "0", text) if uses[thought] == 1 else text

    return redact
