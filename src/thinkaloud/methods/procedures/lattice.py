"""Every stack that a machine can reach, as a graph, and exact sums and maxima over its paths.

The paths are the machine's executions. All is on plain arrays, in time linear in the trace.
`probs[rows[t], slot]` is the probability of a move at step t. Masses are rescaled at each step,
so they stay in floating-point range on traces of any length.
"""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from numba import njit

from thinkaloud.acting.machine import Machine
from thinkaloud.acting.transitions import NONE, RUNAWAY, make_move, obeys

NEGLIGIBLE = 1e-250  # of a step's mass; below this, arithmetic soon turns subnormal and slow
EDGE = np.dtype([(name, np.uint32) for name in ("source", "target", "slot", "move")])


class Lattice(NamedTuple):
    """Node 0 is the start. A step is any number of silent edges, then one that shows a symbol."""

    silent: np.ndarray  # calls and returns; every edge into a node comes before those out of it
    edges: np.ndarray  # those, and then actions and END, sorted by symbol
    first_showing: np.ndarray  # [symbols + 1]
    targets: np.ndarray  # the distinct nodes that each symbol's edges lead to
    first_target: np.ndarray  # [symbols + 1]
    stacks: np.ndarray  # [nodes, depth]
    depths: np.ndarray  # [nodes]
    chains: np.ndarray  # [nodes]: equal for stacks with the same procedures and arguments
    frames: np.ndarray


def build_lattice(machine: Machine) -> Lattice:
    frames, moves, scratch = machine.frames, machine.moves, machine.empty_stacks()
    stacks: list[tuple[int, ...]] = [(0,)]
    nodes, found = {stacks[0]: 0}, []
    for source, stack in enumerate(stacks):  # which grows as moves lead to new stacks
        for move in machine.moves_from[stack[-1]].tolist() if stack else ():
            scratch[: len(stack)] = stack
            if (depth := make_move(frames, moves, scratch, len(stack), move)) != RUNAWAY:
                if (reached := tuple(scratch[:depth].tolist())) not in nodes:
                    nodes[reached] = len(stacks)
                    stacks.append(reached)
                found.append((source, nodes[reached], machine.slots[move], move))

    edges = np.array(found, EDGE)
    symbols = moves["symbol"][edges["move"]]
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(stacks)), ()))
    for source, target in edges[symbols == NONE][["source", "target"]].tolist():
        sorter.add(target, source)
    ranks = np.argsort(list(sorter.static_order()))[edges["source"]]
    edges = edges[order := np.lexsort((np.where(symbols == NONE, ranks, 0), symbols))]
    firsts = symbols[order].searchsorted(np.arange(machine.end + 2))
    targets = [np.unique(each) for each in np.split(edges["target"], firsts[:-1])[1:]]
    by_symbol = firsts, np.concatenate(targets), np.cumsum([0, *map(len, targets)])
    depths, deepest = np.array([len(stack) for stack in stacks]), max(map(len, stacks))
    padded = np.array([stack + (0,) * (deepest - len(stack)) for stack in stacks], np.int32)
    calls = np.hstack([frames["procedure"][padded], frames["argument"][padded]])
    chains = np.unique(calls, axis=0, return_inverse=True)[1]
    return Lattice(edges[: firsts[0]], edges, *by_symbol, padded, depths, chains, frames)


class Evidence(NamedTuple):
    """Steps of traces, end to end. Labels rule out paths, so any share of them is the same case."""

    probs: np.ndarray  # [rows, slots]
    rows: np.ndarray  # [steps]
    times: np.ndarray  # [steps]: 0 where a trace starts
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps, depth]


class Sweep(NamedTuple):
    evidence: Evidence
    mass: np.ndarray  # [steps + 1, nodes]: of the paths that show the steps so far and end there
    arrived: np.ndarray  # [steps + 1, nodes]: whether the last step's action can end there
    scales: np.ndarray  # [steps]: their product is the likelihood; 0 from an impossible step on


@njit(cache=True, inline="always")
def _showing(lattice: Lattice, symbol: int) -> np.ndarray:
    return lattice.edges[lattice.first_showing[symbol] : lattice.first_showing[symbol + 1]]


@njit(cache=True, inline="always")
def _spread(
    edges: np.ndarray, probs: np.ndarray, here: np.ndarray, there: np.ndarray, best: bool
) -> None:
    for index in range(len(edges)):
        edge = edges[index]
        if here[edge["source"]]:  # the last action rules out most stacks
            flow, present = here[edge["source"]] * probs[edge["slot"]], there[edge["target"]]
            there[edge["target"]] = max(present, flow) if best else present + flow


@njit(cache=True)
def forward(lattice: Lattice, evidence: Evidence, entering: np.ndarray, best: bool) -> Sweep:
    """Sum over paths or, with `best`, keep the likeliest to each node.

    `entering` is the last mass of the steps before these, where a trace goes on from them.
    """
    steps, nodes = len(evidence.symbols), len(lattice.depths)
    frames, stacks, depths = lattice.frames, lattice.stacks, lattice.depths
    mass, scales = np.empty((steps + 1, nodes)), np.zeros(steps)
    arrived = np.zeros((steps + 1, nodes), np.bool_)
    mass[0] = entering
    for step in range(steps):
        probs, here, there = evidence.probs[evidence.rows[step]], mass[step], mass[step + 1]
        symbol, label = evidence.symbols[step], evidence.labels[step]
        targets = lattice.targets[lattice.first_target[symbol] : lattice.first_target[symbol + 1]]
        there[:] = 0.0
        if evidence.times[step] == 0:
            here[:], here[0] = 0.0, 1.0
        _spread(lattice.silent, probs, here, here, best)
        _spread(_showing(lattice, symbol), probs, here, there, best)
        total, is_labelled = 0.0, label[0]["procedure"] >= 0
        for node in targets:
            if is_labelled and there[node] and not obeys(frames, stacks[node], depths[node], label):
                there[node] = 0.0
            total += there[node]
        scales[step] = total
        if total == 0:
            break
        floor, landed = NEGLIGIBLE * total, arrived[step + 1]
        for node in targets:
            landed[node] = there[node] > floor
            there[node] = there[node] / total if landed[node] else 0.0
    return Sweep(evidence, mass, arrived, scales)


@njit(cache=True)
def backward(lattice: Lattice, sweep: Sweep, carried: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Add each move's expected count to `counts`, which is d log likelihood / d log probs.

    `carried` starts as ones, and takes the likelihood of later steps, in place, to earlier ones.
    Gives the posterior over nodes just after each action, [steps, nodes], in the sweep's memory.
    """
    evidence, mass, silent = sweep.evidence, sweep.mass, lattice.silent
    later, future = carried.copy(), np.empty_like(carried)
    for step in range(len(sweep.scales) - 1, -1, -1):
        row, here, posterior = evidence.rows[step], mass[step], mass[step + 1]
        probs, expected, landed = evidence.probs[row], counts[row], sweep.arrived[step + 1]
        showing, rescale = _showing(lattice, evidence.symbols[step]), 1 / sweep.scales[step]
        future[:] = 0.0
        posterior[:] = 0.0
        for index in range(len(showing)):
            edge = showing[index]
            if landed[edge["target"]]:
                onward = probs[edge["slot"]] * later[edge["target"]] * rescale
                future[edge["source"]] += onward
                expected[edge["slot"]] += here[edge["source"]] * onward
                posterior[edge["target"]] += here[edge["source"]] * onward
        for index in range(len(silent) - 1, -1, -1):
            edge = silent[index]
            if here[edge["source"]]:
                onward = probs[edge["slot"]] * future[edge["target"]]
                future[edge["source"]] += onward
                expected[edge["slot"]] += here[edge["source"]] * onward
        later, future = future, later
        if evidence.times[step] == 0:
            later[:] = 1.0
    carried[:] = later
    return mass[1:]


@njit(cache=True)
def backtrack(lattice: Lattice, sweep: Sweep, node: int) -> tuple[list[int], np.ndarray, int]:
    """From a `best` sweep of one trace, the likeliest path to a node, or with NONE to any.

    Gives its moves from last to first, its node just after each action, and its first node.
    """
    evidence, steps, silent = sweep.evidence, len(sweep.scales), lattice.silent
    moves, nodes = [], np.empty(steps, np.int64)
    node = int(np.argmax(sweep.mass[steps])) if node == NONE else node
    for step in range(steps - 1, -1, -1):
        probs, here = evidence.probs[evidence.rows[step]], sweep.mass[step]
        nodes[step] = node
        showing = _showing(lattice, evidence.symbols[step])
        flows = here[showing["source"]] * probs[showing["slot"]] * (showing["target"] == node)
        edge = showing[np.argmax(flows)]
        moves.append(int(edge["move"]))
        node = int(edge["source"])
        for edge in silent[::-1]:
            # The forward sweep stored this very product, so equality is exact.
            if edge["target"] == node and here[edge["source"]] * probs[edge["slot"]] == here[node]:
                moves.append(int(edge["move"]))
                node = int(edge["source"])
    return moves, nodes, node
