"""The procedures that act, and their scores of a batch of traces."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.errors import unknown
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.methods.procedures.examples import Examples
from thinkaloud.methods.procedures.lattice import Lattice, build_lattice
from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.networks import Networks, join_slots
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.senses import Senses, distinct_rows
from thinkaloud.methods.procedures.traces import TraceReader, Traces
from thinkaloud.methods.procedures.transitions import Op
from thinkaloud.nets.actions import ActionHead


class Scores(NamedTuple):
    """A decision depends on the observation alone, so steps that look alike share a row."""

    table: Tensor  # [restarts, slots, rows]: log-probabilities, -inf where a move is illegal
    rows: np.ndarray  # [steps]
    features: Tensor  # [rows, features]


class ProcedureModel(nn.Module):
    def __init__(
        self, recipe: ProcedureRecipe, spaces: Spaces, blueprint: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.spaces, self.scales = spaces, blueprint["scales"]
        self.machine = Machine(read_call_graph(blueprint["graph"]), spaces)
        self.reader = TraceReader(self.machine, blueprint["heeds_counters"])
        self.senses = Senses(spaces.observation, self.scales, recipe)
        self.spans = [self._spans(each.sees) for each in self.machine.procedures]
        self.networks = Networks(self.machine, self.spans, recipe)
        # Actions too many to be operations are one operation, whose value this draws.
        self.head = None
        if not self.machine.names_actions:
            self.head = ActionHead(replace(spaces, self_ending=False), self.scales, recipe.hidden)
        self.examples = Examples(self.senses, blueprint["example_steps"])

    @property
    def device(self) -> torch.device:
        return self.examples.features.device

    @cached_property
    def lattice(self) -> Lattice:
        return build_lattice(self.machine)

    def sense(self, observations: Columns) -> Tensor:
        return self.senses(observations, self.device)

    def score(self, traces: Traces, networks: Networks | None = None) -> Scores:
        """With a head, an action's slot also holds the log-likelihood of the action's value."""
        observations, rows = traces.observations, np.arange(len(traces.symbols))
        if self.head is None:
            firsts, rows = distinct_rows(list(observations.values()))
            observations = {name: values[firsts] for name, values in observations.items()}
        features, blocks = self.sense(observations), []
        network: Any
        for network, operations in zip(
            networks or self.networks, self.machine.operations, strict=True
        ):
            hidden = network.think(features)
            block = network.decide(hidden)
            if self.head is not None and operations[1].op is Op.ACT:
                acting = block[:, 1:2] - self._surprise(self.head, hidden, traces.actions)
                block = torch.cat([block[:, :1], acting, block[:, 2:]], 1)
            blocks.append(block)
        return Scores(join_slots(blocks), rows, features)

    @staticmethod
    def _surprise(head: ActionHead, hidden: Tensor, actions: np.ndarray) -> Tensor:
        restarts, _, situations, steps = hidden.shape
        repeated = np.concatenate([actions] * (restarts * situations))
        surprise, _ = head(hidden.movedim(1, -1).flatten(0, 2), repeated, np.zeros(0, bool))
        return surprise.view(restarts, 1, situations, steps)

    def _spans(self, sees: tuple[str, ...] | None) -> list[range]:
        spans = self.senses.spans
        for name in sees or ():
            if name not in spans:
                raise unknown("observation in the call graph,", name, spans)
        return [span for name in spans if sees is None or name in sees for span in spans[name]]
