"""Ordering, and what is read from an order."""

from __future__ import annotations

from typing import Any

from ...linked import (
    Tensor,
    _has_at_most_one,
    _kernel_argsort,
    _kernel_topk,
    any,
    argmax,
    atleast_1d,
    cast,
    cat,
    cummax,
    cumsum,
    diff,
    flatten,
    gather,
    index_select,
    isnan,
    logical_not,
    masked_select,
    movedim,
    narrow,
    native,
    ne,
    nonzero,
    op,
    promote,
    reshape,
    scatter,
    select,
    where,
)
from .cumulative import _neighbours
from .gathering import _along_axis, _counting
from .operands import (
    _axis,
    _constant_result,
    _element_count,
    _is_void,
    _kernel_ready,
    _shape_with,
    _values_and_indices,
)
from .reductions import _picked


@op
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """PyTorch's `argsort` gives int64, keeps the order of ties, and puts NaN last."""
    axis = _axis(dim, input.ndim)
    if _has_at_most_one(input):
        return _constant_result(input, input.shape, dtype=native.int64)
    return _kernel_argsort(_kernel_ready(input.detach()), axis, bool(descending))


@op
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False) -> Any:
    """PyTorch's `sort` gives the values and their int64 indices."""
    order = argsort(input, dim, descending)
    return _values_and_indices("sort", gather(input, dim, order), order)


@op
def msort(input: Tensor) -> Tensor:
    """Sort along the first axis."""
    return sort(input, 0).values


@op
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """PyTorch's `topk` works on the last axis by default, and gives `.values` and int64 `.indices`."""
    axis, count = _axis(-1 if dim is None else dim, input.ndim), int(k)
    if not 0 <= count <= atleast_1d(input).shape[axis]:
        raise RuntimeError("selected index k out of range")
    if not input.ndim:
        index = argsort(input)
    elif not count or _is_void(input):
        index = _constant_result(input, _shape_with(input, axis, count), dtype=native.int64)
    else:
        index = _kernel_topk(_kernel_ready(input.detach()), count, axis, bool(largest))
    return _values_and_indices("topk", gather(input, axis, index), index)


@op
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """The `k`-th smallest element, with its index."""
    if not 1 <= k <= atleast_1d(input).shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    order = argsort(input, dim)
    return _picked("kthvalue", input, dim, narrow(order, dim, k - 1, 1) if input.ndim else order, keepdim)


@op
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The smallest of the most frequent values, with the last place where it stands."""
    values, order = sort(input.detach(), dim)
    if input.ndim:
        axis = _axis(dim, input.ndim)
        places = _along_axis(_counting(input, input.shape[axis]), axis, input.ndim)
        first = _constant_result(values, _shape_with(input, axis, 1), True, native.bool)
        starts = cummax(where(cat([first, ne(*_neighbours(values, axis))], axis), places, 0), axis).values
        order = gather(order, axis, argmax(places - starts, axis, True))
    return _picked("mode", input, dim, order, keepdim)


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
        _kernel_ready(one.detach()) for one in promote(sorted_sequence, self if input is None else input)
    )
    dtype = native.int32 if out_int32 else native.int64
    if _is_void(edges) or _is_void(values):
        return _constant_result(values, values.shape, dtype=dtype)
    found = native.searchsorted(edges, atleast_1d(values), right=bool(right or side == "right"))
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


def _rows_along(input: Tensor, dim: int) -> Tensor:
    """The slices along an axis, as the rows of a matrix."""
    moved = movedim(input.detach(), dim, 0)
    return reshape(moved, moved.shape[0], _element_count(moved, range(1, moved.ndim)))


def _runs_of_slices(
    input: Tensor, dim: int | None, in_order: bool, return_inverse: bool, return_counts: bool
) -> Any:
    """Keep one slice from each run of equal ones; `in_order` sorts them first."""
    source, axis = (flatten(input), 0) if dim is None else (input, _axis(dim, input.ndim))
    rows = _rows_along(source, axis)
    count = rows.shape[0]
    order = _counting(input, count)
    for column in reversed(range(rows.shape[1] if in_order else 0)):
        order = index_select(order, 0, argsort(index_select(select(rows, 1, column), 0, order)))
    changes = any(ne(*_neighbours(index_select(rows, 0, order), 0)), 1)
    fresh = cat([_constant_result(changes, [min(count, 1)], True), changes])
    starts = flatten(nonzero(fresh))
    results = [index_select(source.detach(), axis, index_select(order, 0, starts))]
    if return_inverse:
        inverse = scatter(order, 0, order, cumsum(fresh, 0) - 1)
        results.append(reshape(inverse, input.shape) if dim is None else inverse)
    if return_counts:
        results.append(diff(starts, append=_constant_result(starts, [1], count)))
    return tuple(results) if len(results) > 1 else results[0]


@op
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """PyTorch's `unique` has its own order of flags, and an int64 inverse in the shape of the input."""
    return _runs_of_slices(input, dim, True, return_inverse, return_counts)


@op
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Keep the first of each run of equal elements."""
    return _runs_of_slices(input, dim, False, return_inverse, return_counts)
