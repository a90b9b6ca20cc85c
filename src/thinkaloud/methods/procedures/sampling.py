"""Drawing executions that show a given trace, by sequential Monte Carlo on plain arrays.

The logits of all decisions come in tables, so no decision needs a network call. Masks leave the
moves that can still reach a step's action and label. Particles that descend from one another share
their early decisions, which form a tree.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit

from thinkaloud.acting import transitions
from thinkaloud.acting.machine import Machine
from thinkaloud.acting.transitions import NONE, Op, make_move, obeys
from thinkaloud.methods.procedures.traces import Traces

MOST_DOUBT = 4.0  # nats; resampling spares a path that the procedures are too sure is wrong

DECISION = np.dtype([(name, np.int32) for name in ("step", "frame", "move", "previous")])
_PARTICLE = np.dtype(
    [
        ("depth", np.int64),
        ("last", np.int64),  # its latest decision
        ("log_weight", np.float64),  # log p - log q; -inf after a dead end
        ("priority", np.float64),  # the same with p's doubts capped, which resampling goes by
    ]
)
# For kernels that allocate nothing: without Numba's runtime, arrays need no reference counting.
_lean_kernel = njit(cache=True, **dict[str, Any](_nrt=False))


class _Filter(NamedTuple):
    frames: np.ndarray
    moves: np.ndarray
    slots: np.ndarray
    reaches: np.ndarray
    trial: np.ndarray  # a stack to try moves on
    no_label: np.ndarray
    owners: np.ndarray  # [steps]
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps, depth]
    swarms: np.ndarray  # [traces, particles]
    stacks: np.ndarray  # [traces, particles, depth]
    resamples: bool  # otherwise, the paths are independent draws from q


class Paths(NamedTuple):
    decisions: np.ndarray
    allowed: np.ndarray  # [decisions, moves]: those of its frame that can reach the action
    lasts: np.ndarray  # [traces, particles]: each path's last decision
    log_weights: np.ndarray  # [traces, particles]; their mean weight estimates p(trace)

    def moves(self, last: int) -> list[int]:
        path = [last]
        while (last := self.decisions["previous"][last]) != NONE:
            path.append(last)
        return self.decisions["move"][path[::-1]].tolist()


def sample_paths(
    machine: Machine, traces: Traces, chunks: Iterable, particles: int, seed: int, resample: bool
) -> Paths:
    """A chunk is tensors of [slots, steps]: log p, then logits of proposals that q mixes evenly."""
    graph = machine.frames, machine.moves, machine.slots, machine.reaches
    swarms = np.full((len(traces.episodes), particles), np.array((1, NONE, 0, 0), _PARTICLE))
    steps, random = (traces.owners, traces.symbols, traces.labels), np.random.default_rng(seed)
    trial, stacks = machine.empty_stacks(), machine.empty_stacks(*swarms.shape)
    state = _Filter(*graph, trial, machine.no_label, *steps, swarms, stacks, resample)
    parts, step, count = [], 0, 0
    for chunk in chunks:
        tables = torch.stack(chunk).detach().permute(2, 0, 1).contiguous().cpu().numpy()
        decisions, allowed = _sample(state, tables, step, count, random)
        parts.append((decisions := decisions.view(DECISION), allowed))
        step, count = step + len(tables), count + len(decisions)
    decisions, allowed = map(np.concatenate, zip(*parts, strict=True))
    return Paths(decisions, allowed.reshape(count, -1), swarms["last"], swarms["log_weight"])


@njit(cache=True)
def decision_shares(paths: Paths, weights: np.ndarray) -> np.ndarray:
    """For each decision, the total weight of the paths that make it."""
    shares = np.zeros(len(paths.decisions) + 1)  # the last gathers what has no decision before it
    for path, last in np.ndenumerate(paths.lasts):
        shares[last] += weights[path]
    for number in range(len(paths.decisions) - 1, -1, -1):
        shares[paths.decisions[number]["previous"]] += shares[number]
    return shares[:-1]


@njit(cache=True)
def _sample(
    state: _Filter, tables: np.ndarray, first_step: int, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Move the swarms through a chunk, after `count` decisions. Gives the new ones, flattened."""
    frames, moves = state.frames, state.moves
    decisions: list[int | np.int64] = []
    masks: list[bool] = []
    allowed, log_q = np.empty(frames["move_count"].max(), np.bool_), np.empty(len(tables[0]) - 1)
    probs = np.empty((len(log_q), len(allowed)))
    for step, table in enumerate(tables, first_step):
        swarm, stacks = state.swarms[state.owners[step]], state.stacks[state.owners[step]]
        if state.resamples:
            _resample(swarm, stacks, random.random())
        for number in range(len(swarm)):
            particle, stack = swarm[number], stacks[number]
            proposal, shown = int(random.random() * len(log_q)), False
            log_q[:] = 0.0
            while not shown and particle["log_weight"] > -np.inf:
                depth, frame = particle["depth"], stack[particle["depth"] - 1]
                if not _propose(state, step, table, stack[:depth], (allowed, probs)):
                    particle["log_weight"] = particle["priority"] = -np.inf
                    break
                choice = _draw(probs[proposal], random.random())
                move = frames[frame]["first_move"] + choice
                decisions.extend((step, np.int64(frame), move, particle["last"]))
                masks.extend(allowed)
                particle["last"], count = count, count + 1
                for each in range(len(log_q)):
                    log_q[each] += np.log(probs[each, choice])
                log_p = table[0, state.slots[move]]
                particle["log_weight"] += log_p
                particle["priority"] += max(log_p, -MOST_DOUBT)
                particle["depth"] = make_move(frames, moves, stack, depth, move)
                shown = moves[move]["symbol"] != NONE
            mixture = _log_mean_exp(log_q)
            particle["log_weight"] -= mixture
            particle["priority"] -= mixture
    return np.array(decisions, np.int32), np.array(masks)


@_lean_kernel
def _propose(state: _Filter, step: int, table: np.ndarray, stack: np.ndarray, out: tuple) -> bool:
    """Mask the top frame's moves and, if any remain, fill in each proposal's probabilities."""
    frame, symbol, label = state.frames[stack[-1]], state.symbols[step], state.labels[step]
    (allowed, probs), labelled, remain = out, label[0]["procedure"] != NONE, False
    for index in range(len(allowed)):
        move, exists = frame["first_move"] + index, index < frame["move_count"]
        allowed[index] = exists and _leads_on(state, stack, move, symbol, state.no_label)
        kept = allowed[index] and (not labelled or _leads_on(state, stack, move, symbol, label))
        remain |= kept
        for each in range(len(probs)):
            probs[each, index] = table[each + 1, state.slots[move]] if kept else -np.inf
    for each in range(len(probs) if remain else 0):
        total = _log_mean_exp(probs[each]) + np.log(len(allowed))
        for index in range(len(allowed)):
            probs[each, index] = np.exp(probs[each, index] - total)
    return remain


@_lean_kernel
def _leads_on(state: _Filter, stack: np.ndarray, move: int, symbol: int, label: np.ndarray) -> bool:
    """Whether this step can show `symbol` under `label`, by way of `move`."""
    frames, moves, trial = state.frames, state.moves, state.trial
    shown = moves[move]["symbol"]
    if shown != NONE and shown != symbol:
        return False
    for level in range(len(stack)):
        trial[level] = stack[level]
    depth = make_move(frames, moves, trial, len(stack), move)
    if shown != NONE:
        return obeys(frames, trial, depth, label)
    labelled = label[0]["procedure"] != NONE
    fitting = transitions.fitting_depth(frames, trial, depth - 1, label) if labelled else depth
    # Try each frame from the top down, as returns would uncover them.
    for level in range(depth - 1, -1, -1):
        frame = frames[trial[level]]
        if frame["move_count"] == 0:
            return False
        could_act = level <= fitting and state.reaches[frame["procedure"], symbol]
        if could_act and (not labelled or _can_become(frames, moves, trial[level], label[level])):
            return True
        way_out = moves[frame["first_move"]]
        if way_out["op"] != Op.RETURN and frame["skipped"] == NONE:  # after a skip it may return
            return False
        if way_out["symbol"] == symbol:
            return True
    return False


@_lean_kernel
def _can_become(frames: np.ndarray, moves: np.ndarray, number: int, wanted: np.void) -> bool:
    """Whether a frame is as wanted after its next move, or after some calls that do nothing."""
    while number != NONE and frames[number]["move_count"] > 0:
        frame = frames[number]
        last = moves[frame["first_move"] + frame["move_count"] - 1]
        if transitions.fits(frames[last["after"]], wanted):
            return True
        number = frame["skipped"]
    return False


@_lean_kernel
def _log_mean_exp(values: np.ndarray) -> float:
    top, total = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for value in values:
        total += np.exp(value - top) if value > -np.inf else 0.0
    return top + np.log(total / len(values))


@_lean_kernel
def _draw(probs: np.ndarray, uniform: float) -> int:
    choice = NONE
    for index in range(len(probs)):
        if probs[index] > 0 and uniform >= 0:
            choice, uniform = index, uniform - probs[index]
    return choice


@njit(cache=True)
def _resample(swarm: np.ndarray, stacks: np.ndarray, uniform: float) -> None:
    """Systematic resampling, once under half of the particles carry the weight."""
    mean = _log_mean_exp(swarm["priority"])
    copies = np.exp(swarm["priority"] - mean)  # expected, of each particle
    if mean == -np.inf or (copies**2).mean() < 2:
        return
    before, stacks_before = swarm.copy(), stacks.copy()
    for number in range(len(swarm)):
        parent = _draw(copies, number + uniform)
        swarm[number] = before[parent]
        swarm[number]["log_weight"] -= before[parent]["priority"] - mean
        swarm[number]["priority"] = 0.0
        for level in range(stacks.shape[1]):
            stacks[number, level] = stacks_before[parent, level]
