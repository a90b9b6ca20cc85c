"""What a move does to a call stack. The executor, the posterior and the lattice all use this.

A stack is an array of frames' numbers, the root's first, with a depth that says how many count.
A caller waits in the frame in which it will go on, so its counter has already advanced.
"""

from enum import IntEnum

import numpy as np
from numba import njit

NONE = -1  # no frame; in a label, any argument or counter
RUNAWAY = -1  # as a depth: a procedure went round in circles without acting, or there is no room


class Op(IntEnum):
    RETURN = 0
    ACT = 1
    CALL = 2


FRAME = np.dtype(
    [
        ("procedure", np.int32),
        ("argument", np.int32),
        ("counter", np.int32),
        ("first_move", np.int32),
        ("move_count", np.int32),  # 0 in a frame that has run away
        ("rested", np.int32),  # the same frame just after an action
        ("skipped", np.int32),  # the frame after a call that does nothing, or NONE
    ]
)
MOVE = np.dtype(
    [
        ("op", np.int32),
        ("symbol", np.int32),  # what the trace shows: an action, END, or NONE
        ("after", np.int32),  # the frame in which the mover goes on
        ("callee", np.int32),  # the frame that a call pushes
    ]
)
LABEL = np.dtype([("procedure", np.int32), ("argument", np.int32), ("counter", np.int32)])
"""One frame of a labelled stack. A label is a row of these, closed by a procedure of NONE."""


@njit(cache=True, inline="always")
def make_move(
    frames: np.ndarray, moves: np.ndarray, stack: np.ndarray, depth: int, number: int
) -> int:
    """Change the stack in place, and give its new depth: 0 when the root returns."""
    move = moves[number]
    if move["op"] == Op.RETURN:
        ran_away = depth > 1 and frames[stack[depth - 2]]["move_count"] == 0
        return RUNAWAY if ran_away else depth - 1
    if move["op"] == Op.CALL and depth + 1 == len(stack):
        return RUNAWAY
    stack[depth - 1] = move["after"]
    if move["op"] == Op.CALL:
        stack[depth] = move["callee"]
        return depth + 1
    for level in range(depth):
        stack[level] = frames[stack[level]]["rested"]
    return depth


@njit(cache=True, inline="always")
def fits(frame: np.void, wanted: np.void) -> bool:
    return (
        frame["procedure"] == wanted["procedure"]
        and (wanted["argument"] == NONE or wanted["argument"] == frame["argument"])
        and (wanted["counter"] == NONE or wanted["counter"] == frame["counter"])
    )


@njit(cache=True, inline="always")
def fitting_depth(frames: np.ndarray, stack: np.ndarray, depth: int, label: np.ndarray) -> int:
    """How many of the stack's frames, from the root on, are the label's."""
    level = 0
    while level < depth and fits(frames[stack[level]], label[level]):
        level += 1
    return level


@njit(cache=True, inline="always")
def obeys(frames: np.ndarray, stack: np.ndarray, depth: int, label: np.ndarray) -> bool:
    """Whether a stack, just after its action, is the labelled one. An empty label allows all."""
    if label[0]["procedure"] == NONE:
        return True
    return label[depth]["procedure"] == NONE and fitting_depth(frames, stack, depth, label) == depth
