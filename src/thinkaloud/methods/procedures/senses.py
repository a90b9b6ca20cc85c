"""Observations as the features that procedures read, with a span for each field."""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.nets.fields import FieldEncoder, Scales, multi_hot, standardise

PLAIN = (Kind.NUMBER, Kind.CATEGORY)  # read as they are, so that a program can name them
_VALUES = "values"  # what a shared encoder calls its field
_ORDER_RANGE = 10  # from the lowest of a category's values to the highest, at most
_NUMBER_SPREAD = 3.0  # like that of ordered categories, or the prior would favour those
_TEXT_BUCKETS = 4096
_CODE_LENGTH = 4.0  # an encoded field weighs about as much as a few plain ones


def distinct_rows(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of aligned arrays first stands, and which of them each row is."""
    columns = [
        array.tolist() if array.ndim == 1 else [row.tobytes() for row in array] for array in arrays
    ]
    numbers: dict[tuple, int] = {}
    rows = np.array([numbers.setdefault(key, len(numbers)) for key in zip(*columns, strict=True)])
    return np.unique(rows, return_index=True)[1], rows


class Senses(nn.Module):
    """`spans` has, for each field, the ranges of features that are kept or dropped together."""

    def __init__(self, fields: Sequence[Field], scales: Scales, recipe: ProcedureRecipe) -> None:
        super().__init__()
        self.fields, self.scales = fields, scales
        self._ordered = {f.name for f in fields if recipe.ordered_categories and is_ordered(f)}
        self.encoders = nn.ModuleDict()
        self.spans: dict[str, list[range]] = {}
        self.width = 0
        for field in fields:
            if field.kind is Kind.NUMBER:
                widths = [1] * math.prod(field.shape)
            elif field.kind is Kind.CATEGORY:
                widths = [*field.sizes, *[1] * len(field.sizes) * (field.name in self._ordered)]
            else:
                widths = [recipe.field_width]
                if _form(field) not in self.encoders:
                    self.encoders[_form(field)] = _make_encoder(field, recipe.field_width)
            bounds = list(accumulate(widths, initial=self.width))
            self.spans[field.name] = [range(*span) for span in pairwise(bounds)]
            self.width = bounds[-1]

    def forward(self, columns: Columns, device: torch.device) -> Tensor:
        parts = []
        for field in self.fields:
            values = columns[field.name]
            if field.kind in PLAIN:
                parts.append(plain_features(field, values, self.scales, device))
            else:
                firsts, rows = distinct_rows([values])
                codes = self.encoders[_form(field)]({_VALUES: values[firsts]}).float()
                rows_there = torch.as_tensor(rows, device=device)
                parts.append(
                    _CODE_LENGTH * nn.functional.normalize(codes).index_select(0, rows_there)
                )
            if field.name in self._ordered:
                sizes = np.array(field.sizes)
                middle, spread = (sizes - 1) / 2, np.maximum(sizes / _ORDER_RANGE, 1)
                parts.append(standardise(values, [middle.tolist(), spread.tolist()]).to(device))
        return torch.cat(parts, 1)


def is_ordered(field: Field) -> bool:
    """Whether a category's values are whole numbers, whose order may mean something."""
    whole = all(type(label) is int for labels in field.labels for label in labels)
    return field.kind is Kind.CATEGORY and max(field.sizes) > 2 and whole


def _form(field: Field) -> str:
    """Fields of one form share an encoder, so what one of them teaches serves the others."""
    return "_".join(map(str, (field.kind, *field.shape, *field.sizes)))


def _make_encoder(field: Field, width: int) -> nn.Module:
    if field.kind is Kind.TEXT:
        return _BagOfWords(width)
    return FieldEncoder([replace(field, name=_VALUES)], {}, width)


def plain_features(
    field: Field, values: np.ndarray, scales: Scales, device: torch.device
) -> Tensor:
    if field.kind is Kind.NUMBER:
        return _NUMBER_SPREAD * standardise(values, scales[field.name]).to(device)
    return multi_hot(values.reshape(len(values), len(field.sizes)), field.sizes, device).float()


class _BagOfWords(nn.Module):
    """Words and pairs of words are hashed, so it needs no vocabulary."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(_TEXT_BUCKETS, width)
        nn.init.normal_(self.bag.weight, std=0.05)  # so that unseen words count for little

    def forward(self, columns: Columns) -> Tensor:
        bags = []
        for text in columns[_VALUES]:
            words = ["", *re.findall(r"\w+|\S", text.casefold())]
            terms = [*words, *map(" ".join, pairwise(words))]
            bags.append([zlib.crc32(term.encode()) % _TEXT_BUCKETS for term in terms])
        device = self.bag.weight.device
        starts = torch.tensor([0, *accumulate(map(len, bags[:-1]))], device=device)
        return self.bag(torch.tensor([term for bag in bags for term in bag], device=device), starts)
