"""Observations as the features that procedures read, with a span for each field."""

import math
import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.nets.fields import FieldEncoder, Scales, multi_hot, standardise

PLAIN = (Kind.NUMBER, Kind.CATEGORY)  # read as they are, so that a program can name them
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
    def __init__(self, fields: Sequence[Field], scales: Scales, field_width: int) -> None:
        super().__init__()
        self.fields, self.scales = fields, scales
        self.encoders = nn.ModuleDict()
        for number, field in enumerate(fields):
            if field.kind is Kind.TEXT:
                self.encoders[str(number)] = _BagOfWords(field, field_width)
            elif field.kind not in PLAIN:
                self.encoders[str(number)] = FieldEncoder([field], scales, field_width)
        widths = [
            (sum(field.sizes) or math.prod(field.shape)) if field.kind in PLAIN else field_width
            for field in fields
        ]
        spans = pairwise(accumulate(widths, initial=0))
        self.spans = {field.name: range(*span) for field, span in zip(fields, spans, strict=True)}
        self.width = sum(widths)

    def forward(self, columns: Columns, device: torch.device) -> Tensor:
        parts = []
        for number, field in enumerate(self.fields):
            values = columns[field.name]
            if field.kind in PLAIN:
                parts.append(plain_features(field, values, self.scales, device))
            else:
                firsts, rows = distinct_rows([values])
                codes = self.encoders[str(number)]({field.name: values[firsts]}).float()
                parts.append(_CODE_LENGTH * nn.functional.normalize(codes)[rows])
        return torch.cat(parts, 1)


def plain_features(
    field: Field, values: np.ndarray, scales: Scales, device: torch.device
) -> Tensor:
    if field.kind is Kind.NUMBER:
        return standardise(values, scales[field.name]).to(device)
    return multi_hot(values.reshape(len(values), len(field.sizes)), field.sizes, device).float()


class _BagOfWords(nn.Module):
    """Words and pairs of words are hashed, so it needs no vocabulary."""

    def __init__(self, field: Field, width: int) -> None:
        super().__init__()
        self.name = field.name
        self.bag = nn.EmbeddingBag(_TEXT_BUCKETS, width)
        nn.init.normal_(self.bag.weight, std=0.05)  # so that unseen words count for little

    def forward(self, columns: Columns) -> Tensor:
        bags = []
        for text in columns[self.name]:
            words = ["", *re.findall(r"\w+|\S", text.casefold())]
            terms = [*words, *map(" ".join, pairwise(words))]
            bags.append([zlib.crc32(term.encode()) % _TEXT_BUCKETS for term in terms])
        device = self.bag.weight.device
        starts = torch.tensor([0, *accumulate(map(len, bags[:-1]))], device=device)
        return self.bag(torch.tensor([term for bag in bags for term in bag], device=device), starts)
