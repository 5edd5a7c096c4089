"""Pooling windows, and average pooling."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...linked import (
    Tensor,
    _fused_adaptive_avg_pool,
    _fused_avg_pool,
    is_floating_point,
    native,
    op,
    relu,
    sign,
)
from .basics import (
    _called,
    _empty_result,
    _fusable,
    _lacks_batch,
    _listed,
    _per_axis,
    _table_for,
    _through_float,
)
from .resize import _mix_along


class _PoolAxis(NamedTuple):
    """How windows slide along one axis."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int

    def windows(self, ceil_mode: bool) -> int:
        room = self.size + 2 * self.padding - self.dilation * (self.kernel - 1) - 1
        if not ceil_mode:
            return room // self.stride + 1
        last = -(-room // self.stride)
        return last + (last * self.stride < self.size + self.padding)  # none starts in the padding at the end

    def taps(self, ceil_mode: bool) -> Any:
        """`[window, tap]` positions, which may lie outside the input."""
        starts = np.arange(self.windows(ceil_mode)) * self.stride - self.padding
        return starts[:, None] + np.arange(self.kernel) * self.dilation


def _window_settings(axes: list[_PoolAxis]) -> list[list[int]]:
    """Sizes, kernels, strides, paddings and dilations."""
    return [list(values) for values in zip(*axes)]


def _pool_axes(
    input: Tensor, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> list[_PoolAxis]:
    sizes = list(input.shape)[2:]
    dims = len(sizes)
    kernel = _per_axis(kernel_size, dims, "kernel_size")
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    steps = kernel if unset else _per_axis(stride, dims, "stride")
    axes = list(map(_PoolAxis, sizes, kernel, steps, _per_axis(padding, dims), _per_axis(dilation, dims)))
    for axis in axes:
        if axis.kernel <= 0 or axis.stride <= 0 or axis.dilation <= 0:
            raise RuntimeError("kernel size, stride and dilation should be greater than zero")
        if not 0 <= axis.padding <= axis.kernel // 2:
            raise RuntimeError(f"pad should be at most half of kernel size, but got pad={padding}")
        if axis.size >= 0 and axis.windows(ceil_mode) < 1:  # a traced size is -1
            raise RuntimeError(f"Given input size {list(input.shape)}, the output size is too small")
    return axes


def _adaptive_sizes(input: Tensor, output_size: Any) -> list[int]:
    sizes = list(input.shape)[2:]
    wanted = list(output_size) if isinstance(output_size, (tuple, list)) else _listed(output_size)
    if len(wanted) == 1:
        wanted *= len(sizes)
    if len(wanted) != len(sizes):
        raise RuntimeError(f"output_size must have {len(sizes)} elements, but got {output_size}")
    return [size if count is None else int(count) for size, count in zip(sizes, wanted)]


def _adaptive_taps(size: int, count: int) -> tuple[Any, Any]:
    """`[window, tap]` positions, and which of them lie inside their window."""
    windows = np.arange(count)[:, None]
    starts, stops = windows * size // count, -(-(windows + 1) * size // count)
    taps = starts + np.arange((stops - starts).max())
    return taps, taps < stops


def _average_windows(
    input: Tensor, axes: list[_PoolAxis], ceil_mode: bool, count_padding: bool, divisor: int | None
) -> Tensor:
    for place, axis in enumerate(axes, 2):
        taps = axis.taps(ceil_mode)
        inside = (taps >= 0) & (taps < axis.size)
        input = _mix_along(input, place, np.where(inside, taps, axis.size), None)
    if divisor:
        return input / divisor
    counts = np.ones(())
    for axis in axes:
        taps, margin = axis.taps(ceil_mode), axis.padding if count_padding else 0
        counts = np.multiply.outer(counts, ((taps >= -margin) & (taps < axis.size + margin)).sum(1))
    return input / _table_for(input, counts)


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
        if _lacks_batch(input, dims, f"avg_pool{dims}d"):
            return pool(input.unsqueeze(0), *settings).squeeze(0)
        if divisor_override == 0:
            raise RuntimeError("divisor must be not zero")
        axes = _pool_axes(input, kernel_size, stride, padding, 1, ceil_mode)
        if 0 in input.shape:
            return _empty_result([*list(input.shape)[:2], *(axis.windows(ceil_mode) for axis in axes)], input)
        if input.dtype != native.float32 and not is_floating_point(input):
            return _through_float(lambda wide: pool(wide, *settings), input)
        overhangs = ceil_mode and any(axis.windows(True) != axis.windows(False) for axis in axes)
        result = (
            None if overhangs or divisor_override else _fused_avg_pool(input, axes, bool(count_include_pad))
        )
        if result is None:
            return _average_windows(input, axes, ceil_mode, count_include_pad, divisor_override)
        return result

    return op(_called(f"avg_pool{dims}d", pool))


avg_pool1d = _average_pooling(1)
avg_pool2d = _average_pooling(2)
avg_pool3d = _average_pooling(3)


def _adaptive_average(input: Tensor, sizes: list[int]) -> Tensor:
    if 0 in input.shape or 0 in sizes:
        return _empty_result([*list(input.shape)[:2], *sizes], input)
    if _fusable(input) or (len(sizes) == 2 and set(sizes) == {1}):
        return _fused_adaptive_avg_pool(input, sizes)
    for place, count in enumerate(sizes, 2):
        size = input.shape[place]
        taps, inside = _adaptive_taps(size, count)
        input = _mix_along(input, place, np.where(inside, taps, size), inside / inside.sum(1, keepdims=True))
    return input


def _adaptive_average_pooling(dims: int) -> Any:
    """Takes unbatched inputs, and `None` for a size that stays."""

    def pool(input: Tensor, output_size: Any) -> Tensor:
        if _lacks_batch(input, dims, f"adaptive_avg_pool{dims}d"):
            return pool(input.unsqueeze(0), output_size).squeeze(0)
        return _adaptive_average(input, _adaptive_sizes(input, output_size))

    return _called(f"adaptive_avg_pool{dims}d", pool)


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
        totals = sign(means) * relu(means.abs()) * math.prod(_per_axis(kernel_size, dims))
        return totals ** (1 / norm_type)

    return _called(f"lp_pool{dims}d", pool)


lp_pool1d = _power_pooling(1, avg_pool1d)
lp_pool2d = _power_pooling(2, avg_pool2d)
lp_pool3d = _power_pooling(3, avg_pool3d)
