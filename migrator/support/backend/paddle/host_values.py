"""Reading values where that costs nothing."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import paddle

from ..common.features import META
from ..common.meta import OnMeta
from ..framework import Tensor, cast
from .places import accelerator_place, on_accelerator, place_index


def is_readable(input: Any) -> bool:
    """Say whether values can be read at no cost: not while tracing, and not from another device."""
    if META and isinstance(input, OnMeta):
        return False
    return isinstance(input, paddle.Tensor) and input.place.is_cpu_place()


def borrows_cpu_kernels(input: Any) -> bool:
    """Say whether a tensor is on a plug-in that runs the CPU's kernels, with their faults."""
    return (
        on_accelerator(input) and input.place.is_custom_place() and _floors_softmax(place_index(input.place))
    )


@functools.cache
def _floors_softmax(index: int) -> bool:
    scores = paddle.to_tensor([0.0, -128.0], place=accelerator_place(index))
    return float(paddle._C_ops.softmax(scores, 0)[1]) > 0


def readable_values(input: Tensor) -> Any:
    """The values as an array. Only a large tensor is worth the cost of sharing its memory."""
    if input.dtype is paddle.bfloat16:
        return cast(input, paddle.float32).numpy()
    return input.numpy() if math.prod(input.shape) < 8192 else np.from_dlpack(input.detach())
