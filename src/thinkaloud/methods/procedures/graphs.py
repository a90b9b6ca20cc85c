"""Choosing a call graph where none is given, and measuring how far one must count."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from thinkaloud.acting.machine import Machine
from thinkaloud.core import call_graph
from thinkaloud.core.console import log
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.spaces import Kind, Spaces
from thinkaloud.core.stacks import parse_stack
from thinkaloud.methods.base import TrainingData
from thinkaloud.methods.procedures.recipe import ProcedureRecipe

_COMFORTABLE_STACKS = 2000
_COMFORTABLE_SITUATIONS = 300
_SURVEYED_EPISODES = 1000
_LARGEST_SIZE = 32
_CORRELATION = 0.8


def infer_graph(
    recipe: ProcedureRecipe, spaces: Spaces, data: TrainingData
) -> call_graph.CallGraph:
    texts = sorted(filter(None, data.distinct_texts("stacks")))
    if texts and recipe.graph_from == "tree":
        raise UserError("A tree's procedures can't match the stacks that this dataset has.")
    if texts:
        graph, source = call_graph.graph_of_stacks(map(parse_stack, texts)), "read from the labels"
    elif recipe.graph_from == "labels":
        raise UserError("This dataset has no stacks to read a call graph from.")
    else:
        graph, source = call_graph.full_tree(recipe.tree_branching, recipe.tree_depth), "a tree"
    root, sizes = next(iter(graph)), _sizes(spaces, data.episodes)
    if sizes:
        graph[root] = replace(graph[root], counts=sizes)
        log.info("The root may count up to %s.", " or ".join(sizes))
    for counter in (16, 8, 4, 2, 1):
        graph = call_graph.with_counters(graph, counter)
        with suppress(UserError):  # it is too large to compile
            machine = Machine(graph, spaces)
            few = sum(map(len, machine.situations)) <= _COMFORTABLE_SITUATIONS
            if few and (machine.recursive or machine.stack_count <= _COMFORTABLE_STACKS):
                break
    log.info("Call graph: %s, with %d procedures that count to %d.", source, len(graph), counter)
    return graph


def largest_count(graph: call_graph.CallGraph, spaces: Spaces, episodes: Iterable[Episode]) -> int:
    """Of the numbers that counters are compared with."""
    names, numbers = call_graph.counted_fields(graph), _single_numbers(spaces)
    for name in set(names).difference(numbers):
        raise unknown("number to count to,", name, numbers)
    values = (e.observations[name].max() for name in names for e in episodes)
    return max(0, math.ceil(max(values, default=0)))


def _single_numbers(spaces: Spaces) -> list[str]:
    return [f.name for f in spaces.observation if f.kind is Kind.NUMBER and math.prod(f.shape) == 1]


def _sizes(spaces: Spaces, episodes: Iterable[Episode]) -> tuple[str, ...]:
    """The small whole numbers that stay the same in an episode, and go with its length."""
    names, rows = _single_numbers(spaces), []
    for episode in islice(episodes, _SURVEYED_EPISODES):
        steady = {x: episode.observations[x].ravel() for x in names}
        steady = {x: each for x, each in steady.items() if (each == each[0]).all()}
        if not (names := [x for x, each in steady.items() if each[0] in range(_LARGEST_SIZE + 1)]):
            return ()
        rows.append((len(episode), {x: each[0] for x, each in steady.items()}))
    lengths = [length for length, _ in rows]
    columns = {name: [row[name] for _, row in rows] for name in names}
    return tuple(
        name
        for name, column in columns.items()
        if min(len({*column}), len({*lengths})) > 2
        and np.corrcoef(column, lengths)[0, 1] > _CORRELATION
    )
