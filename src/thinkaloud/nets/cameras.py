"""A camera's frames as keypoints: where each of several learned things is (Levine et al., 2016)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.scaling import resized_frames
from thinkaloud.core.images import IMAGE_SIZE, is_colour_frame, shrunk_shape
from thinkaloud.core.spaces import Field, Kind
from thinkaloud.nets.encoders import Encoder, register_encoder

CHANNELS, _PATCH_CHANNELS = 48, 32
_KEYPOINTS, _PRESENCES = 24, 13
_SMALLEST_SIDE = 64  # a smaller picture is a symbol or a map
_SPAN = 12  # of a frame, so that keypoints, which move over a part of it, have about unit scale
_STRIDE = 8  # pixels to a cell of the feature map, and how far a crop can move


class KeypointEncoder(Encoder):
    """Its features are positions, how strongly some things show, and the mean colour."""

    size = 2 * _KEYPOINTS + _PRESENCES + 3

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.shape = shrunk_shape(field.shape, IMAGE_SIZE)
        self.blocks = nn.ModuleList(nn.Conv2d(CHANNELS, CHANNELS, 3, 1, 1) for _ in range(2))
        self.heat = nn.Linear(CHANNELS, _KEYPOINTS + _PRESENCES)

    def resized(self, frames: np.ndarray) -> np.ndarray:
        return resized_frames(self.field, frames, self.shape)

    def keypoints(self, maps: Tensor, colour: Tensor, moved: Tensor | float = 0.0) -> Tensor:
        """From [rows, CHANNELS, height, width], of crops that were `moved` by so many cells."""
        for block in self.blocks:
            maps = maps + block(maps).relu_()
        rows, columns = maps.shape[2:]
        heat = self.heat(maps.flatten(2).mT).float()
        places, presences = heat.split([_KEYPOINTS, _PRESENCES], 2)
        with torch.autocast(maps.device.type, enabled=False):
            axes = (torch.arange(n, device=maps.device) - (n - 1) / 2 for n in (rows, columns))
            points = places.softmax(1).mT @ torch.cartesian_prod(*axes) + moved
        points = points.flatten(1) * (_SPAN / max(rows, columns))
        return torch.cat([points, presences.amax(1) / 4, colour], 1)


@register_encoder("camera")
class CameraEncoder(KeypointEncoder):
    """It learns from random crops, and acts on the central one."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.crop = [(side // _STRIDE - 1) * _STRIDE for side in self.shape[:2]]
        self.patches = nn.Linear(4 * 4 * 3, _PATCH_CHANNELS)
        self.halve = nn.Conv2d(_PATCH_CHANNELS, CHANNELS, 3, 2, 1)

    @classmethod
    def accepts(cls, field: Field) -> bool:
        is_colour = field.kind is Kind.IMAGE and is_colour_frame(field.shape)
        return is_colour and min(shrunk_shape(field.shape, None)[:2]) >= _SMALLEST_SIDE

    def collate(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(self.resized(values), requirements=("C", "W")))

    def forward(self, frames: Tensor) -> Tensor:
        crops, moved = self._crops(frames)
        (rows, columns), device = self.crop, frames.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        patches = crops.reshape(-1, rows // 4, 4, columns // 4, 12).transpose(2, 3).flatten(3)
        colour = frames[:, ::_STRIDE, ::_STRIDE].float().mean((1, 2)).round()
        patches = patches.to(dtype or torch.float32)
        patches = patches.sub_(colour.repeat(1, 16)[:, None, None].to(patches)).mul_(1 / 48)
        maps = self.halve(self.patches(patches).relu_().movedim(3, 1)).relu_()
        return self.keypoints(maps, colour / 128 - 1, moved)

    def _crops(self, frames: Tensor) -> tuple[Tensor, Tensor | float]:
        rows, columns = self.crop
        top, left = ((side - kept) // 2 for side, kept in zip(self.shape, self.crop, strict=False))
        if not self.training:
            return frames[:, top : top + rows, left : left + columns], 0.0
        moves = torch.randint(-_STRIDE // 2, _STRIDE // 2 + 1, (len(frames), 2))
        corners = (moves + torch.tensor([top, left])).tolist()
        crops = [
            x[i : i + rows, j : j + columns] for x, (i, j) in zip(frames, corners, strict=True)
        ]
        return torch.stack(crops), moves[:, None].to(frames.device) / _STRIDE
