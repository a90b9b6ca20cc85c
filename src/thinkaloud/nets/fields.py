"""Numbers, categories, grids and images, as one vector."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Field, Kind
from thinkaloud.nets.scaling import Scales, measure_scales, standardise

__all__ = ["FieldEncoder", "Scales", "measure_scales", "multi_hot", "standardise"]

FLAT_CELLS = 256  # a larger grid is convolved


def compute_dtype(device: torch.device) -> torch.dtype:
    mixed = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if mixed else torch.float32


def multi_hot(symbols: np.ndarray, sizes: Sequence[int], device: torch.device) -> Tensor:
    """[..., len(sizes)] symbols as [..., sum(sizes)] ones and zeros."""
    columns = torch.tensor(symbols, dtype=torch.int64, device=device)
    columns += torch.tensor([0, *accumulate(sizes[:-1])], device=device)
    hot = torch.zeros(*symbols.shape[:-1], sum(sizes), dtype=compute_dtype(device), device=device)
    return hot.scatter_(-1, columns, 1)


def convolutions(channels: int, height: int, width: int, outputs: int) -> nn.Sequential:
    """Halve a picture until it is small."""
    layers: list[nn.Module] = []
    depth = 16
    while not layers or height * width > 64:
        layers += [nn.Conv2d(channels, depth, 5, stride=2, padding=2), nn.ReLU()]
        channels, depth = depth, min(2 * depth, 64)
        height, width = -(-height // 2), -(-width // 2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * height * width, outputs))


class FieldEncoder(nn.Module):
    """Encodes every field but text and sets, as [batch, width] before any nonlinearity."""

    def __init__(self, fields: Sequence[Field], scales: Scales, width: int) -> None:
        super().__init__()
        self.scales = scales
        dense = [field for field in fields if field.kind not in (Kind.TEXT, Kind.SET)]
        self.pictures = [field for field in dense if _is_picture(field)]
        self.flat = [field for field in dense if not _is_picture(field)]
        self.linear = nn.Linear(max(1, sum(map(_flat_size, self.flat))), width)
        self.convolutions = nn.ModuleList(
            convolutions(*_picture_shape(field), width) for field in self.pictures
        )

    def forward(self, columns: Columns) -> Tensor:
        device, count = self.linear.weight.device, len(next(iter(columns.values())))
        parts = []
        for field in self.flat:
            values = columns[field.name]
            if field.kind is Kind.NUMBER:
                part = standardise(values, self.scales[field.name]).to(device)
            else:
                part = multi_hot(values.reshape(count, -1, len(field.sizes)), field.sizes, device)
            parts.append(part.flatten(1))
        encoded = self.linear(
            torch.cat(parts, 1) if parts else torch.zeros(count, 1, device=device)
        )
        for field, network in zip(self.pictures, self.convolutions, strict=True):
            encoded = encoded + network(_picture(field, columns[field.name], device))
        return encoded


def _is_picture(field: Field) -> bool:
    large_grid = field.kind is Kind.GRID and math.prod(field.shape[:2]) > FLAT_CELLS
    return large_grid or field.kind is Kind.IMAGE


def _picture(field: Field, values: np.ndarray, device: torch.device) -> Tensor:
    """[batch, channels, height, width], where the frames of a stack are more channels."""
    if field.kind is Kind.GRID:
        cells = values.reshape(len(values), *field.shape[:2], -1)
        return multi_hot(cells, field.sizes, device).movedim(3, 1)
    low, high = (field.low[0], field.high[0]) if np.dtype(field.dtype).kind == "f" else (0, 255)
    pixels = (torch.tensor(values, device=device).float() - low) / (high - low or 1)
    pixels = pixels.movedim(-1, -3) if _channels_last(field) else pixels
    return pixels.reshape(len(values), *_picture_shape(field))


def _channels_last(image: Field) -> bool:
    return len(image.shape) > 2 and image.shape[-3] >= image.shape[-1]


def _picture_shape(field: Field) -> tuple[int, int, int]:
    if field.kind is Kind.GRID:
        return sum(field.sizes), field.shape[0], field.shape[1]
    height, width = field.shape[-3:-1] if _channels_last(field) else field.shape[-2:]
    return math.prod(field.shape) // (height * width), height, width


def _flat_size(field: Field) -> int:
    elements = math.prod(field.shape)
    return (
        elements if field.kind is Kind.NUMBER else elements // len(field.sizes) * sum(field.sizes)
    )
