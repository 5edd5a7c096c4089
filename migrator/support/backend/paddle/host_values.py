"""Reading values where that costs nothing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import paddle

from ..common.features import META
from ..common.meta import OnMeta
from ..framework import Tensor, cast


def is_readable(input: Any) -> bool:
    """Say whether values can be read at no cost: not while tracing, and not from another device."""
    if META and isinstance(input, OnMeta):
        return False
    return isinstance(input, paddle.Tensor) and input.place.is_cpu_place()


def readable_values(input: Tensor) -> Any:
    """The values as an array. Only a large tensor is worth the cost of sharing its memory."""
    if input.dtype is paddle.bfloat16:
        return cast(input, paddle.float32).numpy()
    return input.numpy() if math.prod(input.shape) < 8192 else np.from_dlpack(input.detach())
