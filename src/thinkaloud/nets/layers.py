"""Small pieces that several networks use."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


def multi_hot(symbols: Tensor, sizes: Sequence[int]) -> Tensor:
    """[..., len(sizes)] symbols as [..., sum(sizes)] ones and zeros."""
    device = symbols.device
    mixed = torch.is_autocast_enabled(device.type)
    dtype = torch.get_autocast_dtype(device.type) if mixed else torch.float32
    columns = symbols + torch.tensor([0, *accumulate(sizes[:-1])], device=device)
    # As bytes, since scattering into bfloat16 copies the whole tensor twice.
    hot = symbols.new_zeros(*symbols.shape[:-1], sum(sizes), dtype=torch.uint8)
    return hot.scatter_(-1, columns, 1).to(dtype)


def step_lstm(lstm: nn.LSTM, inputs: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """One step, without the set-up that the sequence kernel needs."""
    weights: Any = lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0
    return torch.lstm_cell(inputs, tuple(state), *weights)


class FullPrecisionLinear(nn.Linear):
    """For outputs, since bfloat16 has under three digits."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())


class FeedForward(nn.Sequential):
    def __init__(self, width: int) -> None:
        layers = nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU()
        super().__init__(*layers, nn.Linear(2 * width, width))

    def forward(self, state: Tensor) -> Tensor:
        """Without calling the modules, which on one frame costs more than their arithmetic."""
        norm, widen, _, narrow = cast("Iterable[Any]", self)
        state = torch.layer_norm(state, norm.normalized_shape, norm.weight, norm.bias)
        return linear(linear(state, widen.weight, widen.bias).relu_(), narrow.weight, narrow.bias)
