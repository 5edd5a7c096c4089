"""Distinct elements and slices."""

from __future__ import annotations

from typing import Any

from ..backend import Tensor
from ..backend.common.sizes import element_count
from ..core.dispatch import op
from .comparison import ne
from .cumulative import cumsum, diff, neighbours
from .gathering import counting, index_select, nonzero
from .joining import cat, select
from .operands import axis_index, constant_result
from .reductions import any
from .scattering import scatter
from .shapes import flatten, movedim, reshape
from .sorting import argsort


def _rows_along(input: Tensor, dim: int) -> Tensor:
    """The slices along an axis, as the rows of a matrix."""
    moved = movedim(input.detach(), dim, 0)
    return reshape(moved, moved.shape[0], element_count(moved, range(1, moved.ndim)))


def _runs_of_slices(
    input: Tensor, dim: int | None, in_order: bool, return_inverse: bool, return_counts: bool
) -> Any:
    """Keep one slice from each run of equal ones; `in_order` sorts them first."""
    source, axis = (flatten(input), 0) if dim is None else (input, axis_index(dim, input.ndim))
    rows = _rows_along(source, axis)
    count = rows.shape[0]
    order = counting(input, count)
    for column in reversed(range(rows.shape[1] if in_order else 0)):
        order = index_select(order, 0, argsort(index_select(select(rows, 1, column), 0, order)))
    changes = any(ne(*neighbours(index_select(rows, 0, order), 0)), 1)
    fresh = cat([constant_result(changes, [min(count, 1)], True), changes])
    starts = flatten(nonzero(fresh))
    results = [index_select(source.detach(), axis, index_select(order, 0, starts))]
    if return_inverse:
        inverse = scatter(order, 0, order, cumsum(fresh, 0) - 1)
        results.append(reshape(inverse, input.shape) if dim is None else inverse)
    if return_counts:
        results.append(diff(starts, append=constant_result(starts, [1], count)))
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
