"""Running totals and differences along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor, cast, native
from ..backend.common.long_sums import for_long_sum
from ..core.dispatch import op
from ..core.dtypes import as_float
from .arithmetic import add, logaddexp, mul, sub, true_divide
from .comparison import isnan, logical_xor
from .gathering import along_axis, counting, gather, where
from .joining import cat, narrow
from .operands import axis_index, has_at_most_one, kernel_ready, run_wide, values_and_indices, whole_numbers
from .reductions import accumulable, sum
from .shapes import expand, reshape


def _running(kernel: Callable[[Tensor, int], Tensor], tensor: Tensor, dim: int) -> Tensor:
    axis = axis_index(dim, tensor.ndim)
    return tensor.clone() if has_at_most_one(tensor) else run_wide(kernel, tensor, axis)


def _running_total(tensor: Tensor, axis: int) -> Tensor:
    return native.cumsum(for_long_sum(tensor, tensor.shape[axis]), axis)


@op
def cumsum(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """PyTorch's `cumsum` adds bool and any integers as int64, and keeps its digits over many terms."""
    return _running(_running_total, accumulable(input, dtype), dim)


@op
def cumprod(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """PyTorch's `cumprod` multiplies bool and any integers as int64."""
    return _running(native.cumprod, accumulable(input, dtype), dim)


def neighbours(tensor: Tensor, axis: int, distance: int = 1) -> tuple[Tensor, Tensor]:
    """The earlier and the later one of all pairs of elements at a distance."""
    length = max(tensor.shape[axis] - distance, 0)
    return narrow(tensor, axis, 0, length), narrow(tensor, axis, tensor.shape[axis] - length, length)


def _scan_by_doubling(combine: Callable[[Tensor, Tensor], Tensor], tensor: Tensor, axis: int) -> Tensor:
    """Accumulate in a logarithmic number of whole-tensor steps."""
    distance = 1
    while distance < tensor.shape[axis]:
        tensor = cat([narrow(tensor, axis, 0, distance), combine(*neighbours(tensor, axis, distance))], axis)
        distance *= 2
    return tensor


@op
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """The running `logsumexp`, also across values of very different size."""
    return _running(lambda wide, axis: _scan_by_doubling(logaddexp, wide, axis), as_float(input), dim)


def _running_extreme(name: str, input: Tensor, dim: int) -> Any:
    axis = axis_index(dim, input.ndim)
    if not input.ndim:
        return values_and_indices(name, input.clone(), reshape(counting(input, 1), []))
    values = kernel_ready(input.detach())

    def better(earlier: Tensor, later: Tensor) -> Tensor:
        old, new = gather(values, axis, earlier), gather(values, axis, later)
        return where(
            native.logical_or(old <= new if name == "cummax" else new <= old, isnan(new)), later, earlier
        )

    places = expand(along_axis(counting(input, input.shape[axis]), axis, input.ndim), input.shape)
    index = _scan_by_doubling(better, places.clone(), axis)
    return values_and_indices(name, gather(input, axis, index), index)


@op
def cummax(input: Tensor, dim: int) -> Any:
    """The running maximum, with the last place where it was seen."""
    return _running_extreme("cummax", input, dim)


@op
def cummin(input: Tensor, dim: int) -> Any:
    """The running minimum, with the last place where it was seen."""
    return _running_extreme("cummin", input, dim)


@op
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Differences of neighbours, `n` times over."""
    if not n:
        return input.clone()
    result = cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(n):
        earlier, later = neighbours(result, dim)
        result = logical_xor(later, earlier) if result.dtype == native.bool else sub(later, earlier)
    return result


def _trapezoid_areas(y: Tensor, x: Tensor | None, dx: Any, dim: int) -> tuple[Tensor, int]:
    axis = axis_index(dim, y.ndim) - y.ndim
    if x is not None:
        x = along_axis(x, axis + y.ndim, y.ndim) if x.ndim == 1 else x
        dx = diff(reshape(x, [1] * (y.ndim - x.ndim) + list(x.shape)), dim=axis)
    return mul(mul(add(*neighbours(y, axis)), 1 if dx is None else dx), 0.5), axis


@op
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1) -> Tensor:
    """Integrate by the trapezoid rule."""
    return sum(*_trapezoid_areas(y, x, dx, dim))


@op
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1) -> Tensor:
    """The running integral by the trapezoid rule."""
    return cumsum(*_trapezoid_areas(y, x, dx, dim))


def _slopes_along(values: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    """Differentiate the parabola through each point and its neighbours."""
    length = values.shape[axis]
    if length <= edge_order:
        raise RuntimeError("torch.gradient expected each dimension size to be at least edge_order+1")
    if isinstance(spacing, TENSOR_TYPES) and spacing.ndim:
        steps = along_axis(diff(spacing), axis, values.ndim)
    else:
        steps = along_axis(
            mul(cast(counting(values, length - 1) >= 0, values.dtype), spacing), axis, values.ndim
        )
    slopes = true_divide(diff(values, dim=axis), steps)
    before, after = neighbours(steps, axis)
    bends = true_divide(diff(slopes, dim=axis), add(before, after))
    first, last = narrow(slopes, axis, 0, 1), narrow(slopes, axis, -1, 1)
    if edge_order == 2:
        first = sub(first, mul(narrow(bends, axis, 0, 1), narrow(steps, axis, 0, 1)))
        last = add(last, mul(narrow(bends, axis, -1, 1), narrow(steps, axis, -1, 1)))
    return cat([first, add(neighbours(slopes, axis)[0], mul(bends, before)), last], axis)


@op
def gradient(input: Tensor, *, spacing: Any = 1, dim: Any = None, edge_order: int = 1) -> tuple[Tensor, ...]:
    """Estimate the derivative along each axis by central differences."""
    axes = (
        range(input.ndim) if dim is None else [axis_index(one, input.ndim) for one in whole_numbers((dim,))]
    )
    spacing = 1 if spacing is None else spacing
    spacings: Sequence[Any] = spacing if isinstance(spacing, (list, tuple)) else [spacing] * len(axes)
    return tuple(_slopes_along(as_float(input), axis, step, edge_order) for axis, step in zip(axes, spacings))
