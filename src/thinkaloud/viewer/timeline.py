"""Reasoning as rows of spans: a flame graph of calls, or thoughts beneath their intentions."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import parse_stack
from thinkaloud.core.text import split_thought


class Span(NamedTuple):
    start: int
    stop: int
    label: str


class Level(NamedTuple):
    label: str
    identity: Hashable  # a span goes on for as long as this stays the same


def thought_rows(thoughts: Sequence[str | None]) -> list[list[Span]]:
    parts = [split_thought(thought or "") for thought in thoughts]
    rows = (spans_of([each[depth] for each in parts]) for depth in (0, 1))
    return [row for row in rows if row]


def stack_rows(stacks: Sequence[str | None]) -> list[list[Span]]:
    """A row for each depth. A caller's counter tells one call from the next of the same name."""
    calls = [_calls(stack) for stack in stacks]
    depths = range(max(map(len, calls), default=0))
    return [_spans([each[at] if at < len(each) else None for each in calls]) for at in depths]


def spans_of(labels: Sequence[str | None]) -> list[Span]:
    return _spans([Level(label, None) if label else None for label in labels])


def _calls(stack: str | None) -> list[Level]:
    try:
        frames = parse_stack(stack) if stack else ()
    except UserError:
        return [Level(str(stack), None)]
    return [Level(str(f._replace(counter=None)), frames[:depth]) for depth, f in enumerate(frames)]


def _spans(levels: Sequence[Level | None]) -> list[Span]:
    spans, start = [], 0
    for level, run in groupby(levels):
        stop = start + len(list(run))
        if level is not None:
            spans.append(Span(start, stop, level.label))
        start = stop
    return spans
