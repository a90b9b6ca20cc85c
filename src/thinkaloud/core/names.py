"""Finding things by names that people spell in several ways."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=65536)
def plain(name: str) -> str:
    """A name without the differences that people don't mean: `Obs [0]` is `obs_0`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_.\-\[\]]+", "_", folded).strip("_")


@lru_cache(maxsize=65536)
def bare(name: str) -> str:
    """A plain name, without a word that only says that it is an observation."""
    return re.sub(r"^obs(ervations?)?(_|$|(?=\d))", "", plain(name))


def natural_order(name: str) -> list[str | float]:
    """A key that puts frame 2 before frame 10, and 1.25 seconds before 1.5."""
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


class Names[Value]:
    """Values by name: the exact one, or else the only one that is spelled nearly so."""

    def __init__(self, items: Iterable[tuple[str, Value]]) -> None:
        self._exact = dict(items)
        self._near: dict[str, list[Value]] = {}
        for name, value in self._exact.items():
            alike = self._near.setdefault(bare(name), [])
            if not any(value is other for other in alike):
                alike.append(value)

    def __contains__(self, name: str) -> bool:
        return name in self._exact or len(self._near.get(bare(name), ())) == 1

    def __getitem__(self, name: str) -> Value:
        if name not in self:
            raise KeyError(name)
        return self._exact[name] if name in self._exact else self._near[bare(name)][0]
