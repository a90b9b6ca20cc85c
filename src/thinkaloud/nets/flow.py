"""The head of slowly changing actions: flow matching (Lipman et al., 2023) over a chunk of them.

The first few actions of a chunk are taken in a row, as in Diffusion Policy (Chi et al., 2023).
A few hundred episodes are soon learned by heart, so what it reads is noisy in training.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from thinkaloud.acting.choosing import Chunking, follow_chunks
from thinkaloud.acting.sampling import Sampler
from thinkaloud.core.policy import Choice
from thinkaloud.core.spaces import Field
from thinkaloud.nets.chunking import chunks_of
from thinkaloud.nets.heads import NumericHead, register_head
from thinkaloud.nets.layers import FeedForward, FullPrecisionLinear

_BLOCKS = 3
_FREQUENCIES = (0.5, 1.0, 2.0, 4.0)  # of the time, in half turns
_EULER_STEPS = 4
_POINTS, _MOST_DRAWS = 768, 3  # a small batch, as of a camera's frames, draws noise several times
_RESTART = 0.3  # the time from which a sample flows again, without noise
_JOINT_NOISE, _OWN_NOISE, _CHANGE_NOISE = 0.1, 0.015, 0.015
_FEW_STEPS = 10_000  # with more data than this, the noise shrinks
_CHANGE_GAIN, _MOST_CHANGE = 2.5, 3.0  # to about unit scale, over the steps that are executed
_CODE, _CODE_GAIN, _COST_OF_A_NAT = 16, 0.5, 0.08
_OPEN_EPOCHS, _OPEN_FRAMES = 10, 250_000  # the bottleneck stays open for both


class Flow(NamedTuple):
    """It carries noise to (chunk - offset) / the head's `spread`."""

    condition: Tensor  # [rows, width]
    offset: Tensor  # [rows, elements of a chunk]
    information: Tensor  # [rows], in nats, that it took from the recurrent features
    motion: Tensor  # [rows], the largest change in what it observes


@register_head("flow")
class FlowHead(NumericHead):
    spread: Tensor
    fit: Tensor
    radians: Tensor
    frequencies: Tensor
    probes: Tensor
    frames: Tensor

    def __init__(self, field: Field, config: Any, width: int) -> None:
        super().__init__(field, config, width)
        self.chunking = chunking = Chunking(**config["chunking"])
        self.horizon, self.executed = chunking.horizon, chunking.executed
        self.reads, self.sizes = chunking.reads, [width, chunking.size, chunking.size]
        self.angles = [at for at, _ in chunking.periods]
        self.others = [at for at in range(chunking.size) if at not in self.angles]
        size, inner = self.horizon * math.prod(field.shape), 2 * width
        for name, values in {
            "spread": chunking.spread,
            "fit": chunking.fit,
            "radians": [math.tau / period for _, period in chunking.periods],
            "frequencies": math.pi * np.array(_FREQUENCIES),
            "probes": np.random.default_rng(0).normal(size=(_EULER_STEPS, size)),
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.register_buffer("frames", torch.tensor(0))  # that it has trained on
        self._open_frames = max(_OPEN_FRAMES, _OPEN_EPOCHS * config["steps"])
        self._noise = min(1, _FEW_STEPS / config["steps"]) ** 0.5
        self.bottleneck = nn.Linear(width, _CODE)
        self.input = nn.Linear(_CODE + 2 * (chunking.size + len(self.angles)), inner)
        self.text = nn.Linear(width, inner, bias=False)
        self.point = nn.Linear(size + 1 + 2 * len(_FREQUENCIES), inner)
        self.blocks = nn.ModuleList(FeedForward(inner) for _ in range(_BLOCKS))
        self.output = nn.Sequential(nn.LayerNorm(inner), FullPrecisionLinear(inner, size))

    @classmethod
    def accepts(cls, field: Field) -> bool:
        return False  # whether actions change slowly depends on the data: see `measure_chunking`

    def targets(self, actions: np.ndarray) -> np.ndarray:
        return chunks_of(actions, self.horizon)

    def forward(self, features: Tensor, texts: Any = ()) -> Flow:
        """The recurrent features pass through an information bottleneck (Alemi et al., 2017).

        What must be remembered is worth its cost, and which episode this is isn't.
        """
        features, observed, change = features.split(self.sizes, 1)
        code = self.bottleneck(features).float()
        information = self._narrowed * code.square().sum(1) / 2
        with torch.autocast(features.device.type, enabled=False):
            numbers = observed[:, : len(self.fit) - 1].detach()
            offset = (numbers @ self.fit[:-1] + self.fit[-1]).repeat(1, self.horizon)
            observed, before = self._unwrapped(observed), self._unwrapped(observed - change)
            change = observed - before
            if self.training:
                self.frames += len(code)
                code = code + self._narrowed * torch.randn_like(code)
                observed = observed + self._noise * _noise_like(observed.detach())
                change = change + self._noise * _CHANGE_NOISE * torch.randn_like(change)
        change = (_CHANGE_GAIN * self.executed * change).clamp(-_MOST_CHANGE, _MOST_CHANGE)
        motion = nn.functional.pad(change, (0, 1)).abs().amax(1)
        condition = self.input(torch.cat([_CODE_GAIN * code, observed, change], 1))
        if isinstance(texts, list) and texts:
            condition = condition + _CODE_GAIN * self.text(sum(each.vectors() for each in texts))
        return Flow(condition, offset, information, motion)

    @property
    def _narrowed(self) -> Tensor:
        """It narrows late, since behind a narrow one nothing starts to be remembered."""
        return ((self.frames / self._open_frames - 1) / 2).clamp(0, 1)

    def _unwrapped(self, observed: Tensor) -> Tensor:
        if not self.angles:
            return observed
        angles = observed[:, self.angles] * self.radians
        return torch.cat(
            [observed[:, self.others], 2**0.5 * angles.sin(), 2**0.5 * angles.cos()], 1
        )

    def velocity(self, condition: Tensor, points: Tensor, times: Tensor) -> Tensor:
        angles = times * self.frequencies
        hidden = condition + self.point(torch.cat([points, times, angles.sin(), angles.cos()], -1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.output(hidden)

    def loss(self, outputs: Flow, targets: Tensor) -> Tensor:
        """The velocity's mean squared error. Out of training, it is taken at fixed points."""
        chunks = ((targets - outputs.offset) / self.spread)[:, None]
        if self.training:
            draws = min(_MOST_DRAWS, -(-_POINTS // len(chunks)))
            noise = torch.randn_like(chunks.expand(-1, draws, -1))
            times = torch.rand_like(noise[..., :1])
        else:
            noise = self.probes.expand(len(chunks), -1, -1)
            times = torch.arange(_EULER_STEPS).to(noise)[:, None].expand(len(chunks), -1, 1)
            times = times / _EULER_STEPS
        velocity = self.velocity(outputs.condition[:, None], noise.lerp(chunks, times), times)
        error = (velocity - (chunks - noise)).square().mean((1, 2))
        return error + self.training * _COST_OF_A_NAT * outputs.information

    def sample(self, outputs: Flow, noise: Tensor) -> Tensor:
        """The noise picks a way. A second pass takes it to that way's middle, without noise."""
        points = noise
        for start in (0.0, _RESTART):
            points, step = points * (start or 1), (1 - start) / _EULER_STEPS
            for count in range(_EULER_STEPS):
                times = torch.full_like(points[:, :1], start + count * step)
                points = points + step * self.velocity(outputs.condition, points, times)
        return outputs.offset + self.spread * points

    def choose(self, outputs: Flow, samplers: Sequence[Sampler], cutoff: float) -> list[Choice]:
        def sample(rows: list[int], noise: np.ndarray) -> np.ndarray:
            own = Flow(*(each[rows] for each in outputs))
            return self.sample(own, torch.from_numpy(noise).to(self.spread)).cpu().numpy()

        motion = outputs.motion.cpu().numpy()
        return self.decode(follow_chunks(self.chunking, sample, motion, samplers, cutoff))


def _noise_like(observed: Tensor) -> Tensor:
    """Mostly in the directions in which the numbers move together, such as a whole scene's shift.

    That keeps how they stand to each other, which is what independent noise would blur.
    """
    centred = observed - observed.mean(0)
    joint = torch.randn_like(centred) @ (centred.T @ centred)
    joint = joint * (centred.norm() / joint.norm().clamp(min=1e-12))
    return _JOINT_NOISE * joint + _OWN_NOISE * torch.randn_like(joint)
