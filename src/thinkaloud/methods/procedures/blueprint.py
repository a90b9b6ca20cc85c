"""Choosing the call graph, and measuring the numbers, of a dataset."""

from typing import Any

from thinkaloud.core.call_graph import (
    CallGraph,
    call_graph_to_json,
    full_tree,
    graph_of_stacks,
    read_call_graph,
    with_counters,
)
from thinkaloud.core.console import log
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Spaces
from thinkaloud.core.stacks import parse_stack
from thinkaloud.methods.procedures.machine import Machine, TooManyDecisions
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.nets.fields import measure_scales
from thinkaloud.nets.method import Lesson

_COMFORTABLE_STACKS = 2000
_COMFORTABLE_SITUATIONS = 300


def draw_up(recipe: ProcedureRecipe, spaces: Spaces, lesson: Lesson) -> dict[str, Any]:
    graph, given = _choose_graph(recipe, spaces, lesson)
    columns = ({**e.observations, spaces.action.name: e.actions} for e in lesson.episodes)
    return {
        "graph": call_graph_to_json(graph),
        # A graph read from labels can't explain counters that jump over calls that did nothing.
        "heeds_counters": given,
        "scales": measure_scales([*spaces.observation, spaces.action], columns),
    }


def _choose_graph(
    recipe: ProcedureRecipe, spaces: Spaces, lesson: Lesson
) -> tuple[CallGraph, bool]:
    """The graph, and whether it was given."""
    if recipe.graph_from == "auto" and lesson.call_graph is not None:
        return read_call_graph(lesson.call_graph), True
    texts = sorted(filter(None, lesson.distinct_texts("stacks")))
    if texts and recipe.graph_from == "tree":
        raise UserError("A tree's procedures can't match the stacks that this dataset has.")
    if texts:
        graph, source = graph_of_stacks(map(parse_stack, texts)), "read from the labels"
    elif recipe.graph_from == "labels":
        raise UserError("This dataset has no stacks to read a call graph from.")
    else:
        graph, source = full_tree(recipe.tree_branching, recipe.tree_depth), "a tree"
    counter = next(
        (each for each in (16, 8, 4, 2) if _is_small(with_counters(graph, each), spaces)), 1
    )
    log.info("Call graph: %s, with %d procedures that count to %d.", source, len(graph), counter)
    return with_counters(graph, counter), False


def _is_small(graph: CallGraph, spaces: Spaces) -> bool:
    try:
        machine = Machine(graph, spaces)
    except TooManyDecisions:
        return False
    situations = sum(map(len, machine.situations))
    return situations <= _COMFORTABLE_SITUATIONS and machine.count_stacks() <= _COMFORTABLE_STACKS
