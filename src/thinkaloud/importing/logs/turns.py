"""What every kind of agent's log comes down to: things said in turn, which make steps."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

OBSERVATION, THOUGHT, ACTION, SYSTEM = "observation", "thought", "action", "system"
ORIGIN = "step.origin"


class Turn(NamedTuple):
    column: str  # one of the above, or a note's
    text: str


def steps_of(turns: Iterable[Turn]) -> Iterator[dict[str, str]]:
    """A row for each action, with all that was said since the last; then one for what followed."""
    said: dict[str, list[str]] = {}
    for column, text in turns:
        if text := text.strip():
            said.setdefault(column, []).append(text)
        if ACTION in said:
            yield _row(said)
            said = {SYSTEM: said[SYSTEM]} if SYSTEM in said else {}
    if OBSERVATION in said:
        yield _row(said)


def _row(said: dict[str, list[str]]) -> dict[str, str]:
    joined = {name: (" " if name == THOUGHT else "\n").join(said[name]) for name in said}
    return {OBSERVATION: "", **joined}
