"""The posterior's masks: which moves can still reach a step's action, and its label."""

from typing import Any

import numpy as np
from numba import njit

from thinkaloud.methods.procedures.transitions import (
    NONE,
    Op,
    fits,
    fitting_depth,
    make_move,
    obeys,
)

# For kernels that allocate nothing: without Numba's runtime, arrays need no reference counting.
_LEAN: dict[str, Any] = {"_nrt": False}
lean_kernel = njit(cache=True, **_LEAN)


@lean_kernel
def leads_on(
    frames: np.ndarray,
    moves: np.ndarray,
    reaches: np.ndarray,
    stack: np.ndarray,
    depth: int,
    move: int,
    symbol: int,
    trial: np.ndarray,
    label: np.ndarray,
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
        if way_out["op"] != Op.RETURN and frame["skipped"] == NONE:  # after a skip it may return
            return False
        if way_out["symbol"] == symbol:
            return True
    return False


@lean_kernel
def _can_become(frames: np.ndarray, moves: np.ndarray, number: int, wanted: np.void) -> bool:
    """Whether a frame is as wanted after its next move, or after some calls that do nothing."""
    while number != NONE and frames[number]["move_count"] > 0:
        frame = frames[number]
        if fits(frames[moves[frame["first_move"] + frame["move_count"] - 1]["after"]], wanted):
            return True
        number = frame["skipped"]
    return False
