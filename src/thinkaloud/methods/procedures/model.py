"""The procedures that act, and their scores of a batch of traces."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.machine import Machine
from thinkaloud.core.call_graph import counted_fields, read_call_graph
from thinkaloud.core.program import Program
from thinkaloud.core.spaces import Columns, Spaces
from thinkaloud.methods.procedures.features import FieldFeatures, row_numbers
from thinkaloud.methods.procedures.lattice import Lattice, build_lattice
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.syntax import Functions, from_json, to_json
from thinkaloud.methods.procedures.traces import TraceReader, Traces
from thinkaloud.nets.heads import HEADS

CHUNK_BYTES = 128 << 20
_TINY = 1e-30
_ENCODER_BYTES = 40  # about what convolutions hold for each element of an image


class ProcedureModel(nn.Module):
    # Fitted before each save, and stored in place of any data.
    program: Program | None = None
    functions: Functions = ()

    def __init__(self, recipe: ProcedureRecipe, spaces: Spaces, spec: Mapping[str, Any]) -> None:
        super().__init__()
        self.recipe, self.spaces, self.spec = recipe, spaces, spec
        graph, self.largest = read_call_graph(spec["graph"]), spec.get("largest_count", 0)
        self.machine = Machine(graph, spaces, HEADS.is_own(spec["head"]), self.largest)
        self.reader = TraceReader(self.machine, spec["heeds_counters"])
        self.features = FieldFeatures(
            spaces.observation, spec["encoders"], recipe, counted_fields(graph)
        )
        self.spans = [self.features.spans_of(each.sees) for each in self.machine.procedures]
        self.networks = self.new_networks(1)
        self.head: Any = None  # gives the value of actions that aren't operations of their own
        if not self.machine.names_actions:
            self.head = HEADS.build(spaces.action, spec["head"], recipe.hidden)

    def new_networks(self, restarts: int) -> ProcedureNetworks:
        return ProcedureNetworks(
            self.machine, self.spans, self.recipe, restarts, self.features.counted
        )

    def unrolled(self, observations: Columns) -> ProcedureModel:
        """Itself, or a copy with frames for counting up to these observations' numbers."""
        numbers = (observations[name].max() for name in self.features.counted)
        if (largest := math.ceil(max(numbers, default=0))) <= self.largest:
            return self
        model = ProcedureModel(self.recipe, self.spaces, {**self.spec, "largest_count": largest})
        model.load_state_dict(self.state_dict())
        return model.to(next(self.parameters()).device).train(self.training)

    @cached_property
    def lattice(self) -> Lattice:
        return build_lattice(self.machine)

    def collate(self, observations: Columns) -> list[list[Tensor]]:
        return self.features.collate(observations, next(self.parameters()).device)

    def forward(
        self, tensors: Sequence[Sequence[Tensor]], networks: ProcedureNetworks | None = None
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """The pure step: `ProcedureNetworks`' outputs, and the features that they read.

        It scores every situation, so it has no state. The stack machine keeps that.
        """
        features = self.features(tensors)
        return *(networks or self.networks)(features), features

    def get_extra_state(self) -> Tensor:
        text = json.dumps(self.program and asdict(self.program) | {"tree": to_json(self.functions)})
        return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        stored = json.loads(bytes(state.tolist()))
        self.functions = from_json(stored.pop("tree", [])) if stored else ()
        self.program = stored and Program.from_json(stored)


class MoveScores(NamedTuple):
    """A decision depends on the observation alone, so steps that look alike share a row."""

    table: Tensor  # [restarts, slots, rows]; an action's slot includes the head's log-likelihood
    rows: np.ndarray  # [steps]
    features: Tensor  # [rows, features]


class Chunks:
    """A batch's scores, a span of steps at a time, so that memory doesn't grow with its traces.

    Only the latest span's are kept. `step_bytes` is what the caller holds for each step of one.
    """

    def __init__(
        self, model: ProcedureModel, networks: ProcedureNetworks, traces: Traces, step_bytes: int
    ) -> None:
        head, inputs = model.head, list(traces.observations.values())
        if head is not None:
            inputs.append(traces.at_steps([head.targets(e.actions) for e in traces.episodes]))
        alike, elements = row_numbers(inputs), sum(math.prod(each.shape[1:]) for each in inputs)
        row_bytes = networks.row_bytes + _ENCODER_BYTES * elements
        if row_bytes * alike.max() > CHUNK_BYTES:
            step_bytes += row_bytes
        size = max(1, CHUNK_BYTES // step_bytes)
        stops = reversed(range(len(alike), 0, -size))
        self.spans = [slice(max(0, stop - size), stop) for stop in stops]
        self._modules = nn.ModuleList(filter(None, [model.features, head, networks]))

        @lru_cache(maxsize=1)
        def score(span: slice) -> MoveScores:
            _, firsts, rows = np.unique(alike[span], return_index=True, return_inverse=True)
            seen = {name: values[span][firsts] for name, values in traces.observations.items()}
            table, hidden, features = model(model.collate(seen), networks)
            if head is not None:
                targets = head.collate(inputs[-1][span][firsts]).to(table.device)
                repeated = targets.expand(*hidden.shape[:2], *targets.shape).flatten(0, 2)
                nll = head.loss(head(hidden.flatten(0, 2)), repeated).view(hidden.shape[:3])
                slots = torch.as_tensor(model.machine.action_slots, device=table.device)
                table = table.index_add(1, slots, -nll.float())
            if (blind := traces.blind[span]).any():  # it may have seen any of these
                mean = table.exp().mean(-1, keepdim=True).clamp(min=_TINY).log()
                table, rows = torch.cat([table, mean], -1), np.where(blind, len(firsts), rows)
                features = nn.functional.pad(features, (0, 0, 0, 1))
            return MoveScores(table, rows, features)

        self.score = score

    def surrogate(self, term: Callable[[slice], Tensor], *inputs: Tensor) -> Tensor:
        """A value with the gradient of the terms' sum, for the model's weights and for `inputs`.

        The last span's term comes first, and each graph is freed before the next is built.
        """
        if len(self.spans) == 1:
            return term(self.spans[0])
        inputs += tuple(each for each in self._modules.parameters() if each.requires_grad)
        totals = [torch.zeros_like(each) for each in inputs]
        for span in reversed(self.spans):
            parts = torch.autograd.grad(term(span), inputs, materialize_grads=True)
            totals = list(map(torch.add, totals, parts, strict=True))
        return torch.stack([(x * dx).sum() for x, dx in zip(inputs, totals, strict=True)]).sum()
