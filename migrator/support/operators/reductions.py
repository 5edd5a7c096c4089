"""Sums, products and extremes over axes."""

from __future__ import annotations

import math
from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor, cast, is_readable, kernel_amax, kernel_mean, kernel_sum, native
from ..backend.common.dtype_groups import WHOLE_DTYPES
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import element_count, is_void
from ..core.dispatch import op
from ..core.dtypes import as_dtype, as_float
from .arithmetic import maximum, minimum, true_divide
from .comparison import isinf, isnan, truth
from .gathering import gather, masked_fill, where
from .operands import (
    axis_index,
    axis_list,
    constant_result,
    kernel_ready,
    named_result,
    run_wide,
    values_and_indices,
    whole_numbers,
)
from .shapes import reshape, squeeze

_Reducer = Callable[[Tensor, "list[int]", bool], Tensor]


def reduced_shape(tensor: Tensor, axes: list[int], keepdim: bool) -> list[int]:
    return [1 if at in axes else size for at, size in enumerate(tensor.shape) if keepdim or at not in axes]


def _reduce_axes(kernel: _Reducer, tensor: Tensor, dim: Any, keepdim: bool, identity: Any = None) -> Tensor:
    """Keep 0-d and empty tensors away from a reducing kernel. `identity` is its result over nothing."""
    axes = axis_list(dim, tensor.ndim)
    if not axes:
        return tensor.clone()
    if not is_void(tensor):
        return kernel(tensor, axes, bool(keepdim))
    if identity is None and not element_count(tensor, axes):
        raise (RuntimeError if dim is None else IndexError)(
            "Expected the reduction dim to have non-zero size"
        )
    return constant_result(tensor, reduced_shape(tensor, axes, keepdim), identity or 0)


def accumulable(tensor: Tensor, dtype: Any) -> Tensor:
    """Convert to the dtype of a sum or product: the one asked for, or int64 for any integers."""
    if dtype is not None:
        return cast(tensor, as_dtype(dtype))
    return cast(tensor, native.int64) if tensor.dtype in WHOLE_DTYPES else tensor


@op
def sum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """PyTorch's `sum` adds any integers as int64, and takes `dtype` and 0-d tensors."""
    return run_wide(lambda wide: _reduce_axes(kernel_sum, wide, dim, keepdim, 0), accumulable(input, dtype))


@op
def nansum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`sum` that reads NaN as 0."""
    return sum(masked_fill(input, isnan(input), 0), dim, keepdim, dtype=dtype)


@op
def mean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """PyTorch's `mean` keeps its digits over many terms, is NaN over nothing, and takes `dtype`."""
    if dim is dtype is None and not keepdim and input.dtype is native.float32 and 0 not in input.shape:
        return kernel_mean(input, list(range(input.ndim)), False) if input.ndim else input.clone()
    input = input if dtype is None else cast(input, as_dtype(dtype))
    if input.dtype in WHOLE_DTYPES:
        raise RuntimeError(f"mean(): the dtype must be floating point or complex, and is {input.dtype}")
    return run_wide(lambda wide: _reduce_axes(kernel_mean, wide, dim, keepdim, math.nan), input)


@op
def nanmean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`mean` that passes over NaN."""
    count = sum(native.logical_not(isnan(input)), dim, keepdim)
    total = nansum(input, dim, keepdim, dtype=dtype)
    return true_divide(total, cast(count, total.dtype))


def _product_over(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    if not needs_grad(tensor):
        return native.prod(tensor, axes, keepdim)
    # The native gradient divides by the element, so zeros are multiplied in separately.
    zero = tensor == 0
    count = sum(zero, axes, keepdim)
    lone_zero = sum(where(zero, tensor, 0), axes, keepdim) * cast(count == 1, tensor.dtype)
    return native.prod(masked_fill(tensor, zero, 1), axes, keepdim) * masked_fill(lone_zero, count == 0, 1)


@op
def prod(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """PyTorch's `prod` multiplies any integers as int64, and has a finite gradient at 0."""
    source = accumulable(input, dtype)
    return run_wide(lambda wide: _reduce_axes(_product_over, wide, dim, keepdim, 1), source)


def _reduce_truth(kernel: _Reducer, input: Tensor, dim: Any, keepdim: bool, identity: bool) -> Tensor:
    mask = truth(input)
    result = mask.clone() if dim in ((), []) else _reduce_axes(kernel, mask, dim, keepdim, identity)
    return cast(result, native.uint8) if input.dtype == native.uint8 else result


@op
def all(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """PyTorch's `all` takes any dtype, and gives uint8 for uint8."""
    return _reduce_truth(native.all, input, dim, keepdim, True)


@op
def any(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """PyTorch's `any` takes any dtype, and gives uint8 for uint8."""
    return _reduce_truth(native.any, input, dim, keepdim, False)


@op
def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    """Count the elements that are not 0."""
    return sum(truth(input), dim)


def _extreme_value(input: Tensor, dim: Any, keepdim: bool, largest: bool) -> Tensor:
    def kernel(tensor: Tensor, axes: list[int], keep: bool) -> Tensor:
        return run_wide(kernel_amax, tensor, axes, keep, largest)

    return _reduce_axes(kernel, input, dim, keepdim)


@op
def amax(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    """PyTorch's `amax` takes any dtype, and keeps NaN and infinity."""
    return _extreme_value(input, dim, keepdim, True)


@op
def amin(input: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor:
    """PyTorch's `amin` takes any dtype, and keeps NaN and infinity."""
    return _extreme_value(input, dim, keepdim, False)


@op
def aminmax(input: Tensor, *, dim: Any = None, keepdim: bool = False) -> Any:
    """Both extremes, as `.min` and `.max`."""
    return named_result("aminmax", "min", "max")(amin(input, dim, keepdim), amax(input, dim, keepdim))


def _extreme_index(input: Tensor, dim: Any, keepdim: bool, largest: bool) -> Tensor:
    """The place of the first NaN, or else of the first extreme."""
    if dim is None or input.ndim == 0:
        index = _extreme_index(reshape(input, -1), dim or 0, False, largest)
        return reshape(index, [1] * input.ndim) if keepdim else index
    if is_void(input):
        return cast(_extreme_value(input.detach(), dim, keepdim, largest), native.int64)
    axis, values = axis_index(dim, input.ndim), kernel_ready(input.detach())
    index = (native.argmax if largest else native.argmin)(values, axis, bool(keepdim))
    if values.dtype in WHOLE_DTYPES:
        return index
    missing = native.isnan(values)
    if is_readable(values) and not missing.any().item():
        return index
    first_missing = native.argmax(cast(missing, native.int32), axis, bool(keepdim))
    return where(any(missing, axis, keepdim), first_missing, index)


@op
def argmax(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """PyTorch's `argmax` takes NaN as the largest value."""
    return _extreme_index(input, dim, keepdim, True)


@op
def argmin(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """PyTorch's `argmin` takes NaN as the smallest value."""
    return _extreme_index(input, dim, keepdim, False)


def picked(name: str, input: Tensor, dim: Any, index: Tensor, keepdim: bool) -> Any:
    """The values at `index`, which has one entry along `dim`, together with the index."""
    values = gather(input, dim, index)
    if not keepdim:
        values, index = squeeze(values, dim), squeeze(index, dim)
    return values_and_indices(name, values, index)


@op
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """PyTorch's `max` gives values and indices along an axis, and also compares two tensors."""
    if other is not None or isinstance(dim, TENSOR_TYPES):
        return maximum(input, dim if other is None else other)
    if dim is None:
        return _extreme_value(input, None, False, True)
    return picked("max", input, dim, _extreme_index(input, dim, True, True), keepdim)


@op
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """PyTorch's `min` gives values and indices along an axis, and also compares two tensors."""
    if other is not None or isinstance(dim, TENSOR_TYPES):
        return minimum(input, dim if other is None else other)
    if dim is None:
        return _extreme_value(input, None, False, False)
    return picked("min", input, dim, _extreme_index(input, dim, True, False), keepdim)


def _log_of_exponentials(tensor: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    peak = amax(tensor.detach(), axes, True)
    # Adding the true peak back keeps an infinite one, although Paddle's own `exp` never quite reaches 0.
    result = native.log(sum(native.exp(tensor - masked_fill(peak, isinf(peak), 0)), axes, True)) + peak
    return result if keepdim else squeeze(result, axes)


@op
def logsumexp(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """PyTorch's `logsumexp` is minus infinity where all elements are."""
    source = as_float(input)
    return run_wide(lambda wide: _reduce_axes(_log_of_exponentials, wide, dim, keepdim, -math.inf), source)


@op
def sum_to_size(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """Undo a broadcast by adding up."""
    shape = whole_numbers(sizes if size is None else (size,))
    padded = [1] * (input.ndim - len(shape)) + shape
    axes = [at for at, length in enumerate(input.shape) if length != padded[at]]
    if len(shape) > input.ndim or [at for at in axes if padded[at] != 1]:
        raise RuntimeError(f"size {shape} is not expandable to size {list(input.shape)}")
    if shape and shape == list(input.shape):
        return input
    return reshape(sum(input, axes, True) if axes else accumulable(input, None), shape)
