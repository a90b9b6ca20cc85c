"""Small grey pictures of one centred shape, such as a digit or an icon."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import ImageEncoder, register_encoder

_SIDES = range(16, 49)
_CENTRED = 0.03  # of a side: the spread of the ink's centre, below which its place says nothing
_FEWEST_IMAGES = 50  # distinct ones; fewer are a fixed set, with no need to generalise
_DISTORTION = 0.15, 0.15, 0.1  # the most that each row of an affine map changes by


@register_encoder("glyphs")
class GlyphEncoder(ImageEncoder):
    """It learns from randomly turned, stretched and shifted copies, with batch normalisation.

    That would blur a map, so it is a plain `ImageEncoder` unless the data's pictures are glyphs.
    """

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        if config:
            self.layers = nn.Sequential()
            for inputs, outputs, side in ((1, 16, 5), (16, 32, 3), (32, 64, 3)):
                convolution = nn.Conv2d(inputs, outputs, side, 2, side // 2, bias=False)
                self.layers.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
            rows, columns = (-(-side // 8) for side in field.shape)
            self.layers.extend([nn.Flatten(), nn.Linear(64 * rows * columns, width)])

    @classmethod
    def accepts(cls, field: Field) -> bool:
        is_grey = field.kind is Kind.IMAGE and len(field.shape) == 2
        return is_grey and all(side in _SIDES for side in field.shape)

    @staticmethod
    def measure(values: np.ndarray) -> bool:
        """Whether they are many, each on a plain ground, with its ink in the middle."""
        ink = abs(values.astype(np.float32) - values[:, :1, :1])
        if ink[:, [0, -1]].mean() + ink[:, :, [0, -1]].mean() >= 0.1 * ink.mean():
            return False
        profiles = (ink.sum(axis) / ink.sum((1, 2)).clip(1e-9)[:, None] for axis in (1, 2))
        spreads = [np.std(each @ np.linspace(-0.5, 0.5, each.shape[1])) for each in profiles]
        return bool(max(spreads) < _CENTRED and len({*map(bytes, values)}) >= _FEWEST_IMAGES)

    def forward(self, values: Tensor) -> Tensor:
        if not self.config:
            return super().forward(values)
        pixels = self.pixels(values)
        copies = [_distorted(pixels)] if self.training else _shifted(pixels)
        batch = torch.cat(copies).to(memory_format=torch.channels_last)  # a third faster
        return self.layers(batch).unflatten(0, (len(copies), -1)).mean(0)


def _distorted(pixels: Tensor) -> Tensor:
    maps = torch.eye(2, 3) + (2 * torch.rand(len(pixels), 2, 3) - 1) * torch.tensor(_DISTORTION)
    with torch.autocast(pixels.device.type, enabled=False):
        grid = nn.functional.affine_grid(maps.to(pixels.device), [*pixels.shape], False)
        return nn.functional.grid_sample(pixels, grid, "bilinear", "border", False)


def _shifted(pixels: Tensor) -> list[Tensor]:
    """As they are, and a pixel each way. Strided convolutions read each a little differently."""
    return [pixels, *(pixels.roll(step, axis) for axis in (2, 3) for step in (-1, 1))]
