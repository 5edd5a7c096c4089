"""Interpolation. Every mode is separable: along each axis, an output mixes a few taps of the input."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, cast, fused_resize, is_symbolic, native
from ...backend.common.fusing import fusable
from ...core.conversion import is_floating_point
from .basics import empty_result
from .pooling import adaptive_average
from .taps import mix_along

_SPATIAL_AXES_OF_MODE = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


def _cubic_near(distance: Any, a: float) -> Any:
    """Keys' cubic convolution kernel, for distances up to one."""
    return (distance * (a + 2) - (a + 3)) * distance * distance + 1


def _cubic_far(distance: Any, a: float) -> Any:
    """The same kernel, for distances from one to two."""
    return (((distance - 5) * distance + 8) * distance - 4) * a


def cubic_weights(fraction: Any) -> list[Any]:
    """The weights of the four taps around a point, for arrays or tensors."""
    rest = 1 - fraction
    return [
        _cubic_far(fraction + 1, -0.75),
        _cubic_near(fraction, -0.75),
        _cubic_near(rest, -0.75),
        _cubic_far(rest + 1, -0.75),
    ]


def _antialiased_taps(size: int, count: int, step: Any, mode: str) -> tuple[Any, Any]:
    """The filter widens with the step, and its weights inside the input sum to one."""
    stretch = max(float(step), 1.0)
    reach = {"bilinear": 1, "bicubic": 2, "lanczos": 3}[mode] * stretch
    centres = (np.arange(count)[:, None] + 0.5) * float(step)
    starts = np.maximum((centres - reach + 0.5).astype(int), 0)
    taps = starts + np.arange(2 * math.ceil(reach) + 1)
    distance = np.abs(taps + 0.5 - centres) / stretch
    if mode == "bilinear":
        weights = np.maximum(1 - distance, 0)
    elif mode == "bicubic":
        weights = np.where(
            distance < 1, _cubic_near(distance, -0.5), _cubic_far(distance, -0.5) * (distance < 2)
        )
    else:
        weights = np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)
    weights = weights * (taps < size)
    totals = weights.sum(1, keepdims=True)
    return np.where(weights != 0, taps, size), weights / np.where(totals == 0, 1, totals)


def _resize_taps(size: int, count: int, step: Any, mode: str, align_corners: bool) -> tuple[Any, Any]:
    """`step` is a NumPy scalar, since PyTorch finds its source positions in the tensor's precision."""
    outputs = np.arange(count, dtype=step.dtype)[:, None]
    half = step.dtype.type(0.5)
    if mode.startswith("nearest"):
        sources = (outputs if mode == "nearest" else outputs + half) * step
        return np.minimum(sources.astype(int), size - 1), None
    sources = outputs * step if align_corners else (outputs + half) * step - half
    if mode != "bicubic":
        sources = np.maximum(sources, 0)
    below = np.minimum(np.floor(sources), size - 1)
    fraction = np.clip(sources - below, 0, 1)
    if mode == "bicubic":
        offsets, weights = np.arange(-1, 3), cubic_weights(fraction)
    else:
        offsets, weights = np.arange(2), [1 - fraction, fraction]
    return np.clip(below.astype(int) + offsets, 0, size - 1), np.concatenate(weights, 1)


def _mix_bytes(input: Tensor, axis: int, taps: Any, weights: Any) -> Tensor:
    """PyTorch resizes uint8 images with 16-bit fixed-point weights, and rounds after each axis."""
    unit = 2.0 ** next((bits for bits in range(22) if weights.max() * 2 ** (bits + 1) + 0.5 >= 2**15), 22)
    mixed = mix_along(cast(input, native.float64), axis, taps, np.round(weights * unit) / unit)
    return cast((mixed + 0.5).floor().clip(0.0, 255.0), input.dtype)


def _resize_by_taps(
    input: Tensor, counts: list[int], factors: list[Any], mode: str, align_corners: bool, antialias: bool
) -> Tensor:
    nearest, in_bytes = mode.startswith("nearest"), input.dtype == native.uint8
    if not (is_floating_point(input) or in_bytes):
        raise NotImplementedError(f"interpolate is not implemented for {input.dtype}")
    number = np.float64 if input.dtype == native.float64 or (in_bytes and not nearest) else np.float32
    result = input
    for axis in reversed(range(2, input.ndim)):
        size, count, factor = input.shape[axis], counts[axis - 2], factors[axis - 2]
        if size == count and (factor is None or antialias or mode.endswith("linear")):
            continue
        if align_corners:
            step = number(size - 1) / number(count - 1) if count > 1 else number(0)
        else:
            step = number(size) / number(count) if factor is None else number(1 / factor)
        if antialias:
            taps, weights = _antialiased_taps(size, count, step, mode)
        else:
            taps, weights = _resize_taps(size, count, step, mode, align_corners)
        result = (_mix_bytes if in_bytes and not nearest else mix_along)(result, axis, taps, weights)
    return input.clone() if result is input else result


def _for_each_axis(value: Any, dims: int, name: str) -> list[Any]:
    listed = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    values = list(value) if listed else [value] * dims
    if len(values) != dims:
        raise ValueError(f"The input has {dims} spatial dimensions, but {name} has {len(values)}")
    return values


def _check_mode(mode: str, dims: int, align_corners: bool | None, antialias: bool) -> None:
    if mode in ("nearest", "nearest-exact", "area"):
        if align_corners is not None:
            raise ValueError("align_corners can only be set with the interpolating modes")
        fits = 1 <= dims <= 3
    else:
        fits = _SPATIAL_AXES_OF_MODE.get(mode) == dims
    if (antialias and _SPATIAL_AXES_OF_MODE.get(mode) != 2) or (mode == "lanczos" and not antialias):
        raise ValueError(f"antialias={antialias} does not go with mode {mode!r}")
    if not fits:
        raise NotImplementedError(f"Got {dims + 2}D input, which mode {mode!r} does not support")


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Samples at PyTorch's positions, also for fractional factors and an output of size one."""
    batch, channels, *sizes = input.shape
    _check_mode(mode, len(sizes), align_corners, antialias)
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size and scale_factor should be defined")
    aligned = bool(align_corners)
    factors: list[Any] = [None] * len(sizes)
    if size is None:
        factors = [float(factor) for factor in _for_each_axis(scale_factor, len(sizes), "scale_factor")]
        counts = [math.floor(old * factor) for old, factor in zip(sizes, factors)]
    else:
        counts = _for_each_axis(size, len(sizes), "size")
    if any(map(is_symbolic, sizes + counts)):
        return fused_resize(input, None if size is None else counts, factors, mode, aligned)
    counts = [int(count) for count in counts]
    if min(counts + sizes) <= 0:
        raise RuntimeError(f"Input and output sizes should be greater than 0, but got {sizes} and {counts}")
    if mode == "area":
        return adaptive_average(input, counts)
    if batch == 0 or channels == 0:
        return empty_result([batch, channels, *counts], input)
    # A factor matters only where the output size rounds it.
    factors = [
        None if recompute_scale_factor or factor is None or old * factor == count else factor
        for old, count, factor in zip(sizes, counts, factors)
    ]
    if mode == "nearest":
        if len(sizes) == 2 and sum(counts) <= 128:  # PyTorch's kernel for small images has two shortcuts
            factors = [None if new in (old, 2 * old) else f for old, new, f in zip(sizes, counts, factors)]
        plain = all(count % old == 0 for old, count in zip(sizes, counts))
    else:
        plain = mode == "bilinear" and not antialias and min(counts + sizes) > 1
    if plain and len(sizes) == 2 and not any(factors) and fusable(input) and is_floating_point(input):
        return fused_resize(input, counts, factors, mode, aligned)
    return _resize_by_taps(input, counts, factors, mode, aligned, antialias)


def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The old name of `interpolate`, with its sampling positions."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The old name of `interpolate` with the nearest neighbour."""
    return interpolate(input, size, scale_factor, "nearest")


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The old name of bilinear `interpolate`, which aligns the corners."""
    return interpolate(input, size, scale_factor, "bilinear", True)
