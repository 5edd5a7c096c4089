"""Shuffles, and sliding blocks."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from ...backend import Tensor, fused_fold, fused_unfold, native
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.fusing import fusable
from ...backend.common.sizes import as_contiguous
from ...backend.common.windows import PoolAxis
from ...core.conversion import is_floating_point
from ...operators.arithmetic import add
from ...operators.gathering import index_select
from ...operators.shapes import permute
from .basics import empty_result, lacks_batch, per_axis, table_for
from .convolution import spread_out
from .max_pooling import flat_taps
from .padding import pad_constant


def _rearranged(input: Tensor, split: list[int], order: list[int], joined: list[int]) -> Tensor:
    """Split the last `len(joined)` axes, reorder the parts, and join them again."""
    shape = [*list(input.shape)[: -len(joined)], *joined]
    if 0 in shape:
        return empty_result(shape, input)
    moved = permute(input.reshape([-1, *split]), 0, *(axis + 1 for axis in order))
    result = moved.reshape(shape)
    return as_contiguous(result.clone()) if 1 in split else result  # else the last reshape has copied


def _image_sizes(input: Tensor, factor: int, name: str) -> list[int]:
    if input.ndim < 3 or factor <= 0:
        raise RuntimeError(f"{name} expects at least 3 dimensions and a positive factor")
    return list(input.shape)[-3:]


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Takes any number of leading axes and any dtype; has a second derivative."""
    factor = upscale_factor
    channels, height, width = _image_sizes(input, factor, "pixel_shuffle")
    planes, rest = divmod(channels, factor * factor)
    if rest:
        raise RuntimeError(f"pixel_shuffle expects its {channels} channels to be divisible by {factor**2}")
    split = [planes, factor, factor, height, width]
    return _rearranged(input, split, [0, 3, 1, 4, 2], [planes, height * factor, width * factor])


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Takes any number of leading axes and any dtype; has a second derivative."""
    factor = downscale_factor
    channels, height, width = _image_sizes(input, factor, "pixel_unshuffle")
    if height % factor or width % factor:
        raise RuntimeError(f"pixel_unshuffle expects height and width to be divisible by {factor}")
    rows, columns = height // factor, width // factor
    split = [channels, rows, factor, columns, factor]
    return _rearranged(input, split, [0, 2, 4, 1, 3], [channels * factor * factor, rows, columns])


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Takes any number of spatial axes and any dtype."""
    if input.ndim < 3 or groups <= 0 or input.shape[1] % groups:
        raise RuntimeError(
            f"The channels of an input of size {list(input.shape)} do not form {groups} groups"
        )
    _, channels, *sizes = input.shape
    return _rearranged(input, [groups, channels // groups, math.prod(sizes)], [1, 0, 2], [channels, *sizes])


def _block_axes(
    sizes: list[int], kernel_size: Any, dilation: Any, padding: Any, stride: Any
) -> list[PoolAxis]:
    axes = list(
        map(PoolAxis, sizes, *(per_axis(value, 2) for value in (kernel_size, stride, padding, dilation)))
    )
    for axis in axes:
        if min(axis.kernel, axis.stride, axis.dilation) <= 0 or axis.padding < 0:
            raise RuntimeError(
                "kernel size, stride and dilation should be positive, and padding not negative"
            )
        if axis.size >= 0 and axis.windows(False) < 1:
            raise RuntimeError(f"No sliding block of size {kernel_size} fits a spatial size of {sizes}")
    return axes


def unfold(input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    """`dilation` comes first and `stride` last; takes unbatched inputs; has a second derivative."""
    if lacks_batch(input, 2, "unfold"):
        return unfold(input.unsqueeze(0), kernel_size, dilation, padding, stride).squeeze(0)
    batch, channels, *sizes = input.shape
    axes = _block_axes(sizes, kernel_size, dilation, padding, stride)
    if fusable(input) and is_floating_point(input) and batch != 0:
        return fused_unfold(input, axes)
    taps = flat_taps([a.size + 2 * a.padding for a in axes], [a.taps(False) + a.padding for a in axes]).T
    shape = [batch, channels * taps.shape[0], taps.shape[1]]
    if batch == 0:
        return empty_result(shape, input)
    planes = pad_constant(input, [(axis.padding, axis.padding) for axis in axes], 0).flatten(2)
    return index_select(planes, 2, table_for(input, taps.ravel(), native.int64)).reshape(shape)


def _fold_by_padding(input: Tensor, channels: int, axes: list[PoolAxis]) -> Tensor:
    """Each tap of the kernel holds a spread-out image, shifted by the tap's place."""
    blocks = input.reshape([input.shape[0], channels, -1, *(axis.windows(False) for axis in axes)])
    images = []
    for number, taps in enumerate(itertools.product(*(range(axis.kernel) for axis in axes))):
        spread = spread_out(blocks[:, :, number], [axis.stride for axis in axes])
        starts = [tap * axis.dilation for tap, axis in zip(taps, axes)]
        rests = [
            a.size + 2 * a.padding - start - n for a, start, n in zip(axes, starts, list(spread.shape)[2:])
        ]
        images.append(pad_constant(spread, list(zip(starts, rests)), 0))
    return pad_constant(functools.reduce(add, images), [(-axis.padding, -axis.padding) for axis in axes], 0)


def fold(
    input: Tensor, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """`dilation` comes first and `stride` last; takes unbatched inputs."""
    if lacks_batch(input, 1, "fold"):
        return fold(input.unsqueeze(0), output_size, kernel_size, dilation, padding, stride).squeeze(0)
    sizes = per_axis(output_size, 2, "output_size")
    axes = _block_axes(sizes, kernel_size, dilation, padding, stride)
    channels, rest = divmod(input.shape[1], axes[0].kernel * axes[1].kernel)
    if rest or input.shape[2] != axes[0].windows(False) * axes[1].windows(False):
        raise RuntimeError(
            f"An input of size {list(input.shape)} does not hold the blocks of output_size={sizes}"
        )
    if 0 in input.shape:
        return empty_result([input.shape[0], channels, *sizes], input)
    if SECOND_DERIVATIVES or not is_floating_point(input):
        return _fold_by_padding(input, channels, axes)
    return fused_fold(input, axes)
