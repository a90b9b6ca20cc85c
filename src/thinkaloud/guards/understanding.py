"""A given thought in the agent's own words, or a refusal where that can't be had."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from thinkaloud.core.errors import UserError
from thinkaloud.core.text import SEPARATOR, excerpt, fold, folded_words, split_words
from thinkaloud.guards.grammar import LONGEST_PLAN, RESTRAINT, Grammar, plain_words, spaced_words
from thinkaloud.guards.paraphrase import LanguageModel, ParaphraseReader

# Left out where the agent doesn't know them, since a request means the same without.
_FILLERS = {"please", "kindly", "now", "just", "ok", "okay", "the", "a", "an", *".,!?;:'\"-_"}
_NEGATION = re.compile(
    r"n't\b|[不别別勿没沒]|ない|禁止|\b(?:no|not|never|none|nothing|neither|nor|cannot|dont|without"
    r"|avoid\w*|stop|quit|cease|refrain|skip|except|instead|unless|forbid\w*|prohibit\w*"
    r"|nicht|nie|kein\w*|ohne|ne|pas|jamais|sans|non|nunca|sin|não|niet|не|нет|без|нельзя)\b"
)
_POLITE_NEGATION = re.compile(r"^why (?:don't you|not) (.*?)\??$|,? ?if you don't mind")
_CLAUSE_END = re.compile(r"[.,;:!?。、]")
_COLON = re.compile(r"(?<!\d):|:(?!\d)")


def negated_clauses(text: str) -> Iterator[str]:
    """The parts of a thought that deny or forbid something, in one form whatever their numbers."""
    for clause in _CLAUSE_END.split(fold(text)):
        if _NEGATION.search(clause := re.sub(r" ?' ?", "'", clause)):
            yield re.sub(r"\d+", "0", clause.strip())


class Understanding:
    """`words`, commonest first, are those of the agent's thoughts.

    `negations` are the negated clauses that it was taught; None if that wasn't recorded. Without
    a `grammar`, known words are taken in any order. `language_model` is called only for a plan in
    other words, and may raise `UserError`.
    """

    def __init__(
        self,
        words: Sequence[str],
        clauses: int,
        negations: Iterable[str] | None,
        thoughts: Iterable[str] = (),
        grammar: Grammar | None = None,
        language_model: Callable[[], LanguageModel] | None = None,
    ) -> None:
        self._clauses, self._negations = clauses, None if negations is None else set(negations)
        self._taught: dict[tuple[str, ...], str] = {}
        for thought in thoughts:
            self._taught.setdefault(_key(thought), thought)
        self._spellings = _spellings(words, self._taught.values())
        self._grammar, self._language_model = grammar, language_model
        self._recent = lru_cache(maxsize=1024)(self._understand)

    def understand(self, given: str, quotable: Collection[str] = ()) -> str:
        """The same for any spacing, case or Unicode form.

        `quotable` are words that the agent can copy from its episode, as they are spelled there.
        """
        new = {*plain_words(given)} - self._spellings.keys() if quotable else ()
        return self._recent(given, tuple(sorted(word for word in quotable if fold(word) in new)))

    def _understand(self, given: str, quotable: tuple[str, ...]) -> str:
        if (taught := self._taught.get(_key(given))) is not None:
            return taught
        quoted = {fold(word): word for word in quotable if not RESTRAINT.search(fold(word))}
        text = _POLITE_NEGATION.sub(r"\1", fold(given))
        parts = _COLON.split(text) if self._clauses == 2 else [text]
        *earlier, last = [part.strip() for part in parts if part.strip()] or [""]
        unknown: list[str] = []
        intention = self._respell(" ".join(earlier), quoted, unknown)
        readable = not unknown
        plan = self._respell(last, quoted, unknown)
        # Words that are known one by one may still be a prohibition that the agent would carry out.
        for clause in negated_clauses(text if unknown else intention + SEPARATOR + plan):
            if unknown or not (self._negations is None or clause in self._negations):
                words = dict.fromkeys(re.findall(rf"\w*(?:{_NEGATION.pattern})", clause) + unknown)
                raise UserError(
                    f"The agent wasn't taught to take {_quoted(words)} like this, and might do the "
                    "very thing. Tell it what to do, or forbid the act with a guard."
                )
        if unknown or not plan or (self._grammar and not self._grammar.accepts(plan, quoted)):
            if not (readable and last):
                raise self._refusal(unknown or [given])
            plan = self._reword(last, quoted, unknown)
        understood = SEPARATOR.join(filter(None, [intention, plan]))
        return self._taught.get(_key(understood), understood)

    def _reword(self, plan: str, quoted: Mapping[str, str], unknown: list[str]) -> str:
        """The plan of its own that this one means."""
        if not (self._grammar and self._language_model) or len(plan.split()) > LONGEST_PLAN:
            raise self._refusal(unknown or [plan])
        try:
            reader = self._reader
        except UserError as error:
            refusal = self._refusal(unknown or [plan], self._grammar.examples)
            raise UserError(
                f"{refusal} A pretrained model can read other wordings. {error}"
            ) from error
        reading, nearest = reader.read(plan, quoted)
        unsayable: list[str] = []  # a number may be
        own = self._respell(reading or "", quoted, unsayable)
        if unsayable or not own:
            raise self._refusal(unsayable or [plan], nearest[:3] or self._grammar.examples)
        return own

    def _refusal(self, words: list[str], examples: Sequence[str] = ()) -> UserError:
        common = " ".join(word.strip() for word in list(self._spellings.values())[:40])
        hint = (
            f"It says things like {_quoted(examples)}."
            if examples
            else f"Its commonest words are: {common}"
        )
        return UserError(f"The agent doesn't understand {_quoted(words)}. {hint}")

    @cached_property
    def _reader(self) -> ParaphraseReader:
        assert self._grammar and self._language_model
        return ParaphraseReader(self._grammar.templates, self._language_model())

    def _respell(self, clause: str, quoted: Mapping[str, str], unknown: list[str]) -> str:
        known, text = self._spellings, ""
        tokens = self._regrouped(_tokens(clause, quoted), quoted)
        for at, token in enumerate(tokens):
            word = token.strip()
            if word in quoted:
                text += token.replace(word, quoted[word])
                continue
            if word in known:
                # Only between digits, or between letters, does a space change what is said.
                joins = text[-1:].isalnum() and word[0].isalnum()
                spaced = token[0] == " " if joins or word.isdigit() else known[word][0] == " "
                text += " " * spaced + known[word].strip()
                continue
            signs_number = word in ".,-" and "".join(tokens[at + 1 : at + 2]).isdigit()
            if word not in _FILLERS or signs_number:
                around = re.search(rf"(?<![\w'])[\w']*{re.escape(word)}[\w']*", clause)
                whole = around[0] if around and (word.isdigit() or "'" in around[0]) else word
                unknown += [whole] * (whole not in unknown)
            elif not word.isalnum() and at + 1 < len(tokens):
                tokens[at + 1] = " " + tokens[at + 1].strip()
        return text.strip()

    def _regrouped(self, tokens: list[str], quoted: Collection[str]) -> list[str]:
        """With "pickup" for "pick up", or the other way round, where only that is known."""
        known, result = self._spellings, list[str]()
        for token in tokens:
            word, last = token.strip(), "".join(result[-1:]).strip()
            cuts = [at for at in range(2, len(word) - 1) if {word[:at], word[at:]} <= known.keys()]
            if last + word in known and last and not {last, word} <= known.keys():
                result[-1] += word
            elif word not in known and word not in quoted and len(cuts) == 1:
                result += [" " + word[: cuts[0]], " " + word[cuts[0] :]]
            else:
                result.append(token)
        return result


def _spellings(words: Sequence[str], thoughts: Iterable[str]) -> dict[str, str]:
    """By folded word. An observation's "On" may be commoner than a thought's "on"."""
    said = Counter(word for thought in thoughts for word in re.findall(r" [^\W\d]+", " " + thought))
    spellings = defaultdict(list)
    for word in words:
        spellings[fold(word)].append(word)
    return {key: max(own, key=lambda x: (said[x], x.islower())) for key, own in spellings.items()}


def _tokens(clause: str, quoted: Collection[str]) -> list[str]:
    """As `split_words` gives them, but with a quoted code in one piece."""
    tokens = []
    for word in spaced_words(clause):
        first, *others = [word] if word.strip() in quoted else split_words(word)
        tokens += [" " * word.startswith(" ") + first.strip(), *others]
    return tokens


def _key(text: str) -> tuple[str, ...]:
    """What a thought's spellings share."""
    return folded_words(re.sub(r"(?<=\d) (?=\d)", "\0", fold(text)))


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f'"{excerpt(word, 120)}"' for word in words)
