"""Running an exported agent's graphs, each on one step of one episode."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from thinkaloud.acting.scaling import Scale, Standardiser, resized_frames
from thinkaloud.acting.vocabulary import text_buckets
from thinkaloud.core.errors import import_extra
from thinkaloud.core.spaces import Columns, Field

type Values = dict[str, np.ndarray]
"""A step's inputs and outputs so far. No name means two things, even in different graphs."""


class Graphs:
    def __init__(self, models: Mapping[str, bytes]) -> None:
        runtime = import_extra("onnxruntime", "export")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # waking another costs more than one step's products
        options.log_severity_level = 4  # errors are raised
        self._sessions: dict[str, Any] = {}
        for name, model in models.items():
            try:
                session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
            except Exception as error:  # its errors have no other base
                raise ValueError(f"{name}.onnx can't be read") from error
            ends = session.get_inputs(), session.get_outputs()
            self._sessions[name] = session, *([each.name for each in end] for end in ends)

    def run(self, name: str, values: Values) -> Values:
        """The graph's outputs, from those of the values that it takes."""
        session, inputs, outputs = self._sessions[name]
        found = session.run(outputs, {each: values[each] for each in inputs})
        return dict(zip(outputs, found, strict=True))


class Decoding:
    """A decoder's graph, and its state in each of the texts that it is writing."""

    def __init__(self, graphs: Graphs, name: str, values: Values, count: int, size: int) -> None:
        self._graphs, self._name, self._values = graphs, name, values
        self._states = [np.zeros((1, size), np.float32)] * count

    def step(
        self, inputs: Sequence[str], outputs: Sequence[str], rows: np.ndarray, *arrays: np.ndarray
    ) -> list[np.ndarray]:
        """The named outputs in some rows of the arrays, which are the named inputs."""
        name, values, found = self._name, self._values, []
        for row in rows.tolist():
            for key, array in zip(inputs, arrays, strict=True):
                values[f"{name}.{key}"] = array[row : row + 1]
            values[f"{name}.state"] = self._states[row]
            found.append(self._graphs.run(name, values))
            self._states[row] = found[-1][f"{name}.next_state"]
        return [np.concatenate([each[f"{name}.{key}"] for each in found]) for key in outputs]


class FieldInputs:
    """What the encoders' `collate` does, from the description of each input."""

    def __init__(self, described: Mapping[str, Any], fields: Iterable[Field]) -> None:
        by_name = {field.name: field for field in fields}
        self._inputs = [
            (name, each["field"], _collator(each, by_name.get(each["field"])))
            for name, each in described.items()
        ]

    def __call__(self, columns: Columns, row: int) -> Values:
        return {
            name: collate(columns[field][row : row + 1]) for name, field, collate in self._inputs
        }


def _collator(described: Mapping[str, Any], field: Any) -> Any:
    match described:
        case {"scale": scale}:
            return Standardiser(Scale(**scale))
        case {"resize": shape}:
            return partial(resized_frames, field, shape=tuple(shape))
        case {"buckets": _}:
            return lambda texts: np.array(text_buckets(texts[0]), np.int64)
    return partial(np.asarray, dtype=described["dtype"])
