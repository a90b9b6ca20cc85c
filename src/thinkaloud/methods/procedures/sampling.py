"""Drawing executions that show a given trace, by sequential Monte Carlo on plain arrays.

The logits of all decisions come in one table, so no decision needs a network call. Particles that
descend from one another share their early decisions, which form a tree.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.masks import leads_on, lean_kernel
from thinkaloud.methods.procedures.traces import NO_LABEL, Traces
from thinkaloud.methods.procedures.transitions import NONE, empty_stacks, make_move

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


class _Problem(NamedTuple):
    frames: np.ndarray
    moves: np.ndarray
    reaches: np.ndarray
    no_label: np.ndarray
    owners: np.ndarray  # [steps]
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps, depth]


class Paths(NamedTuple):
    decisions: np.ndarray
    allowed: np.ndarray  # [decisions, moves]: those of its frame that can reach the action
    lasts: np.ndarray  # [traces, particles]: each path's last decision
    log_weights: np.ndarray  # [traces, particles]; their mean weight estimates p(trace)

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """For each decision, the total weight of the paths that make it."""
        return _shares(self.decisions, self.lasts.ravel(), weights.ravel())

    def moves(self, last: int) -> list[int]:
        path = [last]
        while (last := self.decisions["previous"][last]) != NONE:
            path.append(last)
        return self.decisions["move"][path[::-1]].tolist()


def sample_paths(
    machine: Machine,
    traces: Traces,
    chunks: Iterable[Sequence[torch.Tensor]],
    particles: int,
    seed: int,
    resample: bool,
) -> Paths:
    """Without `resample`, the paths are independent draws from q.

    Each chunk has tables of [slots, steps]: log p, and the logits of proposals that q mixes evenly.
    """
    graph = machine.frames, machine.moves, machine.reaches, NO_LABEL
    problem = _Problem(*graph, traces.owners, traces.symbols, traces.labels)
    swarms = np.full((len(traces.episodes), particles), np.array((1, NONE, 0, 0), _PARTICLE))
    stacks, random = empty_stacks(*swarms.shape), np.random.default_rng(seed)
    parts, step, count = [], 0, 0
    for chunk in chunks:
        tables = torch.stack(list(chunk)).detach().permute(2, 0, 1).contiguous().cpu().numpy()
        parts.append(_sample(problem, tables, step, count, swarms, stacks, resample, random))
        step, count = step + len(tables), count + len(parts[-1][0].view(DECISION))
    decisions, allowed = map(np.concatenate, zip(*parts, strict=True))
    allowed = allowed.reshape(count, -1)
    return Paths(decisions.view(DECISION), allowed, swarms["last"], swarms["log_weight"])


@njit(cache=True)
def _sample(
    problem: _Problem,
    tables: np.ndarray,
    first_step: int,
    count: int,
    swarms: np.ndarray,
    stacks: np.ndarray,
    resample: bool,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Move the swarms through a chunk, after `count` decisions. Gives the new ones, flattened."""
    frames, moves, trial = problem.frames, problem.moves, stacks[0, 0].copy()
    decisions: list[int | np.int64] = []
    masks: list[bool] = []
    allowed, log_q = np.empty(frames["move_count"].max(), np.bool_), np.empty(len(tables[0]) - 1)
    probs = np.empty((len(log_q), len(allowed)))
    for step, table in enumerate(tables, first_step):
        swarm, own_stacks = swarms[problem.owners[step]], stacks[problem.owners[step]]
        if resample:
            _resample(swarm, own_stacks, random.random())
        for number in range(len(swarm)):
            particle, stack = swarm[number], own_stacks[number]
            proposal, shown = int(random.random() * len(log_q)), False
            log_q[:] = 0.0
            while not shown and particle["log_weight"] > -np.inf:
                depth, frame = particle["depth"], stack[particle["depth"] - 1]
                if not _propose(problem, step, table, stack, depth, trial, allowed, probs):
                    particle["log_weight"] = particle["priority"] = -np.inf
                    break
                choice = _draw(probs[proposal], random.random())
                move = frames[frame]["first_move"] + choice
                decisions.extend((step, np.int64(frame), move, particle["last"]))
                masks.extend(allowed)
                particle["last"], count = count, count + 1
                for each in range(len(log_q)):
                    log_q[each] += np.log(probs[each, choice])
                log_p = table[0, moves[move]["slot"]]
                particle["log_weight"] += log_p
                particle["priority"] += max(log_p, -MOST_DOUBT)
                particle["depth"] = make_move(frames, moves, stack, depth, move)
                shown = moves[move]["symbol"] != NONE
            mixture = _log_mean_exp(log_q)
            particle["log_weight"] -= mixture
            particle["priority"] -= mixture
    return np.array(decisions, np.int32), np.array(masks)


@lean_kernel
def _propose(
    problem: _Problem,
    step: int,
    table: np.ndarray,
    stack: np.ndarray,
    depth: int,
    trial: np.ndarray,
    allowed: np.ndarray,
    probs: np.ndarray,
) -> bool:
    """Mask the top frame's moves and, if any remain, fill in each proposal's probabilities."""
    frames, moves, reaches, no_label, _, symbols, labels = problem
    first, count = frames[stack[depth - 1]]["first_move"], frames[stack[depth - 1]]["move_count"]
    labelled, remain = labels[step, 0]["procedure"] != NONE, False
    for index in range(len(allowed)):
        move = first + index
        option = frames, moves, reaches, stack, depth, move, symbols[step], trial
        allowed[index] = index < count and leads_on(*option, no_label)
        fits = allowed[index] and (not labelled or leads_on(*option, labels[step]))
        remain |= fits
        for each in range(len(probs)):
            probs[each, index] = table[each + 1, moves[move]["slot"]] if fits else -np.inf
    for each in range(len(probs) if remain else 0):
        total = _log_mean_exp(probs[each]) + np.log(len(allowed))
        for index in range(len(allowed)):
            probs[each, index] = np.exp(probs[each, index] - total)
    return remain


@lean_kernel
def _log_mean_exp(values: np.ndarray) -> float:
    top, total = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for value in values:
        total += np.exp(value - top) if value > -np.inf else 0.0
    return top + np.log(total / len(values))


@lean_kernel
def _draw(probs: np.ndarray, uniform: float) -> int:
    choice = NONE
    for index in range(len(probs)):
        if probs[index] > 0 and uniform >= 0:
            choice, uniform = index, uniform - probs[index]
    return choice


@njit(cache=True)
def _resample(swarm: np.ndarray, stacks: np.ndarray, uniform: float) -> None:
    """Systematic resampling, once under half of the particles carry the weight."""
    priorities = swarm["priority"].copy()
    mean = _log_mean_exp(priorities)
    copies = np.exp(priorities - mean)  # expected, of each particle
    if mean == -np.inf or (copies**2).mean() < 2:
        return
    before, stacks_before, probs = swarm.copy(), stacks.copy(), copies / len(swarm)
    for number in range(len(swarm)):
        parent = _draw(probs, (number + uniform) / len(swarm))
        swarm[number] = before[parent]
        swarm[number]["log_weight"] -= priorities[parent] - mean
        swarm[number]["priority"] = 0.0
        for level in range(stacks.shape[1]):
            stacks[number, level] = stacks_before[parent, level]


@njit(cache=True)
def _shares(decisions: np.ndarray, lasts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = np.zeros(len(decisions) + 1)  # the last gathers what has no decision before it
    for path in range(len(lasts)):
        shares[lasts[path]] += weights[path]
    for number in range(len(decisions) - 1, -1, -1):
        shares[decisions[number]["previous"]] += shares[number]
    return shares[:-1]
