"""Pooling windows, and average pooling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, fused_adaptive_avg_pool, fused_avg_pool, kernel_mean, native
from ...backend.common.fusing import fusable
from ...backend.common.long_sums import would_drift
from ...backend.common.windows import PoolAxis
from ...core.conversion import is_floating_point
from ...core.dispatch import op
from ...operators.rounding import sign
from .activations import relu
from .basics import called, empty_result, lacks_batch, listed, per_axis, table_for, through_float
from .taps import mix_along


def pool_axes(
    input: Tensor, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> list[PoolAxis]:
    sizes = list(input.shape)[2:]
    dims = len(sizes)
    kernel = per_axis(kernel_size, dims, "kernel_size")
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    steps = kernel if unset else per_axis(stride, dims, "stride")
    axes = list(map(PoolAxis, sizes, kernel, steps, per_axis(padding, dims), per_axis(dilation, dims)))
    for axis in axes:
        if axis.kernel <= 0 or axis.stride <= 0 or axis.dilation <= 0:
            raise RuntimeError("kernel size, stride and dilation should be greater than zero")
        if not 0 <= axis.padding <= axis.kernel // 2:
            raise RuntimeError(f"pad should be at most half of kernel size, but got pad={padding}")
        if axis.size >= 0 and axis.windows(ceil_mode) < 1:  # a traced size is -1
            raise RuntimeError(f"Given input size {list(input.shape)}, the output size is too small")
    return axes


def adaptive_sizes(input: Tensor, output_size: Any) -> list[int]:
    sizes = list(input.shape)[2:]
    wanted = list(output_size) if isinstance(output_size, (tuple, list)) else listed(output_size)
    if len(wanted) == 1:
        wanted *= len(sizes)
    if len(wanted) != len(sizes):
        raise RuntimeError(f"output_size must have {len(sizes)} elements, but got {output_size}")
    return [size if count is None else int(count) for size, count in zip(sizes, wanted)]


def adaptive_taps(size: int, count: int) -> tuple[Any, Any]:
    """`[window, tap]` positions, and which of them lie inside their window."""
    windows = np.arange(count)[:, None]
    starts, stops = windows * size // count, -(-(windows + 1) * size // count)
    taps = starts + np.arange((stops - starts).max())
    return taps, taps < stops


def _average_windows(
    input: Tensor, axes: list[PoolAxis], ceil_mode: bool, count_padding: bool, divisor: int | None
) -> Tensor:
    for place, axis in enumerate(axes, 2):
        taps = axis.taps(ceil_mode)
        inside = (taps >= 0) & (taps < axis.size)
        input = mix_along(input, place, np.where(inside, taps, axis.size), None)
    if divisor:
        return input / divisor
    counts = np.ones(())
    for axis in axes:
        taps, margin = axis.taps(ceil_mode), axis.padding if count_padding else 0
        counts = np.multiply.outer(counts, ((taps >= -margin) & (taps < axis.size + margin)).sum(1))
    return input / table_for(input, counts)


def _average_pooling(dims: int) -> Any:
    """Counts the padding by default; `ceil_mode` comes first and drops a window that lies in the padding."""

    def pool(
        input: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        if lacks_batch(input, dims, f"avg_pool{dims}d"):
            return pool(input.unsqueeze(0), *settings).squeeze(0)
        if divisor_override == 0:
            raise RuntimeError("divisor must be not zero")
        axes = pool_axes(input, kernel_size, stride, padding, 1, ceil_mode)
        if 0 in input.shape:
            return empty_result([*list(input.shape)[:2], *(axis.windows(ceil_mode) for axis in axes)], input)
        is_long = would_drift(input, math.prod(axis.kernel for axis in axes))
        if is_long or (input.dtype != native.float32 and not is_floating_point(input)):
            return through_float(lambda wide: pool(wide, *settings), input)
        overhangs = ceil_mode and any(axis.windows(True) != axis.windows(False) for axis in axes)
        result = (
            None if overhangs or divisor_override else fused_avg_pool(input, axes, bool(count_include_pad))
        )
        if result is None:
            return _average_windows(input, axes, ceil_mode, count_include_pad, divisor_override)
        return result

    return op(called(f"avg_pool{dims}d", pool))


avg_pool1d = _average_pooling(1)
avg_pool2d = _average_pooling(2)
avg_pool3d = _average_pooling(3)


def adaptive_average(input: Tensor, sizes: list[int]) -> Tensor:
    if 0 in input.shape or 0 in sizes:
        return empty_result([*list(input.shape)[:2], *sizes], input)
    if would_drift(input, math.prod(input.shape[2:]) // math.prod(sizes)):
        if set(sizes) == {1}:
            return kernel_mean(input, list(range(2, input.ndim)), True)
        return through_float(lambda wide: adaptive_average(wide, sizes), input)
    if fusable(input) or (len(sizes) == 2 and set(sizes) == {1}):
        return fused_adaptive_avg_pool(input, sizes)
    for place, count in enumerate(sizes, 2):
        size = input.shape[place]
        taps, inside = adaptive_taps(size, count)
        input = mix_along(input, place, np.where(inside, taps, size), inside / inside.sum(1, keepdims=True))
    return input


def _adaptive_average_pooling(dims: int) -> Any:
    """Takes unbatched inputs, and `None` for a size that stays."""

    def pool(input: Tensor, output_size: Any) -> Tensor:
        if lacks_batch(input, dims, f"adaptive_avg_pool{dims}d"):
            return pool(input.unsqueeze(0), output_size).squeeze(0)
        return adaptive_average(input, adaptive_sizes(input, output_size))

    return called(f"adaptive_avg_pool{dims}d", pool)


adaptive_avg_pool1d = _adaptive_average_pooling(1)
adaptive_avg_pool2d = _adaptive_average_pooling(2)
adaptive_avg_pool3d = _adaptive_average_pooling(3)


def _power_pooling(dims: int, average: Any) -> Any:
    """Has no padding argument, and scales a window that overhangs as if it were whole."""

    def pool(
        input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
    ) -> Tensor:
        means = average(input**norm_type, kernel_size, stride, 0, ceil_mode)
        # `relu` stops the infinite gradient of the root at zero.
        totals = sign(means) * relu(means.abs()) * math.prod(per_axis(kernel_size, dims))
        return totals ** (1 / norm_type)

    return called(f"lp_pool{dims}d", pool)


lp_pool1d = _power_pooling(1, avg_pool1d)
lp_pool2d = _power_pooling(2, avg_pool2d)
lp_pool3d = _power_pooling(3, avg_pool3d)
