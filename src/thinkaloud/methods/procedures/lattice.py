"""Every stack that a machine can reach, as a graph whose paths are the machine's executions."""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.transitions import NONE, RUNAWAY, empty_stacks, make_move

EDGE = np.dtype(
    [("source", np.uint32), ("target", np.uint32), ("slot", np.uint32), ("move", np.uint32)]
)


class Lattice(NamedTuple):
    """Node 0 is the start. A step is any number of silent edges, then one that shows a symbol."""

    silent: np.ndarray  # calls and returns; every edge into a node comes before those out of it
    showing: np.ndarray  # actions and END, sorted by symbol
    first_showing: np.ndarray  # [symbols + 1]
    stacks: np.ndarray  # [nodes, depth]
    depths: np.ndarray  # [nodes]
    chains: np.ndarray  # [nodes]: equal for stacks with the same procedures and arguments
    frames: np.ndarray


def build_lattice(machine: Machine) -> Lattice:
    frames, moves = machine.frames, machine.moves
    spans = frames[["first_move", "move_count"]].tolist()
    scratch = empty_stacks()
    stacks: list[tuple[int, ...]] = [(0,)]
    nodes = {stacks[0]: 0}
    found = []
    for source, stack in enumerate(stacks):  # which grows as moves lead to new stacks
        first, count = spans[stack[-1]] if stack else (0, 0)
        for move in range(first, first + count):
            scratch[: len(stack)] = stack
            depth = make_move(frames, moves, scratch, len(stack), move)
            if depth != RUNAWAY:
                reached = tuple(scratch[:depth].tolist())
                if reached not in nodes:
                    nodes[reached] = len(stacks)
                    stacks.append(reached)
                found.append((source, nodes[reached], 0, move))

    edges = np.array(found, EDGE)
    edges["slot"] = moves["slot"][edges["move"]]
    symbols = moves["symbol"][edges["move"]]
    silent, showing, symbols = (
        edges[symbols == NONE],
        edges[symbols != NONE],
        symbols[symbols != NONE],
    )
    order = np.argsort(symbols, kind="stable")
    depths = np.array([len(stack) for stack in stacks])
    deepest = int(depths.max())
    padded = [stack + (0,) * (deepest - len(stack)) for stack in stacks]
    return Lattice(
        silent[np.argsort(_ranks(silent, len(stacks))[silent["source"]], kind="stable")],
        showing[order],
        np.searchsorted(symbols[order], np.arange(machine.end + 2)),
        np.array(padded, np.int32),
        depths,
        _number_chains(frames, stacks),
        frames,
    )


def _number_chains(frames: np.ndarray, stacks: list[tuple[int, ...]]) -> np.ndarray:
    calls = frames[["procedure", "argument"]].tolist()
    numbers: dict[tuple, int] = {}
    chains = (tuple(calls[frame] for frame in stack) for stack in stacks)
    return np.array([numbers.setdefault(chain, len(numbers)) for chain in chains])


def _ranks(edges: np.ndarray, nodes: int) -> np.ndarray:
    sources: dict[int, list[int]] = {node: [] for node in range(nodes)}
    for source, target in edges[["source", "target"]].tolist():
        sources[target].append(source)
    return np.argsort(list(TopologicalSorter(sources).static_order()))
