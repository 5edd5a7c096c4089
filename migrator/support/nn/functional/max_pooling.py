"""Max pooling and unpooling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, cast, fused_max_pool, native, to_numpy
from ...backend.common.fusing import host_range
from ...backend.common.grad_modes import needs_grad
from ...backend.common.windows import PoolAxis
from ...core.conversion import is_floating_point
from ...core.creation import like, zeros
from ...core.sampling import rand
from ...operators.gathering import gather, index_select, masked_fill
from ...operators.reductions import argmax
from ...operators.scatter_kernel import scatter_add
from ...operators.scattering import scatter
from .basics import called, empty_result, lacks_batch, listed, per_axis, table_for
from .pooling import adaptive_sizes, adaptive_taps, pool_axes


def flat_taps(sizes: list[int], taps: list[Any]) -> Any:
    """Join each axis's `[..., window, tap]` positions into positions in the flattened plane."""
    flat = np.zeros((1, 1), np.int64)
    for size, along in zip(sizes, taps):
        joined = flat[..., :, None, :, None] * size + along[..., None, :, None, :]
        flat = joined.reshape(*joined.shape[:-4], -1, joined.shape[-2] * joined.shape[-1])
    return flat


def _window_maxima(input: Tensor, taps: list[Any]) -> tuple[Tensor, Tensor]:
    """The first largest value of each window, and its position. All taps lie inside the input."""
    batch, channels, *sizes = input.shape
    table = table_for(input, flat_taps(sizes, taps), native.int64)
    windows, width = list(table.shape)[-2:]
    planes = input.flatten(2)
    if table.ndim == 2:
        seen = index_select(planes.detach(), 2, table.reshape([-1]))
    else:
        seen = gather(planes.detach(), 2, table.flatten(2))
    seen = seen.reshape([batch, channels, windows, width])
    winners = argmax(seen, 3)
    if table.ndim == 2:
        firsts = table_for(input, np.arange(windows) * width, native.int64)
        indices = index_select(table.reshape([-1]), 0, (winners + firsts).reshape([-1]))
        indices = indices.reshape([batch, channels, windows])
    else:
        indices = gather(table, 3, winners.unsqueeze(3)).squeeze(3)
    shape = [batch, channels, *(along.shape[-2] for along in taps)]
    return gather(planes, 2, indices).reshape(shape), indices.reshape(shape)


def _no_maxima(input: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
    values = empty_result([*list(input.shape)[:2], *sizes], input)
    return values, cast(values.detach(), native.int64)


def _sliding_maxima(input: Tensor, axes: list[PoolAxis], ceil_mode: bool) -> tuple[Tensor, Tensor]:
    taps, blind = [], np.zeros((), bool)
    for axis in axes:
        along = axis.taps(ceil_mode)
        inside = (along >= 0) & (along < axis.size)
        # A tap outside repeats the window's first one inside, which changes neither value nor position.
        first = np.take_along_axis(along, inside.argmax(1)[:, None], 1)
        taps.append(np.where(inside, along, first).clip(0, axis.size - 1))
        blind = np.logical_or.outer(blind, ~inside.any(1))
    values, indices = _window_maxima(input, taps)
    if blind.any():  # a dilated window can straddle the whole input
        values = masked_fill(values, table_for(input, blind, native.bool), -math.inf)
    return values, indices


def _maxima(input: Tensor, axes: list[PoolAxis], ceil_mode: bool, with_indices: bool) -> tuple[Tensor, Any]:
    if 0 in input.shape:
        return _no_maxima(input, [axis.windows(ceil_mode) for axis in axes])
    floating = input.dtype == native.float32 or is_floating_point(input)
    result = fused_max_pool(input, axes, bool(ceil_mode), with_indices) if floating else None
    return _sliding_maxima(input, axes, ceil_mode) if result is None else result


def _pooled(result: tuple[Tensor, Any], unbatched: bool, return_indices: bool) -> Any:
    if not return_indices:
        return result[0].squeeze(0) if unbatched else result[0]
    return tuple(part.squeeze(0) if unbatched else part for part in result)


def _max_pooling(dims: int) -> Any:
    """`dilation` follows `padding`; `ceil_mode` drops a window in the padding; indices are int64."""

    def pool(
        input: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        unbatched = lacks_batch(input, dims, f"max_pool{dims}d")
        batch = input.unsqueeze(0) if unbatched else input
        axes = pool_axes(batch, kernel_size, stride, padding, dilation, ceil_mode)
        return _pooled(_maxima(batch, axes, ceil_mode, return_indices), unbatched, return_indices)

    return called(f"max_pool{dims}d", pool)


max_pool1d = _max_pooling(1)
max_pool2d = _max_pooling(2)
max_pool3d = _max_pooling(3)


def _adaptive_max_pooling(dims: int) -> Any:
    """Takes unbatched inputs, and `None` for a size that stays; indices are int64."""

    def pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        unbatched = lacks_batch(input, dims, f"adaptive_max_pool{dims}d")
        batch = input.unsqueeze(0) if unbatched else input
        counts = adaptive_sizes(batch, output_size)
        pairs = list(zip(list(batch.shape)[2:], counts))
        if 0 in batch.shape or 0 in counts:
            result = _no_maxima(batch, counts)
        elif all(size % count == 0 for size, count in pairs):
            axes = [PoolAxis(size, size // count, size // count, 0, 1) for size, count in pairs]
            result = _maxima(batch, axes, False, return_indices)
        else:
            spans = [adaptive_taps(size, count) for size, count in pairs]
            result = _window_maxima(batch, [np.where(inside, taps, taps[:, :1]) for taps, inside in spans])
        return _pooled(result, unbatched, return_indices)

    return called(f"adaptive_max_pool{dims}d", pool)


adaptive_max_pool1d = _adaptive_max_pooling(1)
adaptive_max_pool2d = _adaptive_max_pooling(2)
adaptive_max_pool3d = _adaptive_max_pooling(3)


def _fractional_taps(offsets: Any, size: int, kernel: int, count: int) -> Any:
    """Windows start at even steps from each plane's random offset; the last ends with the axis."""
    if count + kernel - 1 > size:
        raise RuntimeError(f"A kernel of {kernel} is too large for {count} windows on an axis of size {size}")
    number = offsets.dtype.type
    step = number(size - kernel) / number(max(count - 1, 1))
    offsets = offsets[..., None]
    starts = ((np.arange(count, dtype=number) + offsets) * step).astype(int) - (offsets * step).astype(int)
    starts[..., -1] = size - kernel
    return starts[..., None] + np.arange(kernel)


def _fractional_max_pooling(dims: int) -> Any:
    """Each plane draws its own windows."""

    def pool(
        input: Tensor,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        unbatched = lacks_batch(input, dims, f"fractional_max_pool{dims}d")
        batch = input.unsqueeze(0) if unbatched else input
        items, channels, *sizes = batch.shape
        if output_size is None and output_ratio is None:
            raise ValueError("fractional max pooling requires either an output_size or an output_ratio")
        if output_size is None:
            ratios = output_ratio if isinstance(output_ratio, (tuple, list)) else [output_ratio] * dims
            output_size = [int(size * ratio) for size, ratio in zip(sizes, ratios)]
        counts = per_axis(output_size, dims, "output_size")
        if 0 in batch.shape:
            return _pooled(_no_maxima(batch, counts), unbatched, return_indices)
        drawn = (
            rand([items, channels, dims], dtype=input.dtype) if _random_samples is None else _random_samples
        )
        offsets = np.moveaxis(to_numpy(drawn)[:items], -1, 0)
        axes = offsets[::-1] if dims == 2 else offsets  # in two dimensions the width's sample comes first
        taps = list(map(_fractional_taps, axes, sizes, per_axis(kernel_size, dims), counts))
        return _pooled(_window_maxima(batch, taps), unbatched, return_indices)

    return called(f"fractional_max_pool{dims}d", pool)


fractional_max_pool2d = _fractional_max_pooling(2)
fractional_max_pool3d = _fractional_max_pooling(3)


def _with_indices(pool: Any, place: int) -> Any:
    """This form always returns the indices too."""

    def pool_with_indices(*args: Any, **kwargs: Any) -> Any:
        return pool(*args[:place], **{**kwargs, "return_indices": True})

    return called(f"{pool.__name__}_with_indices", pool_with_indices)


max_pool1d_with_indices = _with_indices(max_pool1d, 6)
max_pool2d_with_indices = _with_indices(max_pool2d, 6)
max_pool3d_with_indices = _with_indices(max_pool3d, 6)
adaptive_max_pool1d_with_indices = _with_indices(adaptive_max_pool1d, 2)
adaptive_max_pool2d_with_indices = _with_indices(adaptive_max_pool2d, 2)
adaptive_max_pool3d_with_indices = _with_indices(adaptive_max_pool3d, 2)
fractional_max_pool2d_with_indices = _with_indices(fractional_max_pool2d, 4)
fractional_max_pool3d_with_indices = _with_indices(fractional_max_pool3d, 4)


def _max_unpooling(dims: int) -> Any:
    """Takes unbatched inputs, int64 indices, and an `output_size` with or without batch and channel."""

    def unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        output_size: Any = None,
    ) -> Tensor:
        lacks_batch(input, dims, f"max_unpool{dims}d")
        shape = list(input.shape)
        if list(indices.shape) != shape:
            raise RuntimeError(f"Expected shape of indices to be {shape}, but got {list(indices.shape)}")
        steps = per_axis(stride or kernel_size, dims)
        axes = zip(shape[-dims:], per_axis(kernel_size, dims), steps, per_axis(padding, dims))
        sizes = [(size - 1) * step + kernel - 2 * margin for size, kernel, step, margin in axes]
        if output_size is not None:
            wanted = listed(output_size)[-dims:]
            if any(abs(new - size) >= step for new, size, step in zip(wanted, sizes, steps)):
                raise ValueError(f"invalid output_size {wanted}: it must be within a stride of {sizes}")
            sizes = wanted
        if 0 in shape:
            return empty_result([*shape[:-dims], *sizes], input)
        bounds = host_range(indices)
        if bounds is not None and (bounds[0] < 0 or bounds[1] >= math.prod(sizes)):
            raise RuntimeError(f"Found an invalid max index for an output of size {sizes}")
        rows = math.prod(shape[:-dims])
        blank = zeros([rows, math.prod(sizes)], **like(input, {}))
        places, values = indices.reshape([rows, -1]), input.reshape([rows, -1])
        filled = scatter(blank, 1, places, values.detach())
        if needs_grad(values):  # overlapping windows repeat an index, and each repeat gets the gradient
            filled = scatter_add(filled, 1, places, values - values.detach())
        return filled.reshape([*shape[:-dims], *sizes])

    return called(f"max_unpool{dims}d", unpool)


max_unpool1d = _max_unpooling(1)
max_unpool2d = _max_unpooling(2)
max_unpool3d = _max_unpooling(3)
