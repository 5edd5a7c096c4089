"""Reducing all values that are scattered to the same place."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Tensor, cast, native
from ..backend.common.dtype_groups import WHOLE_DTYPES
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import element_count, is_void
from ..core.creation import ones_like, zeros_like
from ..core.dispatch import op
from .arithmetic import floor_divide, maximum, minimum, mul, true_divide
from .comparison import isfinite, logical_and
from .cumulative import neighbours
from .gathering import counting, gather, index_select, masked_fill, masked_select, where
from .joining import cat, narrow
from .operands import constant_result, tied_to
from .scatter_kernel import cut_to, scatter_add, scatter_along
from .shapes import atleast_1d, reshape
from .sorting import argsort, searchsorted


def _reduce_groups(combine: Callable[..., Tensor], values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Combine the values of each group 0, 1, ..., none of them empty, in a logarithmic number of steps."""
    order = argsort(groups)
    values, groups = index_select(values, 0, order), index_select(groups, 0, order)
    distance = 1
    while distance < values.shape[0]:
        (earlier, later), (left, right) = neighbours(values, 0, distance), neighbours(groups, 0, distance)
        if not (left == right).any().item():
            break
        values = cat([narrow(values, 0, 0, distance), where(left == right, combine(earlier, later), later)])
        distance *= 2
    return index_select(values, 0, searchsorted(groups, counting(groups, count), right=True) - 1)


def _group_extremes(combine: Any, values: Tensor, groups: Tensor, count: int) -> Tensor:
    best = _reduce_groups(combine, values.detach(), groups, count)
    if not needs_grad(values):
        return best
    # The elements that equal the extreme share its gradient.
    winners = logical_and(values == index_select(best, 0, groups), isfinite(values))
    nothing = constant_result(best, [count])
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
    if is_void(index):
        return tied_to(input.clone(), src)
    kept = constant_result(input, input.shape, 1, native.int64)
    kept = (
        kept if include_self else scatter_along(kept, dim, index, zeros_like(index, dtype=kept.dtype), False)
    )
    if reduce in ("sum", "mean"):
        total = scatter_add(input if include_self else masked_fill(input, kept == 0, 0), dim, index, src)
        if reduce == "sum":
            return total
        counts = scatter_along(kept, dim, index, ones_like(index, dtype=kept.dtype), True)
        return cast(
            (floor_divide if input.dtype in WHOLE_DTYPES else true_divide)(total, counts), input.dtype
        )
    count = element_count(input)
    places = reshape(counting(input, count), input.shape)
    scattered = reshape(cut_to(atleast_1d(src), atleast_1d(index).shape), -1)
    values = cat([masked_select(input, kept), scattered])
    groups = cat([masked_select(places, kept), reshape(gather(places, dim, index), -1)])
    reducer = _reduce_groups if reduce == "prod" else _group_extremes
    return reshape(reducer(combiners[reduce], values, groups, count), input.shape)
