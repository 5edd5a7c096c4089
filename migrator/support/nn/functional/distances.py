"""Distances and directions of vectors."""

from __future__ import annotations

from typing import Any

from ...backend import ON_PADDLE, Tensor, cast
from ...backend.common.long_sums import for_long_sum, terms_along
from ...core.dtypes import as_float
from ...core.promotion import promote
from ...core.writes import fill_out
from ...numerics.linalg_norms import linalg_vector_norm
from ...operators.operands import axis_list
from ...operators.reductions import sum
from ...operators.rounding import clamp
from ...operators.shapes import broadcast_tensors


def floored_in_value(input: Tensor, floor: float) -> Tensor:
    """Raise values to a floor, and let the gradient pass as if that had not happened."""
    fixed = input.detach()
    return clamp(fixed, min=floor) + (input - fixed)


def _for_broadcast(input: Tensor, dim: Any) -> Tensor:
    """The gradient of a norm that is broadcast is a sum, which Paddle adds up term by term."""
    return for_long_sum(input, terms_along(input, axis_list(dim, input.ndim)) // 8) if ON_PADDLE else input


def normalize(
    input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Takes several axes; the gradient of a zero vector is finite."""
    wide = _for_broadcast(input, dim)
    result = cast(wide / clamp(linalg_vector_norm(wide, p, dim, True), min=eps), input.dtype)
    return result if out is None else fill_out(out, result)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """`eps` bounds each norm and not their product, so small vectors keep their angle."""
    x1, x2 = promote(x1, x2)
    if x1.ndim != x2.ndim or (x1.ndim and x1.shape[dim] != x2.shape[dim]):
        x1, x2 = broadcast_tensors(x1, x2)
    wide = _for_broadcast(x1, dim), _for_broadcast(x2, dim)
    first, second = (x / floored_in_value(linalg_vector_norm(x, 2, dim, True), eps) for x in wide)
    return cast(sum(first * second, dim), x1.dtype)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """Adds `eps` to the difference, along the last axis, for any `p`."""
    x1, x2 = promote(x1, x2)
    return linalg_vector_norm(as_float(x1 - x2) + eps, p, -1, keepdim)
