"""Sampling grids."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ...backend import Tensor, cast, fused_grid_sample, native
from ...backend.common.fusing import fusable
from ...operators.gathering import gather, masked_fill
from ...operators.products import matmul
from ...operators.shapes import transpose
from .activations import hardtanh
from .basics import empty_result, listed, table_for
from .resize import cubic_weights


def affine_grid(theta: Tensor, size: Any, align_corners: bool | None = None) -> Tensor:
    """Does not align the corners by default, and puts an axis of size one at its centre."""
    batch, _, *sizes = listed(size)
    dims = len(sizes)
    if dims not in (2, 3) or list(theta.shape)[1:] != [dims, dims + 1]:
        raise ValueError(f"Affine matrices of shape {list(theta.shape)} do not fit the size {list(size)}")
    if min(sizes) <= 0 or batch == 0:
        raise ValueError(f"Expected non-zero, positive output size. Got {list(size)}")
    lines = [np.linspace(-1, 1, n) * ((n > 1) if align_corners else (n - 1) / n) for n in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1)
    moved = matmul(table_for(theta, points.reshape(-1, dims + 1)), transpose(theta, 1, 2))
    return moved.reshape([-1, *sizes, dims])


def _brought_inside(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    if size == 1:
        return position * 0
    if padding_mode == "reflection":
        edge, span = (0, size - 1) if align_corners else (-0.5, size)
        shifted = position - edge
        distance = native.where(shifted < 0, -shifted, shifted)
        bounces = (distance.detach() / span).floor()
        rest = distance - bounces * span
        position = native.where((bounces / 2).floor() * 2 == bounces, rest, span - rest) + edge
    return hardtanh(position, 0.0, size - 1.0)


def _axis_samples(
    coordinate: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The (index, weight) of each tap along one axis. A tap outside the input has weight zero."""
    position = (coordinate + 1) / 2 * (size - 1) if align_corners else ((coordinate + 1) * size - 1) / 2
    if mode != "bicubic":
        position = _brought_inside(position, size, padding_mode, align_corners)
    below = position.detach().floor()
    fraction = position - below
    if mode == "bilinear":
        taps = [(below, 1 - fraction), (below + 1, fraction)]
    elif mode == "nearest":
        odd = (below / 2).floor() * 2 != below
        up = native.logical_or(fraction > 0.5, native.logical_and(fraction == 0.5, odd))
        taps = [(below + cast(up, below.dtype), fraction * 0 + 1)]
    else:
        places = [
            _brought_inside(below + offset, size, padding_mode, align_corners) for offset in range(-1, 3)
        ]
        taps = list(zip(places, cubic_weights(fraction)))
    samples = []
    for place, weight in taps:
        outside = native.logical_not(native.logical_and(place >= 0, place < size))
        samples.append((cast(masked_fill(place, outside, 0), native.int64), masked_fill(weight, outside, 0)))
    return samples


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Does not align the corners by default; has every mode, in two and three dimensions."""
    if mode not in ("bilinear", "nearest", "bicubic") or padding_mode not in (
        "zeros",
        "border",
        "reflection",
    ):
        raise ValueError(f"grid_sample() has no mode {mode!r} with padding_mode {padding_mode!r}")
    batch, channels, *sizes = input.shape
    if len(sizes) not in (2, 3) or grid.ndim != input.ndim or grid.shape[-1] != len(sizes):
        raise RuntimeError(
            f"A grid of size {list(grid.shape)} does not fit an input of size {list(input.shape)}"
        )
    if grid.shape[0] != batch and min(grid.shape[0], batch) >= 0:
        raise RuntimeError("grid_sampler(): expected grid and input to have same batch size")
    shape = [batch, channels, *list(grid.shape)[1:-1]]
    if 0 in shape:
        return empty_result(shape, input, grid)
    aligned = bool(align_corners)
    if mode == "bilinear" and padding_mode != "reflection" and len(sizes) == 2 and fusable(input):
        return fused_grid_sample(input, grid, padding_mode, aligned)
    planes, points = input.flatten(2), grid.reshape([batch, 1, -1, len(sizes)])
    axes = [
        _axis_samples(points[:, :, :, len(sizes) - 1 - axis], size, mode, padding_mode, aligned)
        for axis, size in enumerate(sizes)
    ]
    total: Any = 0
    for corner in itertools.product(*axes):
        flat: Any = sum(index * math.prod(sizes[axis + 1 :]) for axis, (index, _) in enumerate(corner))
        values = gather(planes, 2, flat.expand([batch, channels, flat.shape[2]]))
        total = total + values * math.prod(weight for _, weight in corner)
    return total.reshape(shape)


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """The `torch` form numbers its modes."""
    mode = ("bilinear", "nearest", "bicubic")[interpolation_mode]
    return grid_sample(input, grid, mode, ("zeros", "border", "reflection")[padding_mode], align_corners)
