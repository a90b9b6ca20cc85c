"""Drawing executions that show a given trace, by sequential Monte Carlo on plain arrays.

The logits of all decisions come in one table, so no decision needs a network call. Particles that
descend from one another share their early decisions, which form a tree.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.masks import leads_on, lean_kernel
from thinkaloud.methods.procedures.traces import Traces
from thinkaloud.methods.procedures.transitions import NONE, make_move

MOST_DOUBT = 4.0  # nats; resampling spares a path that the procedures are too sure is wrong

DECISION = np.dtype(
    [("step", np.int64), ("frame", np.int64), ("move", np.int64), ("previous", np.int64)]
)
_PARTICLE = np.dtype(
    [
        ("depth", np.int64),
        ("last", np.int64),  # its latest decision
        ("log_weight", np.float64),  # log p - log q; -inf after a dead end
        ("promise", np.float64),  # the same with p's doubts capped, which resampling goes by
    ]
)


class Tables(NamedTuple):
    frames: np.ndarray
    moves: np.ndarray
    reaches: np.ndarray
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps + 1, depth]; the last is empty
    prior: np.ndarray  # [steps, slots]: log p
    proposals: np.ndarray  # [proposals, steps, slots]: logits of q, an even mixture at each step


class Paths(NamedTuple):
    decisions: np.ndarray
    reaching: np.ndarray  # [decisions, moves]: those of its frame that can reach the action
    lasts: np.ndarray  # [traces, particles]: each path's last decision
    log_weights: np.ndarray  # [traces, particles]; their mean weight estimates p(trace)

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """For each decision, the total weight of the paths that make it."""
        return _shares(self.decisions, self.lasts.ravel(), weights.ravel())

    def moves(self, last: int) -> list[int]:
        moves = []
        while last != NONE:
            moves.append(int(self.decisions[last]["move"]))
            last = self.decisions[last]["previous"]
        return moves[::-1]


def sample_paths(
    machine: Machine,
    traces: Traces,
    prior: np.ndarray,
    proposals: np.ndarray,
    particles: int,
    seed: int,
    resample: bool,
) -> Paths:
    """Without `resample`, the paths are independent draws from q."""
    labels = np.pad(traces.labels, ((0, 1), (0, 0)), "edge")
    labels["procedure"][-1] = NONE
    graph = machine.frames, machine.moves, machine.reaches
    tables = Tables(*graph, traces.symbols, labels, prior, proposals)
    shape, width = (len(traces.episodes), particles), machine.frames["move_count"].max()
    stacks = np.tile(machine.empty_stack(), (particles, 1))
    room = 8 * particles * len(prior)
    while True:
        decisions, reaching = np.empty(room, DECISION), np.empty((room, width), bool)
        paths = Paths(decisions, reaching, np.empty(shape, np.int64), np.empty(shape))
        used = _sample(tables, traces.starts, stacks, resample, np.random.default_rng(seed), paths)
        if used < room:
            return paths._replace(decisions=decisions[:used], reaching=reaching[:used])
        room *= 4


@njit(cache=True)
def _sample(
    tables: Tables,
    starts: np.ndarray,
    stacks: np.ndarray,
    resample: bool,
    random: np.random.Generator,
    paths: Paths,
) -> int:
    """Fill `paths` and count the decisions. If they fill it, the result is void."""
    swarm, used = np.empty(len(stacks), _PARTICLE), 0
    proposals, width = len(tables.proposals), paths.reaching.shape[1]
    trial, odds, log_q = stacks[0].copy(), np.empty((proposals, width)), np.empty(proposals)
    for trace in range(len(starts) - 1):
        stacks[:, 0] = 0
        for particle in swarm:
            particle["depth"], particle["last"] = 1, NONE
            particle["log_weight"] = particle["promise"] = 0.0
        for step in range(starts[trace], starts[trace + 1]):
            if resample:
                _resample(swarm, stacks, random.random())
            for number in range(len(swarm)):
                particle, stack = swarm[number], stacks[number]
                proposal, shown = int(random.random() * proposals), False
                log_q[:] = 0.0
                while not shown and particle["log_weight"] > -np.inf:
                    if used == len(paths.decisions):
                        return used
                    decision, frame = paths.decisions[used], stack[particle["depth"] - 1]
                    reaching = paths.reaching[used]
                    if not _weigh(tables, step, stack, particle["depth"], trial, reaching, odds):
                        particle["log_weight"] = particle["promise"] = -np.inf
                        break
                    choice = _draw(odds[proposal], random.random())
                    move = tables.frames[frame]["first_move"] + choice
                    decision["step"], decision["frame"], decision["move"] = step, frame, move
                    decision["previous"], particle["last"] = particle["last"], used
                    used += 1
                    for each in range(proposals):
                        log_q[each] += np.log(odds[each, choice])
                    log_p = tables.prior[step, tables.moves[move]["slot"]]
                    particle["log_weight"] += log_p
                    particle["promise"] += max(log_p, -MOST_DOUBT)
                    particle["depth"] = make_move(
                        tables.frames, tables.moves, stack, particle["depth"], move
                    )
                    shown = tables.moves[move]["symbol"] != NONE
                mixture = _log_mean_exp(log_q)
                particle["log_weight"] -= mixture
                particle["promise"] -= mixture
        for number in range(len(swarm)):
            paths.lasts[trace, number] = swarm[number]["last"]
            paths.log_weights[trace, number] = swarm[number]["log_weight"]
    return used


@lean_kernel
def _weigh(
    tables: Tables,
    step: int,
    stack: np.ndarray,
    depth: int,
    trial: np.ndarray,
    reaching: np.ndarray,
    odds: np.ndarray,
) -> bool:
    """Mask the top frame's moves and, if any remain, put each proposal's chances in `odds`."""
    frames, moves, reaches, symbols, labels, _, proposals = tables
    first, count = frames[stack[depth - 1]]["first_move"], frames[stack[depth - 1]]["move_count"]
    labelled, remain = labels[step, 0]["procedure"] != NONE, False
    for index in range(len(reaching)):
        move, symbol = first + index, symbols[step]
        allowed = reaching[index] = index < count and leads_on(
            frames, moves, reaches, stack, depth, move, symbol, labels[-1], trial
        )
        if allowed and labelled:
            allowed = leads_on(
                frames, moves, reaches, stack, depth, move, symbol, labels[step], trial
            )
        remain |= allowed
        for each in range(len(odds)):
            odds[each, index] = proposals[each, step, moves[move]["slot"]] if allowed else -np.inf
    for each in range(len(odds) if remain else 0):
        total = _log_mean_exp(odds[each]) + np.log(len(reaching))
        for index in range(len(reaching)):
            odds[each, index] = np.exp(odds[each, index] - total)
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
def _draw(chances: np.ndarray, luck: float) -> int:
    choice = NONE
    for index in range(len(chances)):
        if chances[index] > 0 and luck >= 0:
            choice, luck = index, luck - chances[index]
    return choice


@njit(cache=True)
def _resample(swarm: np.ndarray, stacks: np.ndarray, luck: float) -> None:
    """Systematic resampling, once under half of the particles carry the promise."""
    promises = swarm["promise"].copy()
    mean = _log_mean_exp(promises)
    copies = np.exp(promises - mean)  # expected, of each particle
    if mean == -np.inf or (copies**2).mean() < 2:
        return
    before, stacks_before, chances = swarm.copy(), stacks.copy(), copies / len(swarm)
    for number in range(len(swarm)):
        parent = _draw(chances, (number + luck) / len(swarm))
        swarm[number] = before[parent]
        swarm[number]["log_weight"] -= promises[parent] - mean
        swarm[number]["promise"] = 0.0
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
