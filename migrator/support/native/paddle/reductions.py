"""Reductions for sites whose dtype or size the caller chooses."""

from __future__ import annotations

import math
from typing import Any

import paddle


def wide_sum(input: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """`sum` in a wider dtype, where Paddle would overflow bytes, or add many floats one by one."""
    if not isinstance(input, (paddle.Tensor, paddle.pir.Value)):
        return input.sum() if dim is None else input.sum(dim)
    if input.dtype in (paddle.uint8, paddle.int8, paddle.int16):
        return input.astype("int64").sum(dim, keepdim=keepdim)
    if input.dtype in (paddle.float16, paddle.bfloat16):
        return input.astype("float32").sum(dim, keepdim=keepdim).astype(input.dtype)
    is_on_host = paddle.in_dynamic_mode() and input.place.is_cpu_place()
    if is_on_host and input.dtype == paddle.float32 and math.prod(input.shape) > 2**14:
        return input.astype("float64").sum(dim, keepdim=keepdim).astype("float32")
    return input.sum(dim, keepdim=keepdim)
