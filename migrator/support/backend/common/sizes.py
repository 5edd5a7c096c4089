"""The sizes and the layout of tensors, also while they are traced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..framework import ON_PADDLE, Tensor, native


def sizes_of(input: Tensor) -> list[Any]:
    """The shape as a list. A size that is unknown while tracing is a tensor."""
    sizes = list(input.shape)
    if -1 in sizes:
        return [native.shape(input)[axis] if size == -1 else size for axis, size in enumerate(sizes)]
    return sizes


def element_count(tensor: Tensor, axes: Sequence[int] | None = None) -> int:
    shape = tensor.shape if isinstance(tensor, Tensor) else sizes_of(tensor)
    return math.prod(shape if axes is None else [shape[axis] for axis in axes])


def is_void(tensor: Tensor) -> bool:
    """Say whether a tensor has no elements. Many native kernels crash on such a tensor."""
    return 0 in tuple(tensor.shape)


def as_contiguous(tensor: Tensor) -> Tensor:
    """A view is copied first, since Paddle's `contiguous` moves the view itself to new memory."""
    if ON_PADDLE and isinstance(tensor, Tensor) and not tensor.is_contiguous():
        tensor = tensor.clone()
    return tensor.contiguous()
