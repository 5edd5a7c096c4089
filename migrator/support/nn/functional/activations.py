"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

from ...backend import (
    ON_PADDLE,
    Tensor,
    cast,
    fused_gelu,
    fused_hardsigmoid,
    fused_hardswish,
    fused_hardtanh,
    fused_leaky_relu,
    fused_log_softmax,
    fused_prelu,
    fused_relu,
    fused_relu_,
    fused_silu,
    fused_softmax,
    kernel_exp,
    kernel_sum,
    native,
)
from ...backend.common.features import HALF_PRECISION, SECOND_DERIVATIVES
from ...backend.common.fusing import fusable, per_channel
from ...backend.common.long_sums import LANES, is_half_on_host, would_drift
from ...core.conversion import is_floating_point
from ...core.creation import zeros_like
from ...core.dispatch import op
from ...core.dtypes import as_dtype, as_float
from ...core.sampling import rand_like
from ...operators.gathering import masked_fill
from ...operators.reductions import amax, argmax
from ...operators.scattering import scatter
from .basics import along, applied_in_place


def _keep_above(input: Tensor, limit: float, value: float) -> Tensor:
    return masked_fill(input, input <= limit, value)


@op
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Keeps NaN, takes integers, and with `inplace=True` writes its input."""
    if inplace:
        return relu_(input)
    result = fused_relu(input)
    return _keep_above(input, 0, 0) if result is None else result


@op
def relu_(input: Tensor) -> Tensor:
    """Writes its input, also where that is a view or an earlier operator's gradient needs it."""
    result = fused_relu_(input)
    return applied_in_place(input, relu) if result is None else result


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Takes integers and `inplace`."""
    if inplace:
        return applied_in_place(input, _keep_above, threshold, value)
    return _keep_above(input, threshold, value)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """The gradient is zero at both bounds; takes integers and `inplace`."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    if inplace:
        return applied_in_place(input, hardtanh, min_val, max_val)
    if not is_floating_point(input):
        min_val, max_val = int(min_val), int(max_val)
    elif fusable(input):
        return fused_hardtanh(input, float(min_val), float(max_val))
    return masked_fill(_keep_above(input, min_val, min_val), input >= max_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Takes integers and `inplace`."""
    return hardtanh(input, 0.0, 6.0, inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The gradient at zero is the slope; the slope has a default; takes `inplace`."""
    if inplace:
        return applied_in_place(input, leaky_relu, negative_slope)
    result = fused_leaky_relu(input, float(negative_slope))
    return native.where(input > 0, input, input * negative_slope) if result is None else result


@op
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Takes inputs of any rank."""
    count, channels = math.prod(weight.shape), input.shape[1] if input.ndim > 1 else 1
    if count not in (1, channels):
        raise RuntimeError(
            f"Mismatch of parameter numbers and input channel size. Found parameter numbers = {count} "
            f"and channel size = {channels}."
        )
    if input.ndim > 1 and fusable(input) and 0 not in input.shape:
        return fused_prelu(input, weight.reshape([count]))
    slope = weight.reshape([]) if count == 1 else per_channel(weight, input)
    return native.where(input > 0, input, input * slope)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """Draws its slopes only when `training`, which is off by default."""
    if lower > upper:
        raise RuntimeError("Lower bound should be less than or equal to the upper bound")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    if inplace:
        return applied_in_place(input, rrelu, lower, upper, True)
    return native.where(input > 0, input, input * (rand_like(input) * (upper - lower) + lower))


def _exponential_unit(input: Tensor, alpha: float, rate: float) -> Tensor:
    positive = input > 0
    return native.where(positive, input, ((masked_fill(input, positive, 0) * rate).exp() - 1) * alpha)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`alpha` has a default; takes `inplace`."""
    if inplace:
        return applied_in_place(input, elu, alpha)
    if alpha > 0 and fusable(input):
        return native.nn.functional.elu(input, float(alpha))
    return _exponential_unit(input, alpha, 1.0)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The gradient stays finite for large inputs; takes `inplace`."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    return applied_in_place(input, celu, alpha) if inplace else _exponential_unit(input, alpha, 1 / alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Has a second derivative; takes `inplace`."""
    if inplace:
        return applied_in_place(input, selu)
    if fusable(input):
        return native.nn.functional.selu(input)
    return _exponential_unit(input, 1.6732632423543772, 1.0) * 1.0507009873554805


def _smooth_erf(input: Tensor) -> Tensor:
    """`erf` with higher derivatives: its value, plus the quadrature of its slope over a step of zero."""
    point = input.detach()
    step = input - point
    offset = math.sqrt(0.15)
    slope = 0
    for node, share in ((0.5 - offset, 5 / 18), (0.5, 8 / 18), (0.5 + offset, 5 / 18)):
        position = point + step * node
        slope = slope + (-position * position).exp() * (share * 2 / math.sqrt(math.pi))
    return native.erf(point) + step * slope


@op
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`approximate` is a string; has a second derivative."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    if fusable(input):
        return fused_gelu(input, approximate == "tanh")
    if approximate == "tanh":
        gate = ((input + input * input * input * 0.044715) * math.sqrt(2 / math.pi)).tanh()
    else:
        gate = (_smooth_erf if SECOND_DERIVATIVES else native.erf)(input * math.sqrt(0.5))
    return input * 0.5 * (gate + 1)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """The gradient stays finite far below zero; takes `inplace`."""
    if inplace:
        return applied_in_place(input, silu)
    result = fused_silu(input)
    return input * native.sigmoid(input) if result is None else result


def _traced_softplus(input: Tensor, threshold: float) -> Tensor:
    """paddle2onnx refuses the operator."""
    return native.where(input > threshold, input, native.log1p(native.clip(input, max=threshold).exp()))


@op
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Stays above zero far below it, where the native `log(1 + exp(x))` rounds to zero."""
    if ON_PADDLE and not isinstance(input, Tensor):
        return _traced_softplus(input * beta, threshold) / beta
    low = native.clip(input.detach() * beta, max=0.0)
    lost = native.log1p(low.exp()) - rounded_softplus(low)
    return native.nn.functional.softplus(input, float(beta), float(threshold)) + lost / beta


def rounded_softplus(input: Tensor) -> Tensor:
    """For uses that need no relative precision near zero."""
    if ON_PADDLE and not isinstance(input, Tensor):
        return _traced_softplus(input, 40.0)
    return native.nn.functional.softplus(input, 1.0, 40.0)


@op
def logsigmoid(input: Tensor) -> Tensor:
    """Stays finite far below zero; has a second derivative."""
    return -rounded_softplus(-input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Stays finite for large inputs; takes `inplace`."""
    return applied_in_place(input, mish) if inplace else input * rounded_softplus(input).tanh()


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """The slope is one sixth; takes `inplace`."""
    if inplace:
        return applied_in_place(input, hardsigmoid)
    return fused_hardsigmoid(input) if fusable(input) else (hardtanh(input, -3.0, 3.0) + 3) / 6


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Has a second derivative; takes `inplace`."""
    if inplace:
        return applied_in_place(input, hardswish)
    if fusable(input):
        return fused_hardswish(input)
    return masked_fill(input * hardsigmoid(input), input <= -3, 0)


@op
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Keeps NaN; has a second derivative."""
    return masked_fill(input, input.abs() <= lambd, 0)


@op
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Keeps NaN; has a second derivative."""
    if lambd < 0:
        raise RuntimeError(f"lambda must be greater or equal to 0, but found to be {lambd}.")
    return masked_fill(native.where(input > 0, input - lambd, input + lambd), input.abs() <= lambd, 0)


def softsign(input: Tensor) -> Tensor:
    """Takes integers; has a second derivative."""
    input = as_float(input)
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """Takes integers; has a second derivative."""
    input = as_float(input)
    return input - input.tanh()


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Checks that the axis can be halved; has a second derivative."""
    if input.ndim == 0:
        raise RuntimeError("glu does not support scalars because halving size must be even")
    half, odd = divmod(input.shape[dim], 2)
    if odd:
        raise RuntimeError(f"Halving dimension must be even, but dimension {dim} is size {input.shape[dim]}")
    return along(input, dim, 0, half) * native.sigmoid(along(input, dim, half, None))


def _normalised_exponential(input: Tensor, dim: int | None, dtype: Any, log: bool) -> Tensor:
    if dtype is not None:
        input = cast(input, as_dtype(dtype))
    rank = input.ndim
    if dim is None:
        dim = 0 if rank in (0, 1, 3) else 1
    if not -(rank or 1) <= dim < (rank or 1):
        raise IndexError(f"Dimension out of range (the tensor has {rank} dimensions, but got {dim})")
    if rank == 0:
        return _normalised_exponential(input.reshape([1]), 0, None, log).reshape([])
    if 0 in input.shape:
        return input.clone()
    if would_drift(input, input.shape[dim] // (2 * LANES if dim % rank == rank - 1 else 1)):
        return cast(_normalised_exponential(input, dim, native.float64, log), native.float32)
    if HALF_PRECISION and is_half_on_host(input):
        return cast(_normalised_exponential(input, dim, native.float32, log), input.dtype)
    result = (fused_log_softmax if log else fused_softmax)(input, dim % rank)
    if result is not None:
        return result
    shifted = input - amax(input.detach(), dim, True)
    powers = kernel_exp(shifted)
    totals = kernel_sum(powers, [dim % rank], True)
    return shifted - totals.log() if log else powers / totals


def _softmax_dtype(third: Any, dtype: Any) -> Any:
    """The third positional argument is `dtype` in `torch`, and a stack level in `torch.nn.functional`."""
    return dtype if third is None or type(third) is int else third


@op
def softmax(input: Tensor, dim: int | None = None, _stacklevel: Any = 3, dtype: Any = None) -> Tensor:
    """Picks PyTorch's axis when none is given, and gives masked entries exactly zero."""
    return _normalised_exponential(input, dim, _softmax_dtype(_stacklevel, dtype), False)


@op
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: Any = 3, dtype: Any = None) -> Tensor:
    """Picks PyTorch's axis when none is given, and has no floor at -64."""
    return _normalised_exponential(input, dim, _softmax_dtype(_stacklevel, dtype), True)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    """The softmax of the negated input, which the target has no function for."""
    return softmax(-(input if dtype is None else cast(input, as_dtype(dtype))), dim)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """Takes PyTorch's arguments, and a tensor as the temperature."""
    uniform = _keep_above(rand_like(logits), 0, 1e-20)
    soft = softmax((logits - (-uniform.log()).log()) / tau, dim)
    if not hard:
        return soft
    chosen = scatter(zeros_like(soft), dim, argmax(soft, dim, True), 1.0)
    return chosen + (soft - soft.detach())
