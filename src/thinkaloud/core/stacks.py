"""Call stacks as text: `sort(3)@2 > pass > compare`, with optional arguments and counters."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from thinkaloud.core.errors import UserError

_FRAME = re.compile(r"([^()@]+?)\s*(?:\(\s*([^()]*?)\s*\))?\s*(?:@(\d+))?")


class Frame(NamedTuple):
    procedure: str
    argument: str | None = None
    counter: int | None = None  # the calls and actions that it had made before the current one

    def __str__(self) -> str:
        argument = "" if self.argument is None else f"({self.argument})"
        counter = "" if self.counter is None else f"@{self.counter}"
        return f"{self.procedure}{argument}{counter}"


def format_stack(frames: Iterable[Frame]) -> str:
    return " > ".join(map(str, frames))


@lru_cache(maxsize=65536)
def parse_stack(text: str) -> tuple[Frame, ...]:
    frames = []
    for part in text.split(">"):
        match = _FRAME.fullmatch(part.strip())
        if match is None:
            raise UserError(f"{text!r} isn't a call stack like 'sort > pass > compare'.")
        frames.append(Frame(match[1], match[2] or None, int(match[3]) if match[3] else None))
    return tuple(frames)


def same_calls(first: str, second: str) -> bool:
    """Whether two stacks have the same procedures, and the same arguments where both give one."""
    ours, theirs = parse_stack(first), parse_stack(second)
    return len(ours) == len(theirs) and all(
        a.procedure == b.procedure
        and (None in (a.argument, b.argument) or a.argument == b.argument)
        for a, b in zip(ours, theirs, strict=True)
    )


class CallStack:
    """The stack of a running program, which counts each frame's calls and actions."""

    def __init__(self, *procedures: str) -> None:
        self.frames = [Frame(name, None, 0) for name in procedures]

    def __str__(self) -> str:
        return format_stack(self.frames)

    def push(self, procedure: str, argument: str | None = None) -> None:
        self.frames.append(Frame(procedure, argument, 0))

    def pop(self) -> None:
        self.frames.pop()
        if self.frames:
            self.advance()

    def advance(self) -> None:
        procedure, argument, counter = self.frames[-1]
        self.frames[-1] = Frame(procedure, argument, (counter or 0) + 1)
