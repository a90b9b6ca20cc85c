"""Choosing an encoder for each field, and joining their outputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from thinkaloud.acting.scaling import sample_rows
from thinkaloud.core.spaces import Columns, Field
from thinkaloud.nets.encoders import ENCODERS, Encoder
from thinkaloud.nets.entities import EntityEncoder
from thinkaloud.nets.registry import PartSpec
from thinkaloud.nets.text import TextEncoder


def choose_encoders(fields: Sequence[Field], batches: Iterable[Columns]) -> dict[str, Any]:
    """A spec for each field. The batches are read once, and only if an encoder measures them."""
    specs = {field.name: ENCODERS.choose(field) for field in fields}
    measures = {name: ENCODERS.find(spec).measure for name, spec in specs.items()}
    measured = [field for field in fields if measures[field.name] is not Encoder.measure]
    for name, values in sample_rows(measured, batches).items():
        specs[name]["config"] = measures[name](values)
    return specs


def encoded_by(kind: Any, fields: Iterable[Field], specs: Mapping[str, PartSpec]) -> list[Field]:
    return [field for field in fields if issubclass(ENCODERS.find(specs[field.name]), kind)]


class ObservationEncoder(nn.Module):
    """The fields as one vector, but for text and entities, which a model attends to."""

    def __init__(self, fields: Sequence[Field], specs: Mapping[str, PartSpec], width: int) -> None:
        super().__init__()
        attended = encoded_by((TextEncoder, EntityEncoder), fields, specs)
        encoders = [ENCODERS.build(f, specs[f.name], width) for f in fields if f not in attended]
        self.plain = nn.ModuleList(each for each in encoders if each.size)
        self.learned = nn.ModuleList(each for each in encoders if not each.size)
        self.linear = nn.Linear(sum(each.size or 0 for each in encoders) or 1, width)
        self.encoders: list[Any] = [*self.plain, *self.learned]

    def collate(self, columns: Columns) -> list[Tensor]:
        tensors = [each.collate(columns[each.field.name]) for each in self.encoders]
        rows = len(next(iter(columns.values())))
        return [each.to(self.linear.weight.device) for each in self.padded(tensors, rows)]

    def padded(self, tensors: list[Tensor], rows: int) -> list[Tensor]:
        """With zeros for the linear layer, if no field is plain."""
        return tensors if self.plain else [*tensors, torch.zeros(rows, 1)]

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        return self.encode(tensors)[0]

    def encode(self, tensors: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The vector, and the features of each of the `plain` encoders."""
        parts = [encode(each) for encode, each in zip(self.encoders, tensors, strict=False)]
        plain, learned = parts[: len(self.plain)], parts[len(self.plain) :]
        return sum(learned, self.linear(torch.cat(plain, 1) if plain else tensors[-1])), plain
