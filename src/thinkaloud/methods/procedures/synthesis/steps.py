"""Episodes as a program is fitted to them, and checked on them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.policy import ProcedurePolicy
from thinkaloud.methods.procedures.variational import infer_execution

_ROWS_AT_ONCE = 256


@dataclass
class Derivation:
    """One episode's steps, END among them, and the moves that explain them."""

    observations: Columns
    features: Tensor
    symbols: np.ndarray | None = None  # as recorded
    blind: bool = False  # its last observation wasn't
    greedy: list[int] = field(default_factory=list)  # the networks' own moves
    moves: list[int] = field(default_factory=list)  # those that are fitted

    def __len__(self) -> int:
        return len(self.features)


def starts_of(
    model: ProcedureModel, episodes: Iterable[Episode], each: int, total: int
) -> Iterator[Episode]:
    """Up to `each` steps of an episode, until there are `total`."""
    for episode in episodes:
        if len(episode) > each:
            stacks = None if episode.stacks is None else episode.stacks[:each]
            actions = episode.actions[:each]
            episode = replace(episode, actions=actions, stacks=stacks, truncated=True)
        if steps := model.reader.count_steps(episode):
            yield episode
        if (total := total - steps) <= 0:
            return


def watch(model: ProcedureModel, episode: Episode) -> Derivation:
    """What the networks would do on its observations."""
    traces = model.reader.read([replace(episode, stacks=None)])
    spans = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(traces.acts), _ROWS_AT_ONCE)]
    parts = ({name: rows[span] for name, rows in traces.observations.items()} for span in spans)
    features = torch.cat([model.features(model.collate(part)) for part in parts])
    execution = Derivation(traces.observations, features, traces.symbols, traces.blind[-1])
    return replace(execution, greedy=greedy_moves(model, features))


def explain(model: ProcedureModel, episodes: Sequence[Episode]) -> list[Derivation]:
    """With the likeliest moves given the actions, so a program doesn't copy the networks' slips."""
    executions = [watch(model, each) for each in episodes]
    for execution, episode in zip(executions, episodes, strict=True):
        execution.moves = execution.greedy
        with suppress(UserError):  # sampling found none, as it may early in training
            execution.moves, _ = infer_execution(model, model.reader.read([episode]))
    if blind := [each for each in executions if each.blind]:
        _guess_last_observations(model, blind, executions)
    return executions


def greedy_moves(model: ProcedureModel, features: Tensor) -> list[int]:
    policy = ProcedurePolicy(model)
    state, moves = policy.start(0), []
    for part in features.split(_ROWS_AT_ONCE):
        for scores, row in zip(model.networks(part)[0][0].T.cpu().numpy(), part, strict=True):
            moves += policy.advance(state, scores, row)
    return moves


def _guess_last_observations(
    model: ProcedureModel, blind: list[Derivation], executions: list[Derivation]
) -> None:
    """Of the observations that were seen, the one that best explains an episode's last moves."""
    places = [(each, step) for each in executions for step in range(len(each))]
    rows = torch.cat([each.features for each in executions])
    _, firsts = np.unique(rows.cpu().numpy(), axis=0, return_index=True)
    firsts = firsts[:: 1 + len(firsts) // _ROWS_AT_ONCE]
    table, machine = model.networks(rows[firsts])[0][0].cpu().numpy(), model.machine
    guesses = [
        {k: v[step].copy() if v.ndim > 1 else v[step] for k, v in each.observations.items()}
        for each, step in (places[at] for at in firsts)
    ]
    for execution in blind:
        shown = np.flatnonzero(machine.moves["symbol"][execution.moves[:-1]] >= 0)
        last = execution.moves[shown[-1] + 1 if len(shown) else 0 :]
        best = table[machine.slots[last]].sum(0).argmax()
        execution.features[-1] = rows[firsts[best]]
        for name, value in guesses[best].items():
            execution.observations[name][-1] = value
