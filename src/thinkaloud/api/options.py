"""Types of the options that several commands share, with the way that each is typed in a shell."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tyro.conf import UseAppendAction, arg
from tyro.constructors import PrimitiveConstructorSpec

from thinkaloud.core.errors import UserError


def _one_word(metavar: str) -> PrimitiveConstructorSpec[Any]:
    return PrimitiveConstructorSpec(
        1, metavar, lambda words: words[0], lambda _: True, lambda value: [str(value)]
    )


def _read_pairs(words: list[str]) -> dict[str, Any]:
    pairs = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise UserError(f"Write {word!r} as NAME=VALUE.")
        try:
            pairs[name] = json.loads({"True": "true", "False": "false"}.get(text, text))
        except ValueError:
            pairs[name] = text
    return pairs


_PAIRS: PrimitiveConstructorSpec[Any] = PrimitiveConstructorSpec(
    "*", "[NAME=VALUE ...]", _read_pairs, lambda _: True, lambda _: []
)

PathLike = Annotated[str | Path, _one_word("PATH")]
OptionalPath = Annotated[str | Path | None, _one_word("PATH")]
Pairs = Annotated[Mapping[str, Any] | None, _PAIRS]

if TYPE_CHECKING:
    from thinkaloud.guards.guard import GuardSpecs

    type GuardOption = GuardSpecs
else:
    GuardOption = Annotated[tuple[str, ...], UseAppendAction, arg(metavar="RULE|REGEX")]
