"""Observations as the features that procedures read, with a span of them for each field."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, count, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.errors import unknown
from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.nets.encoders import ENCODERS, Encoder
from thinkaloud.nets.hashed_text import HashedTextEncoder
from thinkaloud.nets.observation import ObservationEncoder, encoded_by
from thinkaloud.nets.text import TextEncoder

PLAIN = (Kind.NUMBER, Kind.CATEGORY)  # read as they are, so that a program can name them
_ORDER_RANGE = 10  # from the lowest of a category's values to the highest, at most
_NUMBER_SPREAD = 3.0  # like that of ordered categories, or the prior would favour those
_CODE_LENGTH = 4.0  # an encoded field weighs about as much as a few plain ones


class CountedField(NamedTuple):
    column: int  # of its raw value, which only counters are compared with
    span: range  # of its value as it is read


class FieldFeatures(nn.Module):
    """Fields of one form share the first one's encoder, so what one teaches serves the others.

    The last features are the raw values of the `counted` fields.
    """

    def __init__(
        self,
        fields: Sequence[Field],
        specs: Mapping,
        recipe: ProcedureRecipe,
        counted: Sequence[str] = (),
    ) -> None:
        super().__init__()
        forms = [(f.kind, f.shape, f.sizes, f.labels, f.low, f.high, specs[f.name]) for f in fields]
        self.fields, self.firsts = fields, [forms.index(form) for form in forms]
        self.encoders: Any = nn.ModuleDict()
        for first in dict.fromkeys(self.firsts):
            self.encoders[str(first)] = _make_encoder(fields[first], specs, recipe.field_width)
        self._ordered = {f.name for f in fields if recipe.ordered_categories and is_ordered(f)}
        self._spans, self.width = {}, 0
        for field, first in zip(fields, self.firsts, strict=True):
            widths = [recipe.field_width]
            if isinstance(encoder := self.encoders[str(first)], Encoder):
                values = len(field.sizes) * (field.name in self._ordered)
                widths = [*field.sizes, *[1] * values] or [1] * (encoder.size or 0)
            bounds = list(accumulate(widths, initial=self.width))
            self._spans[field.name] = [range(*span) for span in pairwise(bounds)]
            self.width = bounds[-1]
        self.counted = {
            name: CountedField(column, self._spans[name][0])
            for column, name in enumerate(counted, self.width)
        }
        self.width += len(counted)

    def spans_of(self, names: Sequence[str] | None) -> list[range]:
        """The ranges of features that are kept or dropped together, of some fields or of all."""
        for name in names or ():
            if name not in self._spans:
                raise unknown("observation in the call graph,", name, self._spans)
        return [*chain(*(v for k, v in self._spans.items() if names is None or k in names))]

    def collate(self, columns: Columns, device: torch.device) -> list[list[Tensor]]:
        """Each field's tensors. Where it is encoded, they hold its distinct rows and an index."""
        tensors = []
        for field, first in zip(self.fields, self.firsts, strict=True):
            encoder, values = self.encoders[str(first)], columns[field.name]
            if isinstance(encoder, Encoder):
                tensors.append([encoder.collate(values)])
            else:
                _, distinct = np.unique(rows := row_numbers([values]), return_index=True)
                collated = encoder.collate({self.fields[first].name: values[distinct]})
                tensors.append([*collated, torch.from_numpy(rows)])
        for name in self.counted:
            tensors.append([torch.tensor(columns[name], dtype=torch.float32).reshape(-1, 1)])
        return [[each.to(device) for each in own] for own in tensors]

    def forward(self, tensors: Sequence[Sequence[Tensor]]) -> Tensor:
        parts = []
        for field, first, (*inputs, last) in zip(self.fields, self.firsts, tensors, strict=False):
            encoder = self.encoders[str(first)]
            if inputs:
                parts.append(_codes(encoder, inputs).index_select(0, last))
            else:
                parts.append(encoder(last).float() if field.sizes else _NUMBER_SPREAD * last)
                if field.name in self._ordered:
                    sizes = last.new_tensor(field.sizes)
                    centred = last.reshape(-1, len(sizes)) - (sizes - 1) / 2
                    parts.append(centred / (sizes / _ORDER_RANGE).clamp(min=1))
        return torch.cat([*parts, *chain(*tensors[len(self.fields) :])], 1)

    def alone(self, number: int, values: Tensor) -> Tensor:
        """Features that hold only one row of an encoded field: its array, or its text's buckets."""
        field, encoder = self.fields[number], self.encoders[str(self.firsts[number])]
        if isinstance(encoder, HashedTextEncoder):
            inputs = [values, values.new_zeros(1)]
        else:
            inputs = [values[None], *[torch.zeros(1, 1)] * (not encoder.plain)]
        (span,) = self._spans[field.name]
        return nn.functional.pad(_codes(encoder, inputs), (span.start, self.width - span.stop))


def _codes(encoder: nn.Module, inputs: Sequence[Tensor]) -> Tensor:
    return _CODE_LENGTH * nn.functional.normalize(encoder(inputs).float())


def row_numbers(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """For each row of aligned arrays, a number from 0 up that it shares with equal rows."""
    plain = [x.reshape(len(x), -1) for x in arrays if x.dtype != object]
    columns = [x.tolist() for x in arrays if x.dtype == object]
    if plain:
        joined = np.hstack([np.ascontiguousarray(x).view(np.uint8) for x in plain])
        columns.append(joined.view(f"V{joined.shape[1]}").ravel().tolist())
    keys = list(zip(*columns, strict=True))
    numbers = dict(zip(dict.fromkeys(keys), count()))
    return np.fromiter(map(numbers.get, keys), np.int64, len(keys))


def is_ordered(field: Field) -> bool:
    """Whether a category's values are whole numbers, whose order may mean something."""
    whole = all(type(label) is int for labels in field.labels for label in labels)
    return field.kind is Kind.CATEGORY and max(field.sizes) > 2 and whole


def _make_encoder(field: Field, specs: Mapping, width: int) -> nn.Module:
    if field.kind in PLAIN and not ENCODERS.is_own(specs[field.name]):
        return ENCODERS.build(field, specs[field.name], width)
    if encoded_by(TextEncoder, [field], specs):
        return HashedTextEncoder(width)
    return ObservationEncoder([field], specs, width)
