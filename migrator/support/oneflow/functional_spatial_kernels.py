"""OneFlow's kernels for pooling and resampling. `None` means "not exact here"."""

from __future__ import annotations

from typing import Any

from ..linked import Tensor, _kernels, _PoolAxis, _window_settings


def _fused_avg_pool(input: Tensor, axes: list[_PoolAxis], count_padding: bool) -> Tensor | None:
    _, kernel, stride, padding, _ = _window_settings(axes)
    pool = (_kernels.avg_pool1d, _kernels.avg_pool2d, _kernels.avg_pool3d)[len(axes) - 1]
    return pool(input, kernel, stride, padding, False, count_padding)


def _fused_adaptive_avg_pool(input: Tensor, sizes: list[int]) -> Tensor:
    pools = _kernels.adaptive_avg_pool1d, _kernels.adaptive_avg_pool2d, _kernels.adaptive_avg_pool3d
    return pools[len(sizes) - 1](input, sizes)


def _fused_max_pool(
    input: Tensor, axes: list[_PoolAxis], ceil_mode: bool, with_indices: bool
) -> tuple[Tensor, Any] | None:
    _, kernel, stride, padding, dilation = _window_settings(axes)
    if max(dilation) > 1 and max(padding) > 0:  # a window may then hold nothing
        return None
    pool = (_kernels.max_pool1d, _kernels.max_pool2d, _kernels.max_pool3d)[len(axes) - 1]
    values, indices = pool(input, kernel, stride, padding, dilation, True, ceil_mode)
    return values, indices


def _fused_resize(input: Tensor, sizes: Any, factors: list[Any], mode: str, align_corners: bool) -> Tensor:
    scales = [new / old for new, old in zip(sizes, input.shape[2:])]
    if mode == "nearest":
        return _kernels.upsample_nearest_2d(input, *scales, output_size=sizes)
    return _kernels.upsample_bilinear_2d(input, *scales, align_corners, sizes)


def _fused_grid_sample(input: Tensor, grid: Tensor, padding_mode: str, align_corners: bool) -> Tensor:
    return _kernels.grid_sample(
        input, grid, interpolation_mode="bilinear", padding_mode=padding_mode, align_corners=align_corners
    )


def _fused_unfold(input: Tensor, axes: list[_PoolAxis]) -> Tensor:
    _, kernel, stride, padding, dilation = _window_settings(axes)
    return _kernels.unfold(input, kernel, dilation, padding, stride)


def _fused_fold(input: Tensor, axes: list[_PoolAxis]) -> Tensor:
    sizes, kernel, stride, padding, dilation = _window_settings(axes)
    return _kernels.fold(input, sizes, kernel, dilation, padding, stride)
