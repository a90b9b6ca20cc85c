"""The templates behind an agent's plans, found from the plans alone.

Two words are alternatives if two plans differ in nothing else, as "red" and "blue" do in "open the
red door" and "open the blue door". Plans that differ only in alternatives share a template.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from thinkaloud.core.text import fold, split_thought, split_words

VALUE = "0"  # stands for any number or code, or a word that was too rare to record
LONGEST_PLAN = 40  # in words
_MOST_PLANS = 2000
_MOST_TEMPLATES = 200  # BabyAI's teachers have 31; people's sentences soon have more
ARTICLES = {"the", "a", "an"}
# These hold an agent back, though they deny nothing. The last is "hands off" and its kin.
RESTRAINT = re.compile(
    r"\b(?:keep|leave|stay|remain|ignore|forget|resist|beware|away|alone|(?<!the )\w+s off)\b"
)
_CODE = re.compile(r"\b[a-z_]*\d\w*|\d+", re.ASCII)


def spaced_words(text: str) -> list[str]:
    """Folded words and marks, each with its leading space. A number or a code is one word."""
    words: list[str] = []
    for token in split_words(fold(text)):
        if words and _CODE.fullmatch(words[-1].strip() + token):
            words[-1] += token
        else:
            words.append(token)
    return words


def plain_words(text: str) -> list[str]:
    return [word.strip() for word in spaced_words(text)]


def is_value(word: str) -> bool:
    return _CODE.fullmatch(word) is not None


def without_values(plan: str) -> str:
    """Folded. A guard profile writes " ?" for a rare word."""
    return _CODE.sub(VALUE, fold(plan)).replace(" ?", " " + VALUE)


@dataclass
class Slot:
    """One place in a template."""

    space: str  # before it
    taught: set[str]  # the words that stood here
    allowed: set[str]  # and their alternatives

    @property
    def varies(self) -> bool:
        return len(self.taught) > 1 or VALUE in self.taught

    @property
    def details(self) -> set[str]:
        return self.taught - {VALUE} if self.varies else set()


type Template = list[Slot]


@dataclass(frozen=True)
class Grammar:
    plans: Sequence[str]  # commonest first, without values
    free: bool = False  # most of its plans were said once, so it has learned from free wording

    @classmethod
    def learn(cls, uses: Mapping[str, int], earlier: Grammar | None = None) -> Self | None:
        """From thoughts, each with the number of episodes that it stands in."""
        counts: Counter[str] = Counter()
        for thought, times in uses.items():
            counts[without_values(split_thought(thought)[1])] += times
        free = sum(times == 1 for times in counts.values()) > counts.total() / 2
        plans = [plan for plan, _ in counts.most_common() if len(plan.split()) <= LONGEST_PLAN]
        if earlier is not None:
            plans, free = [*earlier.plans, *plans], free or earlier.free
        return cls(list(dict.fromkeys(plans))[:_MOST_PLANS], free) if plans else None

    @cached_property
    def templates(self) -> list[Template]:
        return _find_templates(self.plans)

    @property
    def examples(self) -> Sequence[str]:
        return self.plans[:3]

    def accepts(self, plan: str, quoted: Collection[str] = ()) -> bool:
        """Whether a plan of known words is one that the agent could have said, or part of one."""
        is_free = self.free or len(self.templates) > _MOST_TEMPLATES
        if is_free and not RESTRAINT.search(fold(plan)):
            return True
        words = [word for word in plain_words(plan) if _matters(word)]
        return any(_fits(words, template, quoted) for template in self.templates)


def _find_templates(plans: Iterable[str]) -> list[Template]:
    """In the order of their first plans."""
    spaced = {tuple(plain_words(plan)): spaced_words(plan) for plan in plans}
    in_context = defaultdict(set)
    for words in spaced:
        for at, word in enumerate(words):
            in_context[words[:at], words[at + 1 :]].add(word)
    alternatives = defaultdict[str, set[str]](set)
    for group in set(map(frozenset, in_context.values())):
        for word in group:
            alternatives[word] |= group

    templates: list[Template] = []
    by_length = defaultdict[int, list[Template]](list)
    for words, tokens in spaced.items():
        for template in by_length[len(words)]:
            if all(word in slot.allowed for word, slot in zip(words, template, strict=True)):
                break
        else:
            template = [Slot(" " * token.startswith(" "), set(), set()) for token in tokens]
            by_length[len(words)].append(template)
            templates.append(template)
        for word, slot in zip(words, template, strict=True):
            if word not in slot.taught:
                slot.taught.add(word)
                slot.allowed |= alternatives[word]
    return templates


def _matters(word: str) -> bool:
    return word not in ARTICLES and word not in ".,!?;'\"-"


def _fits(words: Sequence[str], template: Template, quoted: Collection[str]) -> bool:
    """Whether they begin the template, perhaps without some of its details."""
    rest = list(reversed(words))
    for index, slot in enumerate(each for each in template if any(map(_matters, each.taught))):
        if not rest:
            break
        is_detail = index > 0 and slot.varies
        takes_any = is_detail and (VALUE in slot.taught or rest[-1] in quoted)
        if takes_any or without_values(rest[-1]) in slot.allowed:
            rest.pop()
        elif not is_detail:
            return False
    return not rest
