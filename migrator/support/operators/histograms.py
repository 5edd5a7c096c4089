"""Counting values into bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, cast, native, place_of
from ..backend.common.sizes import element_count, is_void
from ..core.dispatch import op
from ..core.dtypes import dtype_name
from ..core.from_data import tensor
from .arithmetic import true_divide
from .comparison import logical_and
from .cumulative import diff
from .gathering import along_axis, masked_fill
from .joining import unbind
from .operands import constant_result, kernel_ready, named_result
from .reductions import aminmax, sum
from .rounding import clamp
from .scatter_kernel import scatter_add
from .shapes import flatten, reshape
from .sorting import searchsorted


def _bin_totals(bins: Tensor, weights: Tensor, count: int) -> Tensor:
    return scatter_add(constant_result(weights.detach(), [count]), 0, flatten(bins), flatten(weights))


@op
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """PyTorch's `bincount` takes empty tensors, and adds any weights but float32 as float64."""
    low, high = (0, -1) if is_void(input) else (int(end.item()) for end in aminmax(input))
    if low < 0 or input.ndim != 1:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is None or is_void(input):
        weights = constant_result(input, input.shape, 1, native.int64)
    elif weights.dtype != native.float32:
        weights = cast(weights, native.float64)
    return _bin_totals(cast(input, native.int64), weights, max(high + 1, int(minlength)))


def _outer_edges(values: Tensor, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    if given is None:
        given = (0, 1) if is_void(values) else [end.item() for end in aminmax(values)]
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
    return tensor(edges, device=place_of(like))


@op
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count into equal bins. Equal `min` and `max` stand for the range of the data."""
    values = kernel_ready(input.detach())
    low, high = _outer_edges(values, None if min == max and not is_void(input) else (min, max), 1)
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
    weights = constant_result(columns[0], columns[0].shape, 1) if weight is None else flatten(weight)
    cells, edges = constant_result(weights, weights.shape, 0, native.int64), []
    for axis, (column, cuts) in enumerate(zip(columns, [bins] * rank if isinstance(bins, int) else bins)):
        if not isinstance(cuts, TENSOR_TYPES):
            low, high = _outer_edges(column, range and range[2 * axis : 2 * axis + 2], 0.5)
            cuts = _even_edges(low, high, cuts, input)
        count = element_count(cuts) - 1
        cells = cells * count + clamp(searchsorted(cuts, column, right=True) - 1, 0, count - 1)
        weights = masked_fill(weights, ~logical_and(cuts[0] <= column, column <= cuts[-1]), 0)
        edges.append(cuts.clone())
    shape = [element_count(cuts) - 1 for cuts in edges]
    totals = reshape(_bin_totals(cells, weights, math.prod(shape)), shape)
    if density:
        totals = totals / sum(totals)
        for axis, cuts in enumerate(edges):
            totals = totals / along_axis(diff(cuts), axis, rank)
    return named_result("histogramdd", "hist", "bin_edges")(totals, tuple(edges))


@op
def histogram(
    input: Tensor, bins: Any = 100, *, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> Any:
    """PyTorch's `histogram` gives `.hist` and `.bin_edges`, and takes the edges as a tensor."""
    totals, (edges,) = histogramdd(reshape(input, element_count(input), 1), [bins], range, weight, density)
    return named_result("histogram", "hist", "bin_edges")(totals, edges)
