"""An exported agent of `php`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thinkaloud.acting.inputs import AgentInfo
from thinkaloud.acting.machine import Machine
from thinkaloud.acting.procedures import StackPolicy
from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Columns
from thinkaloud.exported.graphs import FieldInputs, Graphs, Values
from thinkaloud.exported.heads import ExportedHead


class ExportedProcedurePolicy(StackPolicy):
    def __init__(self, described: Mapping[str, Any], info: AgentInfo, graphs: Graphs) -> None:
        graph, spaces = read_call_graph(described["call_graph"]), info.spaces
        super().__init__(Machine(graph, spaces, largest=described["largest_count"]))
        self._graphs, self._fields = graphs, FieldInputs(described["inputs"], spaces.observation)
        self._head = ExportedHead(spaces.action, described["head"], graphs)

    def _run(self, values: Values, beyond: int) -> Values:
        return self._graphs.run("think", values | {"beyond": np.array([beyond], np.float32)})

    def _score(self, observations: Columns) -> tuple[np.ndarray, list[Values]]:
        count = len(next(iter(observations.values())))
        inputs = (self._fields(observations, row) for row in range(count))
        cache = [values | self._run(values, 0) for values in inputs]
        return np.stack([values["scores"] for values in cache]), cache

    def _rescore(self, cache: list[Values], row: int, beyond: int) -> np.ndarray:
        return self._run(cache[row], beyond)["scores"]

    def _choose(
        self, cache: list[Values], rows: list[int], slots: np.ndarray, samplers: list[Sampler]
    ) -> list[Choice]:
        choices = []
        for row, slot, sampler in zip(rows, slots[:, None], samplers, strict=True):
            outputs = self._graphs.run("act", cache[row] | {"slot": slot})
            choices.append(self._head.choose(outputs, sampler, 1.0))
        return choices
