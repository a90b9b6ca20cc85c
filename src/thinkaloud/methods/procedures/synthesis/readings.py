"""Conditions on images and text, which stay networks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from thinkaloud.acting.machine import Machine
from thinkaloud.acting.transitions import NONE, Op
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.methods.procedures.features import PLAIN
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.syntax import Reading
from thinkaloud.nets.exporting import write_onnx


def seen_fields(machine: Machine, procedure: int) -> list[int]:
    own, fields = machine.procedures[procedure], enumerate(machine.spaces.observation)
    return [at for at, f in fields if own.sees is None or f.name in (*own.sees, *own.counts)]


def encoded_fields(machine: Machine, procedure: int) -> list[int]:
    """Those that it sees through an encoder: images, grids and text."""
    fields = machine.spaces.observation
    return [at for at in seen_fields(machine, procedure) if fields[at].kind not in PLAIN]


def argument_values(machine: Machine, procedure: int) -> list[Any]:
    """As whole numbers, if they all are."""
    texts = machine.procedures[procedure].arguments
    numeric = all(
        x.removeprefix("-").isdecimal() and len(x) < 16 and str(int(x)) == x for x in texts
    )
    return [int(each) if numeric else each for each in texts]


def answers(machine: Machine, reading: Reading) -> dict[int, Any]:
    """What it gives for each operation that it chooses among."""
    operations = enumerate(machine.operations[reading.procedure])
    if (callee := reading.callee) is None:
        return {at: each.name for at, each in operations}
    values = argument_values(machine, callee)
    return {at: values[each.argument] for at, each in operations if each[:2] == (Op.CALL, callee)}


def input_type(field: Field) -> str:
    if field.kind is not Kind.IMAGE:
        return "int64"
    return "uint8" if field.dtype == "uint8" else "float32"


class ReadingNetwork(nn.Module):
    """One observation's images and text -> the number of an answer, for each argument."""

    def __init__(self, model: ProcedureModel, reading: Reading) -> None:
        super().__init__()
        machine, procedure = model.machine, reading.procedure
        self.features, self.network = model.features, model.networks[procedure]
        self.fields = encoded_fields(machine, procedure)
        self.operations = list(answers(machine, reading))
        self.situations = [
            machine.situations[procedure].index((argument, reading.counter, reading.last))
            for argument in range(len(machine.procedures[procedure].arguments)) or [NONE]
        ]

    def forward(self, *values: Tensor) -> Tensor:
        parts = map(self.features.alone, self.fields, values, strict=True)
        return self._choose(torch.stack(list(parts)).sum(0))[0]

    def on_features(self, features: Tensor) -> Tensor:
        """The same for rows of whole features: [rows, arguments]."""
        names = [self.features.fields[at].name for at in self.fields]
        kept = torch.zeros_like(features[0])
        kept[[column for span in self.features.spans_of(names) for column in span]] = 1
        return torch.cat([self._choose(part * kept) for part in features.split(256)])

    def _choose(self, features: Tensor) -> Tensor:
        return self.network(features)[0][0, self.operations][:, self.situations].argmax(0).T

    def write(self, path: Path) -> None:
        fields: Sequence[Field] = [self.features.fields[at] for at in self.fields]
        shapes = [(2,) if each.kind is Kind.TEXT else each.shape for each in fields]
        types = [getattr(torch, input_type(each)) for each in fields]
        examples = [torch.zeros(shape, dtype=x) for shape, x in zip(shapes, types, strict=True)]
        varying = [at for at, each in enumerate(fields) if each.kind is Kind.TEXT]
        write_onnx(self, examples, path, varying)
