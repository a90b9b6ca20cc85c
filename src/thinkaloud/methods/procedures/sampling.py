"""Drawing executions that show a given trace, one decision at a time, on plain arrays.

The logits of all decisions come in one table, so no decision needs a network call. Masks leave
only the moves from which the step's action, and its label if it has one, can still be reached.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.traces import Traces
from thinkaloud.methods.procedures.transitions import (
    NONE,
    Op,
    fits,
    fitting_depth,
    make_move,
    obeys,
)


class Paths(NamedTuple):
    """The decisions of `particles` paths for each trace. Path p belongs to trace p // particles."""

    path: np.ndarray  # [decisions]
    step: np.ndarray  # [decisions]
    first_move: np.ndarray  # [decisions]: the frame's moves follow this one
    choice: np.ndarray  # [decisions]: which of them was made
    reaching: np.ndarray  # [decisions, moves]: those that can reach the action
    allowed: np.ndarray  # [decisions, moves]: those that can also reach the label
    finished: np.ndarray  # [traces, particles]: no dead end stopped it


def sample_paths(
    machine: Machine, traces: Traces, logits: np.ndarray, particles: int, seed: int
) -> Paths:
    """`logits` is [steps, slots]."""
    room, width = 4 * particles * len(logits) + 16, int(machine.frames["move_count"].max())
    while True:
        paths = Paths(
            *(np.empty(room, np.int64) for _ in range(4)),
            *(np.zeros((room, width), bool) for _ in range(2)),
            np.zeros((len(traces.episodes), particles), bool),
        )
        used = _sample(
            *(machine.frames, machine.moves, machine.reaches, machine.empty_stack()),
            *(traces.starts, traces.symbols, traces.labels, logits),
            np.random.default_rng(seed),
            paths,
        )
        if used < room:
            return Paths._make([*(column[:used] for column in paths[:-1]), paths.finished])
        room *= 4


@njit(cache=True)
def _sample(
    frames: np.ndarray,
    moves: np.ndarray,
    reaches: np.ndarray,
    stack: np.ndarray,
    starts: np.ndarray,
    symbols: np.ndarray,
    labels: np.ndarray,
    logits: np.ndarray,
    random: np.random.Generator,
    paths: Paths,
) -> int:
    """Fill `paths` and count the decisions, stopping early if they fill it."""
    particles, room, used = paths.finished.shape[1], len(paths.path), 0
    reaching, allowed, trial = paths.reaching, paths.allowed, stack.copy()
    no_label = labels[0].copy()
    no_label[0]["procedure"] = NONE
    for path in range(paths.finished.size):
        trace = path // particles
        step, depth, stack[0] = starts[trace], 1, 0
        while step < starts[trace + 1] and used < room:
            symbol, label, frame = symbols[step], labels[step], frames[stack[depth - 1]]
            choice, top = NONE, -np.inf
            for index in range(frame["move_count"]):
                move = frame["first_move"] + index
                reaching[used, index] = allowed[used, index] = _leads_on(
                    frames, moves, reaches, stack, depth, move, symbol, no_label, trial
                )
                if allowed[used, index] and label[0]["procedure"] != NONE:
                    allowed[used, index] = _leads_on(
                        frames, moves, reaches, stack, depth, move, symbol, label, trial
                    )
                if allowed[used, index]:
                    gumbel = -np.log(random.standard_exponential())
                    noisy = logits[step, moves[move]["slot"]] + gumbel
                    if choice == NONE or noisy > top:
                        choice, top = index, noisy
            if choice == NONE:
                reaching[used] = False
                break
            paths.path[used], paths.step[used] = path, step
            paths.first_move[used], paths.choice[used] = frame["first_move"], choice
            used += 1
            depth = make_move(frames, moves, stack, depth, frame["first_move"] + choice)
            step += moves[frame["first_move"] + choice]["symbol"] != NONE
        paths.finished[trace, path % particles] = step == starts[trace + 1]
    return used


# Without the runtime, passing arrays costs no reference counting. These allocate nothing.
@njit(cache=True, _nrt=False)
def _leads_on(
    frames: np.ndarray,
    moves: np.ndarray,
    reaches: np.ndarray,
    stack: np.ndarray,
    depth: int,
    move: int,
    symbol: int,
    label: np.ndarray,
    trial: np.ndarray,
) -> bool:
    """Whether this step can show `symbol` under `label`, by way of `move`."""
    shown = moves[move]["symbol"]
    if shown != NONE and shown != symbol:
        return False
    for level in range(depth):
        trial[level] = stack[level]
    depth = make_move(frames, moves, trial, depth, move)
    if shown != NONE:
        return obeys(frames, trial, depth, label)
    labelled = label[0]["procedure"] != NONE
    fitting = fitting_depth(frames, trial, depth - 1, label) if labelled else depth
    # Try each frame from the top down, as returns would uncover them.
    for level in range(depth - 1, -1, -1):
        frame = frames[trial[level]]
        if frame["move_count"] == 0:
            return False
        could_act = level <= fitting and reaches[frame["procedure"], symbol]
        if could_act and (not labelled or _can_become(frames, moves, trial[level], label[level])):
            return True
        way_out = moves[frame["first_move"]]
        if way_out["op"] != Op.RETURN:
            return False
        if way_out["symbol"] == symbol:
            return True
    return False


@njit(cache=True, _nrt=False)
def _can_become(frames: np.ndarray, moves: np.ndarray, number: int, wanted: np.void) -> bool:
    """Whether a frame is as wanted after its next move, or after some calls that do nothing."""
    while number != NONE and frames[number]["move_count"] > 0:
        frame = frames[number]
        if fits(frames[moves[frame["first_move"] + frame["move_count"] - 1]["after"]], wanted):
            return True
        number = frame["skipped"]
    return False
