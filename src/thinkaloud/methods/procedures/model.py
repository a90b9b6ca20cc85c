"""The procedures that act: observations to the log-probability of every move."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.errors import unknown
from thinkaloud.core.program import Program
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.methods.procedures.lattice import Lattice, build_lattice
from thinkaloud.methods.procedures.machine import Machine
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.senses import Senses
from thinkaloud.methods.procedures.traces import TraceReader
from thinkaloud.nets.actions import ActionHead


class ProcedureModel(nn.Module):
    program: Program | None = None  # fitted before each save, and stored in place of any data

    def __init__(
        self, recipe: ProcedureRecipe, spaces: Spaces, blueprint: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.spaces, self.scales = spaces, blueprint["scales"]
        self.machine = Machine(read_call_graph(blueprint["graph"]), spaces)
        self.reader = TraceReader(self.machine, blueprint["heeds_counters"])
        self.senses = Senses(spaces.observation, self.scales, recipe)
        self.spans = [self._spans(each.sees) for each in self.machine.procedures]
        self.networks = ProcedureNetworks(self.machine, self.spans, recipe)
        # Actions too many to be operations are one operation, whose value this draws.
        self.head = None
        if not self.machine.names_actions:
            self.head = ActionHead(replace(spaces, self_ending=False), self.scales, recipe.hidden)

    @cached_property
    def lattice(self) -> Lattice:
        return build_lattice(self.machine)

    def encode(self, observations: Columns) -> Tensor:
        return self.senses(observations, next(self.parameters()).device)

    def action_nll(self, hidden: Tensor, actions: np.ndarray) -> Tensor:
        """[restarts, situations, rows], of each row's action."""
        assert self.head is not None
        repeated = np.concatenate([actions] * hidden.shape[:2].numel())
        return self.head(hidden.flatten(0, 2), repeated, np.zeros(0, bool))[0].view(
            hidden.shape[:3]
        )

    def get_extra_state(self) -> Tensor:
        text = json.dumps(self.program and asdict(self.program))
        return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        stored = json.loads(bytes(state.tolist()))
        self.program = stored and Program.from_json(stored)

    def _spans(self, sees: tuple[str, ...] | None) -> list[range]:
        spans = self.senses.spans
        for name in sees or ():
            if name not in spans:
                raise unknown("observation in the call graph,", name, spans)
        return [span for name in spans if sees is None or name in sees for span in spans[name]]
