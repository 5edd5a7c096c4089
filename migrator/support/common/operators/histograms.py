"""Counting values into bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...linked import (
    TENSOR_TYPES,
    Tensor,
    aminmax,
    cast,
    clamp,
    diff,
    dtype_name,
    flatten,
    logical_and,
    masked_fill,
    named_result,
    native,
    op,
    reshape,
    scatter_add,
    searchsorted,
    sum,
    tensor,
    true_divide,
    unbind,
)
from .gathering import _along_axis
from .operands import _constant_result, _element_count, _is_void, _kernel_ready


def _bin_totals(bins: Tensor, weights: Tensor, count: int) -> Tensor:
    return scatter_add(_constant_result(weights.detach(), [count]), 0, flatten(bins), flatten(weights))


@op
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """PyTorch's `bincount` takes empty tensors, and adds any weights but float32 as float64."""
    low, high = (0, -1) if _is_void(input) else (int(end.item()) for end in aminmax(input))
    if low < 0 or input.ndim != 1:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is None or _is_void(input):
        weights = _constant_result(input, input.shape, 1, native.int64)
    elif weights.dtype != native.float32:
        weights = cast(weights, native.float64)
    return _bin_totals(cast(input, native.int64), weights, max(high + 1, int(minlength)))


def _outer_edges(values: Tensor, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    if given is None:
        given = (0, 1) if _is_void(values) else [end.item() for end in aminmax(values)]
    low, high = map(float, given)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"the range [{low}, {high}] of the histogram is not finite, or is reversed")
    return (low - margin, high + margin) if low == high else (low, high)


def _even_edges(low: float, high: float, count: int, like: Tensor) -> Tensor:
    """Step inwards from both ends in the data's precision, since rounding decides a value on an edge."""
    first, last = np.array([low, high], dtype_name(like.dtype))
    steps = np.arange(count + 1, dtype=first.dtype)
    width = (last - first) / steps[-1]
    edges = np.where(steps < (count + 1) // 2, first + width * steps, last - width * steps[::-1])
    return tensor(edges, device=like.device)


@op
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count into equal bins. Equal `min` and `max` stand for the range of the data."""
    values = _kernel_ready(input.detach())
    low, high = _outer_edges(values, None if min == max and not _is_void(input) else (min, max), 1)
    inside = logical_and(low <= values, values <= high)
    places = true_divide(masked_fill(values - low, ~inside, 0) * bins, high - low)
    totals = _bin_totals(clamp(cast(places, native.int64), 0, bins - 1), cast(inside, native.int64), bins)
    return cast(totals, input.dtype)


@op
def histogramdd(
    input: Tensor, bins: Any, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> Any:
    """Count points, whose coordinates lie along the last axis, into a grid."""
    rank = input.shape[-1]
    columns = unbind(reshape(input.detach(), math.prod(list(input.shape)[:-1]), rank), 1)
    weights = _constant_result(columns[0], columns[0].shape, 1) if weight is None else flatten(weight)
    cells, edges = _constant_result(weights, weights.shape, 0, native.int64), []
    for axis, (column, cuts) in enumerate(zip(columns, [bins] * rank if isinstance(bins, int) else bins)):
        if not isinstance(cuts, TENSOR_TYPES):
            low, high = _outer_edges(column, range and range[2 * axis : 2 * axis + 2], 0.5)
            cuts = _even_edges(low, high, cuts, input)
        count = _element_count(cuts) - 1
        cells = cells * count + clamp(searchsorted(cuts, column, right=True) - 1, 0, count - 1)
        weights = masked_fill(weights, ~logical_and(cuts[0] <= column, column <= cuts[-1]), 0)
        edges.append(cuts.clone())
    shape = [_element_count(cuts) - 1 for cuts in edges]
    totals = reshape(_bin_totals(cells, weights, math.prod(shape)), shape)
    if density:
        totals = totals / sum(totals)
        for axis, cuts in enumerate(edges):
            totals = totals / _along_axis(diff(cuts), axis, rank)
    return named_result("histogramdd", "hist", "bin_edges")(totals, tuple(edges))


@op
def histogram(
    input: Tensor, bins: Any = 100, *, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> Any:
    """PyTorch's `histogram` gives `.hist` and `.bin_edges`, and takes the edges as a tensor."""
    totals, (edges,) = histogramdd(reshape(input, _element_count(input), 1), [bins], range, weight, density)
    return named_result("histogram", "hist", "bin_edges")(totals, edges)
