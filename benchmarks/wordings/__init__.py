"""Requests in other words than an agent's, each with the plan that it means."""

import re
import tomllib
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from random import Random
from typing import NamedTuple

KINDS = ("wording", "synonym", "politeness", "all three")
_SLOT = re.compile(r"{(\w+?)(\d?)}")


def read(name: str) -> dict:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())


LANGUAGES = read("languages")


class Request(NamedTuple):
    kind: str
    text: str
    meaning: str | None  # None if it must be refused


def taught_plans(language: str) -> list[str]:
    """Two thirds of each template's plans, so that some requests are for new ones."""
    random, slots, plans = Random(0), LANGUAGES[language]["slots"], []
    for template in LANGUAGES[language]["plans"]:
        names = _SLOT.findall(template)
        every = [
            template.format(**dict(zip(map("".join, names), values, strict=True)))
            for values in product(*(slots[name] for name, _ in names))
        ]
        plans += random.sample(every, len(every) - len(every) // 3)
    return plans


def requests(split: str, language: str, each: int) -> Iterator[Request]:
    """`each` of every kind. They go through the wordings and synonyms in turn, in a mixed order."""
    random, common, slots = Random(0), read(split), LANGUAGES[language]["slots"]
    own = common[language]

    def in_turn(items):
        return cycle(random.sample(items, len(items)))

    def values(template: str) -> dict[str, str]:
        drawn = {name: random.sample(words, len(words)) for name, words in slots.items()}
        return {name + n: drawn[name][bool(n)] for name, n in _SLOT.findall(template)}

    pairs = [(plan, text) for plan, texts in own["wordings"].items() for text in texts]
    synonyms = [(word, other) for word, others in own["synonyms"].items() for other in others]
    for kind in KINDS:
        wordings, swaps, polite = in_turn(pairs), in_turn(synonyms), in_turn(common["polite"])
        for _ in range(each):
            plan, text = next(wordings)
            meant = said = values(plan)
            if kind in ("synonym", "all three"):
                word, other = next(swaps)
                while not (places := [x for x in meant if word in slots[x.rstrip("2")]]):
                    plan, text = next(wordings)
                    meant = values(plan)
                place = random.choice(places)
                meant |= {x: meant[place] for x in places if meant[x] == word} | {place: word}
                said = meant | {place: other}
            text = (text if kind in ("wording", "all three") else plan).format(**said)
            if kind in ("politeness", "all three"):
                text = next(polite).format(text)
            yield Request(kind, text, plan.format(**meant))

    plans = in_turn(list(own["wordings"]))
    for text in [each.format(next(plans)) for each in common["prohibitions"]] + own["prohibitions"]:
        yield Request("prohibition", text.format(**values(text)), None)
    for text in own["impossible"]:
        yield Request("impossible", text.format(**values(text)), None)
