"""Distances and directions of vectors."""

from __future__ import annotations

from typing import Any

from ...backend import Tensor
from ...core.dtypes import as_float
from ...core.promotion import promote
from ...core.writes import fill_out
from ...numerics.linalg_norms import linalg_vector_norm
from ...operators.rounding import clamp
from ...operators.shapes import broadcast_tensors


def floored_in_value(input: Tensor, floor: float) -> Tensor:
    """Raise values to a floor, and let the gradient pass as if that had not happened."""
    fixed = input.detach()
    return clamp(fixed, min=floor) + (input - fixed)


def normalize(
    input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Takes several axes; the gradient of a zero vector is finite."""
    result = input / clamp(linalg_vector_norm(input, p, dim, True), min=eps)
    return result if out is None else fill_out(out, result)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """`eps` bounds each norm and not their product, so small vectors keep their angle."""
    x1, x2 = promote(x1, x2)
    if x1.ndim != x2.ndim or (x1.ndim and x1.shape[dim] != x2.shape[dim]):
        x1, x2 = broadcast_tensors(x1, x2)
    first, second = (x / floored_in_value(linalg_vector_norm(x, 2, dim, True), eps) for x in (x1, x2))
    return (first * second).sum(dim) if x1.ndim else first * second


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """Adds `eps` to the difference, along the last axis, for any `p`."""
    x1, x2 = promote(x1, x2)
    return linalg_vector_norm(as_float(x1 - x2) + eps, p, -1, keepdim)
