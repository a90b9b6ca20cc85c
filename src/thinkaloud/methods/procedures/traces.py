"""Episodes as the flat arrays that inference reads."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from thinkaloud.acting.machine import Machine
from thinkaloud.acting.transitions import LABEL, NONE, Op
from thinkaloud.core.call_graph import DEEPEST_RECURSION, UNNAMED_ROOT
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.spaces import Columns
from thinkaloud.core.stacks import Frame, parse_stack


class Traces(NamedTuple):
    """The steps of several episodes, end to end. END is a step, where an episode shows it."""

    episodes: Sequence[Episode]
    owners: np.ndarray  # [steps]: the episode of each
    times: np.ndarray  # [steps]: from 0 in each episode
    observations: Columns  # [steps, ...]
    blind: np.ndarray  # [steps]: at an END whose observation wasn't recorded
    acts: np.ndarray  # [steps]: False at END
    symbols: np.ndarray  # [steps]
    labels: np.ndarray  # [steps, depth] of LABEL

    def at_steps(self, per_action: Sequence[np.ndarray]) -> np.ndarray:
        """Each episode's rows for its actions, as [steps, ...] with zeros at END."""
        rows = np.concatenate(per_action)
        spread = np.zeros((len(self.acts), *rows.shape[1:]), rows.dtype)
        spread[self.acts] = rows
        return spread


def describe(episode: Episode) -> str:
    if episode.id is not None:
        return f"episode {episode.id}"
    return "an episode" if episode.seed is None else f"the episode with seed {episode.seed}"


def has_stacks(episode: Episode) -> bool:
    return episode.stacks is not None and any(episode.stacks)


class TraceReader:
    """Checks episodes against the call graph as it reads them."""

    def __init__(self, machine: Machine, heeds_counters: bool) -> None:
        self._machine, self._heeds_counters = machine, heeds_counters
        self._label = lru_cache(maxsize=65536)(self._read_label)

    def count_steps(self, episode: Episode) -> int:
        """END counts where a program ended of its own accord."""
        stopped = episode.truncated or episode.halt_reason is not None
        return len(episode) + (self._machine.spaces.self_ending and not stopped)

    def read(self, episodes: Sequence[Episode]) -> Traces:
        machine = self._machine
        counts = [self.count_steps(episode) for episode in episodes]
        starts = np.cumsum([0, *counts])
        symbols = np.full(starts[-1], machine.end, np.int32)
        # As plain numbers, which NumPy copies far faster than records.
        labels = np.tile(machine.no_label.view(np.int32), (starts[-1], 1))
        for episode, start in zip(episodes, starts.tolist(), strict=False):
            shown = symbols[start : start + len(episode)]
            shown[:] = episode.actions if machine.names_actions else 0
            if len(strays := shown[~machine.reaches[0, shown]]):
                action = machine.symbols[strays[0]]
                raise UserError(f"No procedure may take {action}, which {describe(episode)} does.")
            given = (
                () if episode.stacks is None else zip(episode.stacks, shown.tolist(), strict=True)
            )
            for step, (text, symbol) in enumerate(given):
                if text:
                    try:
                        labels[start + step] = self._label(text, symbol)
                    except UserError as error:
                        raise UserError(f"In {describe(episode)}, step {step}: {error}") from error
        seen = list(map(Episode.observed, episodes, counts, strict=True))
        observations = {
            field.name: np.concatenate([each[field.name] for each in seen])
            for field in machine.spaces.observation
        }
        owners = np.repeat(np.arange(len(episodes)), counts)
        times = np.arange(len(owners)) - starts[owners]
        recorded = np.array([len(next(iter(each.observations.values()))) for each in episodes])
        blind = times >= recorded[owners]
        acts = symbols != machine.end
        return Traces(
            episodes, owners, times, observations, blind, acts, symbols, labels.view(LABEL)
        )

    def _read_label(self, text: str, symbol: int) -> np.ndarray:
        machine, stack = self._machine, parse_stack(text)
        if machine.names[0] == UNNAMED_ROOT:
            stack = (Frame(UNNAMED_ROOT), *stack)
        for name, _, _ in stack:
            if name not in machine.graph:
                raise unknown("procedure", name, filter(None, machine.names))
        if stack[0].procedure != machine.names[0]:
            raise UserError(f"{text!r} doesn't start with the root, {machine.names[0]}.")
        for (caller, *_), (callee, *_) in pairwise(stack):
            if callee not in machine.graph[caller].calls:
                raise UserError(f"The call graph doesn't let {caller or 'the root'} call {callee}.")
        actor = stack[-1].procedure
        if (Op.ACT, symbol) not in (
            op[:2] for op in machine.operations[machine.names.index(actor)]
        ):
            raise UserError(f"The call graph doesn't let {actor} take {machine.symbols[symbol]}.")

        if len(stack) > DEEPEST_RECURSION:
            raise UserError(f"The stack is over the limit of {DEEPEST_RECURSION} calls deep.")
        label = machine.no_label.copy()
        for level, (name, argument, counter) in enumerate(stack):
            procedure, passed, advanced = machine.procedures[machine.names.index(name)], NONE, NONE
            if procedure.arguments and argument is not None:
                if argument not in procedure.arguments:
                    raise unknown(f"argument of {name},", argument, procedure.arguments)
                passed = procedure.arguments.index(argument)
            if counter is not None and self._heeds_counters:
                advanced = procedure.advance(counter)
            label[level] = machine.names.index(name), passed, advanced
        return label.view(np.int32)
