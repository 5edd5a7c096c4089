"""Reducing all values that are scattered to the same place."""

from __future__ import annotations

from typing import Any, Callable

from ...linked import (
    Tensor,
    argsort,
    atleast_1d,
    cast,
    cat,
    floor_divide,
    gather,
    index_select,
    isfinite,
    logical_and,
    masked_fill,
    masked_select,
    maximum,
    minimum,
    mul,
    narrow,
    native,
    needs_grad,
    op,
    reshape,
    scatter,
    scatter_add,
    searchsorted,
    true_divide,
    where,
)
from .cumulative import _neighbours
from .gathering import _counting
from .operands import _WHOLE_DTYPES, _constant_result, _element_count, _is_void, _tied_to
from .scattering import _cut_to


def _reduce_groups(combine: Callable[..., Tensor], values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Combine the values of each group 0, 1, ..., none of them empty, in a logarithmic number of steps."""
    order = argsort(groups)
    values, groups = index_select(values, 0, order), index_select(groups, 0, order)
    distance = 1
    while distance < values.shape[0]:
        (earlier, later), (left, right) = _neighbours(values, 0, distance), _neighbours(groups, 0, distance)
        if not (left == right).any().item():
            break
        values = cat([narrow(values, 0, 0, distance), where(left == right, combine(earlier, later), later)])
        distance *= 2
    return index_select(values, 0, searchsorted(groups, _counting(groups, count), right=True) - 1)


def _group_extremes(combine: Any, values: Tensor, groups: Tensor, count: int) -> Tensor:
    best = _reduce_groups(combine, values.detach(), groups, count)
    if not needs_grad(values):
        return best
    # The elements that equal the extreme share its gradient.
    winners = logical_and(values == index_select(best, 0, groups), isfinite(values))
    nothing = _constant_result(best, [count])
    shares = scatter_add(nothing, 0, groups, cast(winners, best.dtype))
    changes = scatter_add(nothing, 0, groups, where(winners, values - values.detach(), 0))
    return best + changes / masked_fill(shares, shares == 0, 1)


@op
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Scatter with "sum", "prod", "mean", "amax" or "amin", with PyTorch's gradients."""
    combiners = {"prod": mul, "amax": maximum, "amin": minimum, "max": maximum, "min": minimum}
    if reduce not in ("sum", "mean", *combiners):
        raise RuntimeError(f"reduce argument must be either sum, prod, mean, amax or amin, got {reduce}")
    if _is_void(index):
        return _tied_to(input.clone(), src)
    kept = _constant_result(input, input.shape, 1, native.int64)
    kept = kept if include_self else scatter(kept, dim, index, 0)
    if reduce in ("sum", "mean"):
        total = scatter_add(input if include_self else masked_fill(input, kept == 0, 0), dim, index, src)
        if reduce == "sum":
            return total
        counts = scatter(kept, dim, index, 1, reduce="add")
        return cast(
            (floor_divide if input.dtype in _WHOLE_DTYPES else true_divide)(total, counts), input.dtype
        )
    count = _element_count(input)
    places = reshape(_counting(input, count), input.shape)
    scattered = reshape(_cut_to(atleast_1d(src), atleast_1d(index).shape), -1)
    values = cat([masked_select(input, kept), scattered])
    groups = cat([masked_select(places, kept), reshape(gather(places, dim, index), -1)])
    reducer = _reduce_groups if reduce == "prod" else _group_extremes
    return reshape(reducer(combiners[reduce], values, groups, count), input.shape)
