"""A batch's scores, a chunk of steps at a time, so that memory doesn't grow with its traces."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.senses import distinct_rows
from thinkaloud.methods.procedures.traces import Traces

CHUNK_BYTES = 128 << 20
_ENCODER_BYTES = 40  # about what convolutions hold for each element of an image


class MoveScores(NamedTuple):
    """A decision depends on the observation alone, so steps that look alike share a row."""

    table: Tensor  # [restarts, slots, rows]; an action's slot includes the head's log-likelihood
    rows: np.ndarray  # [steps]
    features: Tensor  # [rows, features]


class Chunks:
    """Only the latest chunk's scores are kept. Most batches are one chunk, and are scored once.

    `step_bytes` is what the caller itself holds for each step of a chunk.
    """

    def __init__(
        self, model: ProcedureModel, networks: ProcedureNetworks, traces: Traces, step_bytes: int
    ) -> None:
        inputs = list(traces.observations.values())
        _, alike = distinct_rows(inputs if model.head is None else [*inputs, traces.actions])
        elements = sum(math.prod(each.shape[1:]) for each in inputs)
        row_bytes = networks.row_bytes + _ENCODER_BYTES * elements
        if row_bytes * alike.max() > CHUNK_BYTES:
            step_bytes += row_bytes
        size = max(1, CHUNK_BYTES // step_bytes)
        stops = reversed(range(len(alike), 0, -size))
        self.spans = [slice(max(0, stop - size), stop) for stop in stops]
        self._modules = nn.ModuleList(filter(None, [model.senses, model.head, networks]))

        @lru_cache(maxsize=1)
        def score(span: slice) -> MoveScores:
            _, firsts, rows = np.unique(alike[span], return_index=True, return_inverse=True)
            features = model.encode({k: v[span][firsts] for k, v in traces.observations.items()})
            table, hidden = networks(features)
            if hidden is not None:
                slots = torch.as_tensor(model.machine.action_slots, device=table.device)
                nll = model.action_nll(hidden, traces.actions[span][firsts])
                table = table.index_add(1, slots, -nll)
            return MoveScores(table, rows, features)

        self.score = score

    def surrogate(self, term: Callable[[slice], Tensor], *inputs: Tensor) -> Tensor:
        """A value with the gradient of the terms' sum, for the model's weights and for `inputs`.

        The last chunk's term comes first, and each graph is freed before the next is built.
        """
        if len(self.spans) == 1:
            return term(self.spans[0])
        inputs += tuple(each for each in self._modules.parameters() if each.requires_grad)
        totals = [torch.zeros_like(each) for each in inputs]
        for span in reversed(self.spans):
            parts = torch.autograd.grad(term(span), inputs, materialize_grads=True)
            totals = list(map(torch.add, totals, parts, strict=True))
        return torch.stack([(x * dx).sum() for x, dx in zip(inputs, totals, strict=True)]).sum()
