"""Normalisation."""

from __future__ import annotations

import math
from typing import Any

from ...backend import (
    ON_PADDLE,
    Tensor,
    cast,
    fused_batch_norm,
    fused_group_norm,
    fused_layer_norm,
    fused_rms_norm,
    is_readable,
    kernel_mean,
    native,
    on_accelerator,
)
from ...backend.common.features import HALF_PRECISION
from ...backend.common.fusing import fusable, per_channel, scale_and_shift
from ...backend.common.grad_modes import no_grad
from ...backend.common.long_sums import LANES, for_long_sum, is_half_on_host, terms_along, would_drift
from ...backend.common.sizes import sizes_of
from ...core.conversion import is_floating_point
from ...core.dtypes import as_float, finfo
from ...core.writes import assign
from .basics import along, empty_result, listed
from .padding import pad_constant


def _widened(input: Tensor) -> Tensor:
    """Statistics of half-precision values are taken in float32."""
    return cast(input, native.float32) if input.dtype in (native.float16, native.bfloat16) else input


def _standardise(input: Tensor, axes: list[int], eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The standardised values, with the mean and the biased variance. They may have a wider dtype."""
    wide = _widened(input)
    if ON_PADDLE:  # the gradient of a broadcast is a sum too
        wide = for_long_sum(wide, terms_along(wide, axes))
    mean = kernel_mean(wide, axes, True)
    centred = wide - mean
    if ON_PADDLE and is_readable(wide):  # what the first pass lost would be all of a flat image's spread
        rest = kernel_mean(centred.detach(), axes, True)
        mean, centred = mean + rest, centred - rest
    variance = kernel_mean(centred * centred, axes, True)
    return centred * native.rsqrt(variance + eps), mean, variance


def scale_channels(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    return scale_and_shift(input, *(v if v is None else per_channel(v, input) for v in (weight, bias)))


def _check_channels(input: Tensor, *vectors: Tensor | None) -> None:
    if input.ndim < 2:
        raise RuntimeError(f"Expected at least 2 dimensions for input tensor but received {input.ndim}")
    channels = input.shape[1]
    for vector in vectors:
        if vector is not None and math.prod(vector.shape) != channels:
            raise RuntimeError(
                f"Expected {channels} values, one for each channel, but got {list(vector.shape)}"
            )


def track(running: Tensor | None, value: Tensor, momentum: float) -> None:
    if running is not None:
        with no_grad():
            fresh = cast(value.detach().reshape(list(running.shape)), running.dtype)
            assign(running, running * (1 - momentum) + fresh * momentum)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`momentum` weighs the new batch, the running variance is unbiased, and each vector is optional."""
    shape = list(input.shape)
    if 0 in shape:
        return empty_result(shape, input, weight, bias)
    _check_channels(input, running_mean, running_var, weight, bias)
    count = shape[0] * math.prod(shape[2:])
    if training and count == 1 and min(shape) > 0:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {shape}")
    if not training and (running_mean is None or running_var is None):
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    is_long = training and would_drift(input, shape[0] + count // shape[0] // LANES)
    needs_widening = is_long or (HALF_PRECISION and is_half_on_host(input))
    if fusable(input) and (running_mean is None) == (running_var is None) and not needs_widening:
        result = fused_batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
        if result is not None:
            return result
    if training:
        result, mean, variance = _standardise(input, [0, *range(2, len(shape))], eps)
        track(running_mean, mean, momentum)
        track(running_var, variance * (count / (count - 1)), momentum)
    else:
        scale = native.rsqrt(running_var + eps)  # type: ignore[operator]
        result = scale_channels(scale_channels(input, None, -running_mean), scale, None)  # type: ignore[operator]
    return cast(scale_channels(result, weight, bias), input.dtype)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Tracks and uses running statistics."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    _check_channels(input, running_mean, running_var, weight, bias)
    shape = list(input.shape)
    if all(size == 1 for size in shape[2:]):
        raise ValueError(f"Expected more than 1 spatial element when training, got input size {shape}")
    if 0 in shape or (running_mean is None and running_var is None):
        return group_norm(input, shape[1] or 1, weight, bias, eps)
    result, mean, variance = _standardise(input, list(range(2, len(shape))), eps)
    count = math.prod(shape[2:])
    track(running_mean, mean.mean(0), momentum)
    track(running_var, variance.mean(0) * (count / (count - 1)), momentum)
    return cast(scale_channels(result, weight, bias), input.dtype)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Takes PyTorch's argument order; has a second derivative."""
    _check_channels(input, weight, bias)
    shape = list(input.shape)
    if shape[1] % num_groups:
        raise RuntimeError(
            f"Expected the channels of an input of size {shape} to divide into {num_groups} groups"
        )
    if 0 in shape:
        return empty_result(shape, input, weight, bias)
    result = fused_group_norm(input, int(num_groups), weight, bias, eps) if fusable(input) else None
    if result is not None:
        return result
    shape = sizes_of(input)
    grouped = input.reshape([shape[0], num_groups, math.prod(shape[1:]) // num_groups])
    return cast(scale_channels(_standardise(grouped, [2], eps)[0].reshape(shape), weight, bias), input.dtype)


def _normalised_axes(input: Tensor, normalized_shape: Any, *vectors: Tensor | None) -> list[int]:
    sizes = (
        list(normalized_shape) if isinstance(normalized_shape, (tuple, list)) else listed(normalized_shape)
    )
    shape = list(input.shape)
    first = len(shape) - len(sizes)
    if not sizes or shape[first:] != sizes:
        raise RuntimeError(f"normalized_shape={sizes} does not fit an input of size {shape}")
    for vector in vectors:
        if vector is not None and list(vector.shape) != sizes:
            raise RuntimeError(f"Expected weight and bias of size {sizes}, but got {list(vector.shape)}")
    return list(range(first, len(shape)))


def layer_norm(
    input: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """Takes any `eps` and a weight without a bias; has a second derivative."""
    axes = _normalised_axes(input, normalized_shape, weight, bias)
    if 0 in input.shape:
        return empty_result(list(input.shape), input, weight, bias)
    result = fused_layer_norm(input, axes[0], weight, bias, eps) if fusable(input) else None
    if result is None:
        return cast(scale_and_shift(_standardise(input, axes, eps)[0], weight, bias), input.dtype)
    return result


def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`eps` defaults to the dtype's; neither target has a CPU kernel."""
    axes = _normalised_axes(input, normalized_shape, weight)
    if 0 in input.shape:
        return empty_result(list(input.shape), input, weight)
    wide = _widened(input)
    eps = finfo(wide.dtype).eps if eps is None else eps
    if on_accelerator(input) and fusable(input) and (weight is None or weight.dtype == input.dtype):
        fused = fused_rms_norm(input, list(input.shape)[input.ndim - len(axes) :], weight, eps)
        if fused is not None:
            return fused
    if ON_PADDLE:
        wide = for_long_sum(wide, terms_along(wide, axes) // 8)
    result = wide * native.rsqrt(kernel_mean(wide * wide, axes, True) + eps)
    return scale_and_shift(cast(result, input.dtype), weight, None)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Takes three or more axes."""
    if input.ndim < 3:
        raise ValueError(f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)")
    if 0 in input.shape:
        return input
    squares = pad_constant(input * input, [(size // 2, (size - 1) // 2)] + [(0, 0)] * (input.ndim - 2), 0)
    total: Any = sum(along(squares, 1, start, start + input.shape[1]) for start in range(size))
    mean = total / size if is_floating_point(input) else (as_float(total) / size).floor()
    return as_float(input) / (mean * alpha + k) ** beta


def _weights_first(function: Any) -> Any:
    """The `torch` form takes the weight and bias before the running statistics."""

    def normalise(
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        *args: Any,
        cudnn_enabled: bool = True,
        **kwargs: Any,
    ) -> Tensor:
        return function(input, running_mean, running_var, weight, bias, *args[:3], **kwargs)

    return normalise


torch_batch_norm = _weights_first(batch_norm)
torch_instance_norm = _weights_first(instance_norm)
