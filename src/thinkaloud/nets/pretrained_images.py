"""Keypoints from the feature maps of a frozen, pretrained image model."""

import json
import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.core.errors import UserError
from thinkaloud.core.images import IMAGE_SIZE
from thinkaloud.core.spaces import Field
from thinkaloud.nets.cameras import CHANNELS, CameraEncoder, KeypointEncoder
from thinkaloud.nets.encoders import ENCODERS, register_encoder
from thinkaloud.nets.feature_cache import FeatureCache
from thinkaloud.nets.pretrained import Pretrained

_COARSEST = 16  # pixels to a cell; a model's last maps say what there is, but hardly where
_CHUNK = 64  # frames at a time


class ImageBackbone:
    """Frames of bytes to [rows, channels, height, width]."""

    def __init__(self, pretrained: Pretrained) -> None:
        self.name, self.model = pretrained.name, pretrained.load()
        if self.model.main_input_name != "pixel_values":
            raise UserError(f"{self.name} isn't a model of images.")
        if timm := getattr(self.model.config, "pretrained_cfg", None):
            scale = timm["mean"], timm["std"]
        else:
            settings = json.loads(pretrained.file("preprocessor_config.json").read_bytes())
            scale = settings.get("image_mean", [0] * 3), settings.get("image_std", [1] * 3)
        self.mean, self.std = 255 * torch.tensor(scale)[..., None, None]

    @torch.no_grad()
    def __call__(self, frames: np.ndarray, device: torch.device) -> Tensor:
        pixels = ((torch.tensor(frames).movedim(3, 1) - self.mean) / self.std).to(device)
        patch = getattr(self.model.config, "patch_size", None)
        options = {"interpolate_pos_encoding": True} if patch else {"output_hidden_states": True}
        try:
            output = self.model.to(device)(pixel_values=pixels, **options)
            if patch:
                grid = [side // patch for side in pixels.shape[2:]]
                return output.last_hidden_state[:, -math.prod(grid) :].mT.unflatten(2, grid)
            fine = [x for x in output.hidden_states if x.shape[3] >= pixels.shape[3] // _COARSEST]
            return fine[-1]
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            size = "x".join(map(str, frames.shape[1:3]))
            raise UserError(f"{self.name} gives no feature map for frames of {size}.") from error


_backbone = cache(ImageBackbone)  # cameras share one


@register_encoder("pretrained camera")
class PretrainedCameraEncoder(KeypointEncoder):
    """In training it encodes each frame once, so there are no crops."""

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.project = nn.Conv2d(config["channels"], CHANNELS, 1)
        self.backbone = _backbone(Pretrained(**config["model"]))
        self._cache: FeatureCache | None = None

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return False  # only the setting `image_encoder` chooses it

    def collate(self, values: np.ndarray) -> Tensor:
        if self.training:
            self._cache = self._cache or FeatureCache()
        if self._cache is None:
            return torch.from_numpy(self._encode(values))
        frames = (frame.tobytes() for frame in values)
        found = self._cache.features(frames, lambda rows: self._encode(values[rows]))
        return torch.from_numpy(np.stack(found))

    def _encode(self, values: np.ndarray) -> np.ndarray:
        """Normalised maps, and then three of the mean colour."""
        parts = []
        for start in range(0, len(values), _CHUNK):
            frames = self.resized(values[start : start + _CHUNK])
            maps = self.backbone(frames, self.heat.weight.device).float().cpu()
            maps = nn.functional.normalize(maps, dim=1) * maps.shape[1] ** 0.5
            colour = torch.tensor(frames.mean((1, 2)) / 128 - 1).float()[..., None, None]
            parts.append(torch.cat([maps, colour.expand(-1, -1, *maps.shape[2:])], 1))
        return np.concatenate(parts, dtype=np.float16)

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.float()
        return self.keypoints(self.project(maps[:, :-3]).relu_(), maps[:, -3:, 0, 0])


def with_pretrained_cameras(specs: dict[str, Any], name: str) -> dict[str, Any]:
    """The encoders' specs, with this model behind every camera."""
    cameras = [field for field, spec in specs.items() if ENCODERS.find(spec) is CameraEncoder]
    if not cameras:
        raise UserError(
            "image_encoder is for colour frames of 64 pixels or more, and this has none."
        )
    pretrained, blank = Pretrained.named(name), np.zeros((1, IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
    channels = _backbone(pretrained)(blank, torch.device("cpu")).shape[1]
    config = {"model": pretrained._asdict(), "channels": channels}
    spec = {"name": "pretrained camera", "module": None, "config": config}
    return specs | dict.fromkeys(cameras, spec)
