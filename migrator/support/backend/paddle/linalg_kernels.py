"""Paddle's own matrix kernels."""

from __future__ import annotations

from typing import Any

import paddle

from ..common.sizes import as_contiguous
from ..framework import TENSOR_TYPES


def device_kernel(name: str, *arguments: Any) -> Any:
    """Run Paddle's kernel. None sends empty and rejected matrices to the host, which judges them."""
    tensors = [as_contiguous(value) for value in arguments if isinstance(value, TENSOR_TYPES)]
    if any(0 in tuple(value.shape) for value in tensors):
        return None
    try:
        result = getattr(paddle.linalg, name)(*tensors, *arguments[len(tensors) :])
    except (ValueError, RuntimeError):
        return None
    return result if isinstance(result, TENSOR_TYPES) else tuple(result)
