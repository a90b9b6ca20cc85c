"""Runs of steps that share a label."""

from collections.abc import Hashable, Iterable
from itertools import groupby


def spans_of[Label: Hashable](labels: Iterable[Label | None]) -> list[tuple[int, int, Label]]:
    """Each run of one label: its first step, the step after its last, and the label."""
    spans, start = [], 0
    for label, run in groupby(labels):
        stop = start + len(list(run))
        if label:
            spans.append((start, stop, label))
        start = stop
    return spans
