"""Ordering, and what is read from an order."""

from __future__ import annotations

import math
from typing import Any

from ..backend import ON_PADDLE, Tensor, cast, kernel_argsort, kernel_topk, native
from ..backend.common.sizes import is_void
from ..core.dispatch import op
from ..core.dtypes import dtype_kind
from ..core.promotion import promote
from .comparison import isnan, logical_not, ne
from .cumulative import cummax, neighbours
from .gathering import along_axis, counting, gather, masked_select, where
from .joining import cat, narrow
from .operands import (
    axis_index,
    constant_result,
    has_at_most_one,
    kernel_ready,
    shape_with,
    values_and_indices,
)
from .reductions import argmax, picked
from .shapes import atleast_1d, flatten, reshape


@op
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """PyTorch's `argsort` gives int64, keeps the order of ties, and puts NaN last."""
    axis = axis_index(dim, input.ndim)
    if has_at_most_one(input):
        return constant_result(input, input.shape, dtype=native.int64)
    return kernel_argsort(kernel_ready(input.detach()), axis, bool(descending))


@op
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False) -> Any:
    """PyTorch's `sort` gives the values and their int64 indices."""
    order = argsort(input, dim, descending)
    return values_and_indices("sort", gather(input, dim, order), order)


@op
def msort(input: Tensor) -> Tensor:
    """Sort along the first axis."""
    return sort(input, 0).values


@op
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """PyTorch's `topk` works on the last axis by default, and gives `.values` and int64 `.indices`."""
    axis, count = axis_index(-1 if dim is None else dim, input.ndim), int(k)
    if not 0 <= count <= atleast_1d(input).shape[axis]:
        raise RuntimeError("selected index k out of range")
    if not input.ndim:
        index = argsort(input)
    elif not count or is_void(input):
        index = constant_result(input, shape_with(input, axis, count), dtype=native.int64)
    else:
        index = kernel_topk(kernel_ready(input.detach()), count, axis, bool(largest))
    return values_and_indices("topk", gather(input, axis, index), index)


@op
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """The `k`-th smallest element, with its index."""
    if not 1 <= k <= atleast_1d(input).shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    order = argsort(input, dim)
    return picked("kthvalue", input, dim, narrow(order, dim, k - 1, 1) if input.ndim else order, keepdim)


@op
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The smallest of the most frequent values, with the last place where it stands."""
    values, order = sort(input.detach(), dim)
    if input.ndim:
        axis = axis_index(dim, input.ndim)
        places = along_axis(counting(input, input.shape[axis]), axis, input.ndim)
        first = constant_result(values, shape_with(input, axis, 1), True, native.bool)
        starts = cummax(where(cat([first, ne(*neighbours(values, axis))], axis), places, 0), axis).values
        order = gather(order, axis, argmax(places - starts, axis, True))
    return picked("mode", input, dim, order, keepdim)


@op
def searchsorted(
    sorted_sequence: Tensor,
    input: Any = None,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    self: Any = None,
) -> Tensor:
    """PyTorch's `searchsorted` promotes dtypes, and takes numbers, `side` and `sorter`."""
    if sorter is not None:
        sorted_sequence = gather(sorted_sequence, -1, sorter)
    edges, values = (
        kernel_ready(one.detach()) for one in promote(sorted_sequence, self if input is None else input)
    )
    dtype = native.int32 if out_int32 else native.int64
    if is_void(edges) or is_void(values):
        return constant_result(values, values.shape, dtype=dtype)
    right, sought = bool(right or side == "right"), atleast_1d(values)
    found = native.searchsorted(edges, sought, right=right)
    if ON_PADDLE and dtype_kind(values.dtype) == 2:  # It puts both infinities at the end.
        for infinity in (-math.inf, math.inf):
            before = edges <= infinity if right else edges < infinity
            found = where(sought == infinity, cast(before, native.int64).sum(-1, keepdim=True), found)
    return cast(where(isnan(values), edges.shape[-1], reshape(found, values.shape)), dtype)


@op
def bucketize(input: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """The bucket of each element."""
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op
def isin(elements: Any, test_elements: Any, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Say which elements occur among `test_elements`."""
    values, known = promote(elements, test_elements)
    known = msort(flatten(known))
    known = masked_select(known, logical_not(isnan(known)))
    found = searchsorted(known, values) < searchsorted(known, values, right=True)
    return logical_not(found) if invert else found
