"""An action, from the outputs of an exported head."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from thinkaloud.acting import choosing
from thinkaloud.acting.sampling import Sampler
from thinkaloud.acting.scaling import Scale
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field
from thinkaloud.exported.graphs import Graphs, Values


class ExportedHead:
    """Of discrete or continuous actions."""

    def __init__(self, field: Field, described: Mapping[str, Any], graphs: Graphs) -> None:
        self._field, self._described, self._graphs = field, described, graphs

    def choose(self, values: Values, sampler: Sampler, cutoff: float) -> Choice:
        field, described = self._field, self._described
        if described["name"] == "categorical":
            spans = pairwise(accumulate(field.sizes, initial=0))
            logits = [values["log_probabilities"][:, start:stop] for start, stop in spans]
            return choosing.choose_symbols(field, logits, [sampler], cutoff)[0]
        standard = self._numbers(values, [sampler], cutoff)
        return choosing.decode_numbers(field, Scale(**described["scale"]), standard)[0]

    def _numbers(self, values: Values, samplers: list[Sampler], cutoff: float) -> np.ndarray:
        def sample(rows: list[int], noise: np.ndarray) -> np.ndarray:
            return self._graphs.run("sample", values | {"noise": noise})["chunk"]

        match self._described:
            case {"name": "mixture"}:
                drawn = choosing.draw_components(values["log_weights"], samplers, cutoff)
                return values["modes"][drawn]
            case {"name": "flow", "chunking": stored}:
                chunking = choosing.Chunking(**stored)
                return choosing.follow_chunks(chunking, sample, values["motion"], samplers, cutoff)
        return values["mean"]
