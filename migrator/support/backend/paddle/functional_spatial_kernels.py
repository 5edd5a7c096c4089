"""Paddle's kernels for pooling and resampling. `None` means "not exact here"."""

from __future__ import annotations

from typing import Any

import paddle

from ...unsafe.errors import refuse
from ..common.features import SECOND_DERIVATIVES
from ..common.fusing import host_range
from ..common.grad_modes import needs_grad
from ..common.windows import PoolAxis, window_settings
from ..framework import Tensor, cast
from .functional_kernels import all_or_no_gradients, is_symbolic, kernels


def _pool_kernel(
    input: Tensor, kernel: list[int], stride: list[int], padding: list[int], kind: str, **flags: bool
) -> Tensor:
    if len(kernel) == 1:
        return _pool_kernel(
            input.unsqueeze(2), [1, *kernel], [1, *stride], [0, *padding], kind, **flags
        ).squeeze(2)
    pool, layout = (kernels.pool2d, "NCHW") if len(kernel) == 2 else (kernels.pool3d, "NCDHW")
    ceil_mode, exclusive, adaptive = (
        flags.get(name, False) for name in ("ceil_mode", "exclusive", "adaptive")
    )
    return pool(
        input, kernel, stride, padding, ceil_mode, exclusive, layout, kind, False, adaptive, "EXPLICIT"
    )


def fused_avg_pool(input: Tensor, axes: list[PoolAxis], count_padding: bool) -> Tensor | None:
    if SECOND_DERIVATIVES and len(axes) == 3:
        return None
    _, kernel, stride, padding, _ = window_settings(axes)
    return _pool_kernel(input, kernel, stride, padding, "avg", exclusive=not count_padding)


def fused_adaptive_avg_pool(input: Tensor, sizes: list[int]) -> Tensor:
    if any(map(is_symbolic, sizes)):
        refuse("an adaptive pool cannot keep a symbolic size; export with a fixed one")
    return _pool_kernel(
        input, sizes, [1] * len(sizes), [0] * len(sizes), "avg", exclusive=True, adaptive=True
    )


def fused_max_pool(
    input: Tensor, axes: list[PoolAxis], ceil_mode: bool, with_indices: bool
) -> tuple[Tensor, Any] | None:
    """The kernels have no dilation, and on the CPU they lose NaN and -inf."""
    sizes, kernel, stride, padding, dilation = window_settings(axes)
    if SECOND_DERIVATIVES or max(dilation) > 1 or (with_indices and (ceil_mode or len(axes) != 2)):
        return None
    bounds = host_range(input)
    if bounds is not None and not bounds[0] > -3e38:
        return None
    if with_indices:
        values, indices = kernels.max_pool2d_with_index(input, kernel, stride, padding, False, False, False)
        return values, cast(indices, paddle.int64)
    result = _pool_kernel(input, kernel, stride, padding, "max", ceil_mode=ceil_mode)
    if ceil_mode:
        for place, axis in enumerate(axes, 2):
            if axis.size < 0 and axis.padding + axis.stride > axis.kernel:
                refuse("ceil_mode with this padding needs fixed spatial sizes; export with them")
            if axis.size >= 0 and result.shape[place] > axis.windows(True):
                result = paddle.slice(result, [place], [0], [axis.windows(True)])
    return result, None


def fused_resize(input: Tensor, sizes: Any, factors: list[Any], mode: str, align_corners: bool) -> Tensor:
    if sizes is None or any(map(is_symbolic, [*sizes, *input.shape[2:]])):
        whole = sizes is not None or all(factor % 1 == 0 for factor in factors)
        if mode not in ("nearest", "bilinear") or input.ndim != 4 or not whole:
            refuse(f"this {mode} interpolation needs fixed spatial sizes; export with them")
        return paddle.nn.functional.interpolate(input, sizes, None if sizes else factors, mode, align_corners)
    kernel = kernels.nearest_interp if mode == "nearest" else kernels.bilinear_interp
    return kernel(input, None, None, None, "NCHW", -1, sizes[0], sizes[1], [], mode, align_corners, 0)


def fused_grid_sample(input: Tensor, grid: Tensor, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "border" and align_corners and needs_grad(grid):  # no gradient on the border itself
        grid = paddle.where(grid.abs() == 1, grid.detach(), grid)
    input, grid = all_or_no_gradients(input, grid)
    return kernels.grid_sample(input, grid, "bilinear", padding_mode, align_corners)


def fused_unfold(input: Tensor, axes: list[PoolAxis]) -> Tensor:
    _, kernel, stride, padding, dilation = window_settings(axes)
    return kernels.unfold(input, kernel, stride, padding * 2, dilation)


def fused_fold(input: Tensor, axes: list[PoolAxis]) -> Tensor:
    sizes, kernel, stride, padding, dilation = window_settings(axes)
    return kernels.fold(input, sizes, kernel, stride, padding * 2, dilation)
