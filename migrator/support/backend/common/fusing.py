"""What the targets' fused kernels are checked and fed with."""

from __future__ import annotations

from typing import Any

from ..framework import ON_PADDLE, Tensor, cast, native
from .features import SECOND_DERIVATIVES

if ON_PADDLE:
    from ..paddle.host_values import is_readable, readable_values
else:
    from ..oneflow.host_values import is_readable, readable_values


def fusable(input: Tensor) -> bool:
    """Fused kernels round their constants to float32, and most of them have no second derivative."""
    return not SECOND_DERIVATIVES and input.dtype != native.float64


def host_range(input: Tensor) -> tuple[Any, Any] | None:
    """The least and the greatest value of a tensor that has some, where they can be read at no cost."""
    if not is_readable(input):
        return None
    values = readable_values(input)
    return values.min(), values.max()


def per_channel(values: Tensor, input: Tensor) -> Tensor:
    """Shape one value a channel so that it broadcasts over a batch."""
    return values.reshape([-1] + [1] * (input.ndim - 2))


def scale_and_shift(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is not None:
        input = input * cast(weight, input.dtype)
    return input if bias is None else input + cast(bias, input.dtype)


def class_shares(scores: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> Tensor:
    """How much each sample counts."""
    ignored = target == ignore_index
    if weight is None:
        return cast(native.logical_not(ignored), scores.dtype)
    shares = native.index_select(weight, 0, native.where(ignored, native.zeros_like(target), target))
    return native.where(ignored, native.zeros_like(shares), shares)
