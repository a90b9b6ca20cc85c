"""Numbers, categories, grids and images, as one vector."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Columns, Field, Kind

type Scales = Mapping[str, Sequence[Sequence[float]]]
"""For each numeric field, the mean and the standard deviation of each element."""

FLAT_CELLS = 256  # a larger grid is convolved
_CLIP = 20.0  # standard deviations


def measure_scales(fields: Sequence[Field], batches: Iterable[Columns]) -> dict[str, list]:
    numeric = [field for field in fields if field.kind is Kind.NUMBER]
    sums = {field.name: np.zeros((3, math.prod(field.shape))) for field in numeric}
    origins: Columns = {}
    for columns in batches if numeric else ():
        for name, totals in sums.items():
            values = columns[name].reshape(-1, totals.shape[1]).astype(np.float64)
            if len(values):  # shifted, since squares of large values would lose the variance
                values -= origins.setdefault(name, values[0].copy())
                totals += np.stack([np.ones_like(values), values, values**2]).sum(1)
    scales = {}
    for name, (count, total, squares) in sums.items():
        mean = total / count.clip(1)
        spread = np.sqrt((squares / count.clip(1) - mean**2).clip(0))
        scales[name] = [
            (mean + origins.get(name, 0)).tolist(),
            np.where(spread, spread, 1).tolist(),
        ]
    return scales


def compute_dtype(device: torch.device) -> torch.dtype:
    mixed = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if mixed else torch.float32


def multi_hot(symbols: np.ndarray, sizes: Sequence[int], device: torch.device) -> Tensor:
    """[..., len(sizes)] symbols as [..., sum(sizes)] ones and zeros."""
    columns = torch.tensor(symbols, dtype=torch.int64, device=device)
    columns += torch.tensor([0, *accumulate(sizes[:-1])], device=device)
    hot = torch.zeros(*symbols.shape[:-1], sum(sizes), dtype=compute_dtype(device), device=device)
    return hot.scatter_(-1, columns, 1)


def standardise(values: np.ndarray, scale: Sequence[Sequence[float]]) -> Tensor:
    standard = (values.reshape(len(values), len(scale[0])) - np.array(scale[0])) / scale[1]
    return torch.from_numpy(standard.clip(-_CLIP, _CLIP).astype(np.float32))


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
            values = columns[field.name].reshape(count, *field.shape[:2], -1)
            if field.kind is Kind.GRID:
                picture = multi_hot(values, field.sizes, device)
            else:
                picture = torch.tensor(values, device=device) / 255
            encoded = encoded + network(picture if _is_stack(field) else picture.movedim(3, 1))
        return encoded


def _is_picture(field: Field) -> bool:
    large_grid = field.kind is Kind.GRID and math.prod(field.shape[:2]) > FLAT_CELLS
    return large_grid or field.kind is Kind.IMAGE


def _is_stack(field: Field) -> bool:
    """Whether an image has its channels first, as a stack of frames does."""
    return field.kind is Kind.IMAGE and len(field.shape) == 3 and field.shape[0] < field.shape[2]


def _picture_shape(field: Field) -> tuple[int, int, int]:
    first, second, rest = *field.shape[:2], math.prod(field.shape[2:])
    if _is_stack(field):
        return first, second, rest
    return sum(field.sizes) if field.kind is Kind.GRID else rest, first, second


def _flat_size(field: Field) -> int:
    elements = math.prod(field.shape)
    return (
        elements if field.kind is Kind.NUMBER else elements // len(field.sizes) * sum(field.sizes)
    )
