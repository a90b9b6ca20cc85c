"""Exact sums and maxima over a lattice's paths, on plain arrays, in time linear in the trace.

`chances[rows[t], slot]` is the probability of a move at step t. Masses are rescaled at each step,
so they stay in floating-point range on traces of any length.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinkaloud.methods.procedures.lattice import Lattice
from thinkaloud.methods.procedures.transitions import obeys

NEGLIGIBLE = 1e-250  # of a step's mass; below this, arithmetic soon turns subnormal and slow


class Evidence(NamedTuple):
    """One trace. Labels rule out paths, so full, partial and no labels are the same case."""

    chances: np.ndarray  # [rows, slots]
    rows: np.ndarray  # [steps]
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps, depth]


class Sweep(NamedTuple):
    mass: np.ndarray  # [steps + 1, nodes]: of the paths that show the steps so far and end there
    arrived: np.ndarray  # [steps + 1, nodes]: whether the last step's action can end there
    scales: np.ndarray  # [steps]: their product is the likelihood; 0 from an impossible step on


@njit(cache=True, inline="always")
def _showing(lattice: Lattice, symbol: int) -> np.ndarray:
    return lattice.showing[lattice.first_showing[symbol] : lattice.first_showing[symbol + 1]]


@njit(cache=True, inline="always")
def _spread(
    edges: np.ndarray, chances: np.ndarray, here: np.ndarray, there: np.ndarray, best: bool
) -> None:
    for index in range(len(edges)):
        edge = edges[index]
        flow, present = here[edge["source"]] * chances[edge["slot"]], there[edge["target"]]
        there[edge["target"]] = max(present, flow) if best else present + flow


@njit(cache=True)
def forward(lattice: Lattice, evidence: Evidence, best: bool) -> Sweep:
    """Sum over paths or, with `best`, keep the likeliest to each node."""
    steps, nodes = len(evidence.symbols), len(lattice.depths)
    frames, stacks, depths = lattice.frames, lattice.stacks, lattice.depths
    mass, scales = np.zeros((steps + 1, nodes)), np.zeros(steps)
    arrived = np.zeros((steps + 1, nodes), np.bool_)
    mass[0, 0] = 1.0
    for step in range(steps):
        chances, here, there = evidence.chances[evidence.rows[step]], mass[step], mass[step + 1]
        showing, label = _showing(lattice, evidence.symbols[step]), evidence.labels[step]
        _spread(lattice.silent, chances, here, here, best)
        _spread(showing, chances, here, there, best)
        if label[0]["procedure"] >= 0:
            for node in showing["target"]:
                if there[node] > 0 and not obeys(frames, stacks[node], depths[node], label):
                    there[node] = 0.0
        scales[step] = total = there.sum()
        if total == 0:
            break
        floor, landed = NEGLIGIBLE * total, arrived[step + 1]
        for node in range(nodes):
            landed[node] = there[node] > floor
            there[node] = there[node] / total if landed[node] else 0.0
    return Sweep(mass, arrived, scales)


@njit(cache=True)
def backward(lattice: Lattice, evidence: Evidence, sweep: Sweep, counts: np.ndarray) -> np.ndarray:
    """Add each move's expected count to `counts`, which is d log likelihood / d log chances.

    Gives the posterior over nodes just after each action, [steps, nodes], in the sweep's memory.
    """
    mass, silent = sweep.mass, lattice.silent
    later, future = np.ones(mass.shape[1]), np.empty(mass.shape[1])
    for step in range(len(sweep.scales) - 1, -1, -1):
        row, here, posterior = evidence.rows[step], mass[step], mass[step + 1]
        chances, expected, landed = evidence.chances[row], counts[row], sweep.arrived[step + 1]
        showing, rescale = _showing(lattice, evidence.symbols[step]), 1 / sweep.scales[step]
        future[:] = 0.0
        posterior[:] = 0.0
        for index in range(len(showing)):
            edge = showing[index]
            if landed[edge["target"]]:
                onward = chances[edge["slot"]] * later[edge["target"]] * rescale
                future[edge["source"]] += onward
                expected[edge["slot"]] += here[edge["source"]] * onward
                posterior[edge["target"]] += here[edge["source"]] * onward
        for index in range(len(silent) - 1, -1, -1):
            edge = silent[index]
            onward = chances[edge["slot"]] * future[edge["target"]]
            future[edge["source"]] += onward
            expected[edge["slot"]] += here[edge["source"]] * onward
        later, future = future, later
    return mass[1:]


@njit(cache=True)
def backtrack(lattice: Lattice, evidence: Evidence, sweep: Sweep) -> tuple[list[int], np.ndarray]:
    """From a `best` sweep: the likeliest path's moves, and its node just after each action."""
    steps, silent = len(sweep.scales), lattice.silent
    moves, nodes = [], np.empty(steps, np.int64)
    node = int(np.argmax(sweep.mass[steps]))
    for step in range(steps - 1, -1, -1):
        chances, here = evidence.chances[evidence.rows[step]], sweep.mass[step]
        nodes[step] = node
        showing = _showing(lattice, evidence.symbols[step])
        flows = here[showing["source"]] * chances[showing["slot"]] * (showing["target"] == node)
        edge = showing[np.argmax(flows)]
        moves.append(int(edge["move"]))
        node = int(edge["source"])
        for index in range(len(silent) - 1, -1, -1):
            edge = silent[index]
            # The forward sweep stored this very product, so equality is exact.
            if (
                edge["target"] == node
                and here[edge["source"]] * chances[edge["slot"]] == here[node]
            ):
                moves.append(int(edge["move"]))
                node = int(edge["source"])
    return moves[::-1], nodes
