"""What an encoder is, and those of numbers, categories, grids and images."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.scaling import Standardiser, measure_scale
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.layers import multi_hot
from thinkaloud.nets.registry import Registry

ENCODERS = Registry("encoder")
register_encoder = ENCODERS.register


class Encoder(nn.Module):
    """Turns one field into [rows, width], before any nonlinearity. `forward` is pure.

    One that sets `size` gives that many plain features, and all such are projected together.
    """

    size: int | None = None

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__()
        self.field, self.config = field, config

    @classmethod
    def accepts(cls, field: Field) -> bool:
        """Whether it should encode this field."""
        raise NotImplementedError

    @staticmethod
    def measure(values: np.ndarray) -> Any:
        """Its config, as JSON, from a sample of the field's rows."""

    def collate(self, values: np.ndarray) -> Tensor:
        """Stored rows, as `forward` takes them."""
        return torch.tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else None)


@register_encoder("numbers")
class NumberEncoder(Encoder):
    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.size, self.standardise = math.prod(field.shape), Standardiser(config)

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.NUMBER

    @staticmethod
    def measure(values: np.ndarray) -> Any:
        scale = measure_scale(values)
        # A constant column is ignored, so its value needn't be stored.
        return list(scale._replace(centre=np.where(scale.limit, scale.centre, 0).tolist()))

    def collate(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(self.standardise(values))

    def forward(self, standard: Tensor) -> Tensor:
        return standard


def is_small_grid(field: Field) -> bool:
    return field.kind is Kind.GRID and math.prod(field.shape[:2]) <= 256


@register_encoder("categories")
class CategoryEncoder(Encoder):
    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.size = math.prod(field.shape) // len(field.sizes) * sum(field.sizes)

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind is Kind.CATEGORY or is_small_grid(field)

    def collate(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.int64))

    def forward(self, symbols: Tensor) -> Tensor:
        sizes = self.field.sizes
        return multi_hot(symbols.reshape(symbols.shape[0], -1, len(sizes)), sizes).flatten(1)


@register_encoder("convolutions")
class ImageEncoder(Encoder):
    """Halves an image or a large grid until it is small. A stack's frames are more channels."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        shape = field.shape
        self.channels_last = len(shape) > 2 and shape[-3] >= shape[-1]
        if field.kind is Kind.GRID:
            channels, (rows, columns) = sum(field.sizes), shape[:2]
        else:
            rows, columns = shape[-3:-1] if self.channels_last else shape[-2:]
            channels = math.prod(shape) // (rows * columns)
        self.shape, depth = (channels, rows, columns), 16
        self.layers = nn.Sequential()
        while not self.layers or rows * columns > 64:
            self.layers.extend([nn.Conv2d(channels, depth, 5, stride=2, padding=2), nn.ReLU()])
            channels, depth = depth, min(2 * depth, 64)
            rows, columns = -(-rows // 2), -(-columns // 2)
        self.layers.extend([nn.Flatten(), nn.Linear(channels * rows * columns, width)])

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return field.kind in (Kind.IMAGE, Kind.GRID) and not is_small_grid(field)

    def forward(self, values: Tensor) -> Tensor:
        field = self.field
        if field.kind is Kind.GRID:
            cells = values.long().reshape(-1, *field.shape[:2], len(field.sizes))
            return self.layers(multi_hot(cells, field.sizes).movedim(3, 1))
        return self.layers(self.pixels(values))

    def pixels(self, values: Tensor) -> Tensor:
        """[rows, channels, height, width], from 0 to 1."""
        field = self.field
        low, high = (field.low[0], field.high[0]) if values.is_floating_point() else (0, 255)
        pixels = values.movedim(-1, -3) if self.channels_last else values
        return (pixels.reshape(-1, *self.shape) - low) / (high - low or 1)
