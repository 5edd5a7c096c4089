"""OneFlow's kernels for pooling and resampling. `None` means "not exact here"."""

from __future__ import annotations

from typing import Any

from ..common.windows import PoolAxis, window_settings
from ..framework import Tensor
from .functional_kernels import kernels


def fused_avg_pool(input: Tensor, axes: list[PoolAxis], count_padding: bool) -> Tensor | None:
    _, kernel, stride, padding, _ = window_settings(axes)
    pool = (kernels.avg_pool1d, kernels.avg_pool2d, kernels.avg_pool3d)[len(axes) - 1]
    return pool(input, kernel, stride, padding, False, count_padding)


def fused_adaptive_avg_pool(input: Tensor, sizes: list[int]) -> Tensor:
    pools = kernels.adaptive_avg_pool1d, kernels.adaptive_avg_pool2d, kernels.adaptive_avg_pool3d
    return pools[len(sizes) - 1](input, sizes)


def fused_max_pool(
    input: Tensor, axes: list[PoolAxis], ceil_mode: bool, with_indices: bool
) -> tuple[Tensor, Any] | None:
    _, kernel, stride, padding, dilation = window_settings(axes)
    if max(dilation) > 1 and max(padding) > 0:  # a window may then hold nothing
        return None
    pool = (kernels.max_pool1d, kernels.max_pool2d, kernels.max_pool3d)[len(axes) - 1]
    values, indices = pool(input, kernel, stride, padding, dilation, True, ceil_mode)
    return values, indices


def fused_resize(input: Tensor, sizes: Any, factors: list[Any], mode: str, align_corners: bool) -> Tensor:
    scales = [new / old for new, old in zip(sizes, input.shape[2:])]
    if mode == "nearest":
        return kernels.upsample_nearest_2d(input, *scales, output_size=sizes)
    return kernels.upsample_bilinear_2d(input, *scales, align_corners, sizes)


def fused_grid_sample(input: Tensor, grid: Tensor, padding_mode: str, align_corners: bool) -> Tensor:
    return kernels.grid_sample(
        input, grid, interpolation_mode="bilinear", padding_mode=padding_mode, align_corners=align_corners
    )


def fused_unfold(input: Tensor, axes: list[PoolAxis]) -> Tensor:
    _, kernel, stride, padding, dilation = window_settings(axes)
    return kernels.unfold(input, kernel, dilation, padding, stride)


def fused_fold(input: Tensor, axes: list[PoolAxis]) -> Tensor:
    sizes, kernel, stride, padding, dilation = window_settings(axes)
    return kernels.fold(input, sizes, kernel, dilation, padding, stride)
