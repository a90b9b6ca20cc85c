"""The texts of an episode so far, which an agent may look back on and copy from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

COMMAND = -1  # the source of the agent's own actions; observed fields count from 0
MOST_ENTRIES = 128
MOST_CHARACTERS = 100_000


class Entry(NamedTuple):
    source: int
    step: int
    text: str


@dataclass(frozen=True, slots=True)
class Transcript:
    """Oldest first. An observed text is entered only when it changes.

    A long episode loses its oldest entries, but never its opening or a field's present text.
    """

    entries: tuple[Entry, ...] = ()
    present: tuple[Entry, ...] = ()  # of each field
    step: int = -1
    characters: int = 0

    def then(self, command: str, observed: Sequence[str]) -> Transcript:
        """One step later. The command is the one that led to the observation, or ""."""
        step = self.step + 1
        present = tuple(
            self.present[at] if step and self.present[at].text == text else Entry(at, step, text)
            for at, text in enumerate(observed)
        )
        new = [Entry(COMMAND, step, command)] * bool(command)
        new += [each for each in present if each.step == step]
        entries = [*self.entries, *new]
        characters = self.characters + sum(len(each.text) for each in new)
        while len(entries) > MOST_ENTRIES or characters > MOST_CHARACTERS:
            spare = (each for each in entries if 0 < each.step < step and each not in present)
            if (oldest := next(spare, None)) is None:
                break
            entries.remove(oldest)
            characters -= len(oldest.text)
        return Transcript(tuple(entries), present, step, characters)
