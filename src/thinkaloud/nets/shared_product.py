"""Many thin products with one large tensor, whose gradient is then formed once for them all."""

from typing import Any

import torch
from torch import Tensor

type Factors = list[tuple[Tensor, Tensor]]


class SharedProduct:
    """Autograd would fill, and add up, a gradient the size of `features` for each product."""

    def __init__(self, features: Tensor) -> None:
        self._features, self._factors = features.detach(), list[tuple[Tensor, Tensor]]()
        self._link = _Link.apply(features, self._factors)

    def __call__(self, values: Tensor, transposed: bool) -> Tensor:
        """`values @ features`, or `values @ features.mT`."""
        values = values.to(self._features.dtype)
        with torch.autocast(values.device.type, enabled=False):  # as the backward pass will be
            return _Product.apply(values, self._link, self._features, transposed, self._factors)


class _Link(torch.autograd.Function):
    """Every product depends on its output, so its backward pass comes after all of theirs."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, factors: Factors) -> Tensor:
        ctx.factors = factors
        return features.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        left, right = (torch.cat(each, 1) for each in zip(*ctx.factors, strict=True))
        ctx.factors.clear()
        return left.mT @ right, None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, _: Tensor, features: Tensor, transposed: bool, factors: Factors
    ) -> Tensor:
        ctx.save_for_backward(values, features)
        ctx.transposed, ctx.factors = transposed, factors
        return values @ (features.mT if transposed else features)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (values, features), upstream = ctx.saved_tensors, upstream.contiguous()
        ctx.factors.append((upstream, values) if ctx.transposed else (values, upstream))
        gradient = upstream @ (features if ctx.transposed else features.mT)
        return gradient, features.new_zeros(()), None, None, None
