"""Arithmetic on two or three tensors or numbers, element by element."""

from __future__ import annotations

import math
import operator
from typing import Any

from ..backend import (
    ON_PADDLE,
    TENSOR_TYPES,
    Tensor,
    cast,
    is_readable,
    kernel_fmod,
    kernel_maximum,
    kernel_pow,
    kernel_trunc_divide,
    native,
)
from ..backend.common.dtype_groups import HALF_FLOATS, WHOLE_DTYPES
from ..backend.common.features import UNNAMED_OPTIONS, uses
from ..backend.common.grad_modes import needs_grad
from ..backend.common.registry import optional
from ..backend.common.sizes import is_void
from ..core.creation import full_like
from ..core.dispatch import op
from ..core.dtypes import as_float, result_type
from ..core.promotion import operands_as, promote
from .comparison import isfinite, isnan
from .gathering import masked_fill, where
from .operands import are_plain, run_float_pair, run_pair, run_wide, split_scales
from .shapes import broadcast_tensors


def _scaled_operand(other: Any, old: tuple[Any, ...], alpha: Any) -> Any:
    """Apply `alpha`, which old code passes in front of the operand."""
    if old:
        alpha, (other,) = other, old
    if not isinstance(alpha, TENSOR_TYPES) and alpha == 1:
        return other
    return mul(other, alpha) if isinstance(other, TENSOR_TYPES) else other * alpha


@op
def add(input: Any, other: Any, *old: Any, alpha: Any = 1) -> Tensor:
    """PyTorch's `add` promotes dtypes, and takes numbers and `alpha`."""
    other = _scaled_operand(other, old, alpha)
    return input + other if are_plain(input, other) else run_pair(operator.add, input, other)


@op
def sub(input: Any, other: Any, *old: Any, alpha: Any = 1) -> Tensor:
    """PyTorch's `sub` promotes dtypes, and takes numbers and `alpha`."""
    other = _scaled_operand(other, old, alpha)
    return input - other if are_plain(input, other) else run_pair(operator.sub, input, other)


@op
def rsub(input: Tensor, other: Any, alpha: Any = 1) -> Tensor:
    """`other - alpha * input`."""
    return sub(other, input, alpha=alpha)


def _run_scaling(run: Any, kernel: Any, input: Any, other: Any) -> Tensor:
    """A number that scales half-precision values is not rounded to them, as it may be out of their range."""
    for values, scale in ((input, other), (other, input)):
        if getattr(values, "dtype", None) in HALF_FLOATS and not getattr(scale, "ndim", 0):
            dtype = result_type(input, other)
            if dtype in HALF_FLOATS:
                return cast(kernel(*operands_as(native.float32, input, other)), dtype)
    return run(kernel, input, other)


@op
def mul(input: Any, other: Any) -> Tensor:
    """PyTorch's `mul` promotes dtypes, and takes numbers."""
    return input * other if are_plain(input, other) else _run_scaling(run_pair, operator.mul, input, other)


@op
def true_divide(input: Any, other: Any) -> Tensor:
    """Division that gives floats for any dtypes."""
    return _run_scaling(run_float_pair, operator.truediv, input, other)


@op
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """PyTorch's `div` promotes dtypes, takes numbers and can round."""
    if rounding_mode is None:
        return true_divide(input, other)
    rounded = optional(rounded_quotient, uses("rounding_mode=", "passing rounding_mode") or UNNAMED_OPTIONS)
    return rounded(input, other, rounding_mode)


def rounded_quotient(input: Any, other: Any, rounding_mode: str) -> Tensor:
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode != "trunc":
        raise RuntimeError(f"div expected rounding_mode None, 'trunc' or 'floor' but found {rounding_mode!r}")
    return run_pair(_quotient_towards_zero, input, other)


def _quotient_towards_zero(left: Tensor, right: Tensor) -> Tensor:
    if left.dtype not in WHOLE_DTYPES:
        return native.trunc(left / right)
    left, right = broadcast_tensors(left, right)
    if is_void(left):
        return left.clone()
    if is_readable(right) and bool((right == 0).any()):  # the kernel would end the process
        raise RuntimeError("ZeroDivisionError")
    return kernel_trunc_divide(left, right)


def _rest_towards_zero(left: Tensor, right: Tensor) -> Tensor:
    if left.dtype in WHOLE_DTYPES:
        return left - _quotient_towards_zero(left, right) * right
    fixed = broadcast_tensors(left.detach(), right.detach())
    rest = fixed[0].clone() if is_void(fixed[0]) else kernel_fmod(*fixed)
    if needs_grad(left):
        rest = rest + (left - left.detach())
    if needs_grad(right):
        rest = rest - (right - right.detach()) * native.trunc(fixed[0] / fixed[1])
    return rest


def _rounded_up(rest: Tensor, divisor: Tensor) -> Tensor:
    """Where division towards zero lies above division towards minus infinity."""
    return native.logical_and(rest != 0, native.logical_xor(rest < 0, divisor < 0))


def _is_traced_whole(tensor: Tensor) -> bool:
    """Arithmetic on the open sizes of a Paddle program, whose own operators round down."""
    return not isinstance(tensor, Tensor) and tensor.dtype in WHOLE_DTYPES


def _floored_quotient(left: Tensor, right: Tensor) -> Tensor:
    if ON_PADDLE and _is_traced_whole(left):
        return native.floor_divide(left, right)
    if left.dtype in WHOLE_DTYPES:
        quotient = _quotient_towards_zero(left, right)
        return quotient - cast(_rounded_up(left - quotient * right, right), left.dtype)
    # Taking the rest off first keeps 1 // 0.1 at 9.
    rest = _rest_towards_zero(left.detach(), right.detach())
    quotient = native.round((left - rest) / right) - cast(_rounded_up(rest, right), left.dtype)
    return where(right == 0, (left / right).detach(), quotient)


def _floored_rest(left: Tensor, right: Tensor) -> Tensor:
    if ON_PADDLE and _is_traced_whole(left):
        return native.remainder(left, right)
    rest = _rest_towards_zero(left, right)
    return where(_rounded_up(rest, right), rest + right, rest)


@op
def floor_divide(input: Any, other: Any) -> Tensor:
    """PyTorch's `floor_divide` promotes dtypes, and rounds towards minus infinity."""
    return run_pair(_floored_quotient, input, other)


@op
def fmod(input: Any, other: Any) -> Tensor:
    """The rest that has the sign of the dividend."""
    return run_pair(_rest_towards_zero, input, other)


@op
def remainder(input: Any, other: Any) -> Tensor:
    """The rest that has the sign of the divisor."""
    return run_pair(_floored_rest, input, other)


@op
def pow(input: Any, exponent: Any) -> Tensor:
    """PyTorch's `pow` promotes dtypes, takes a number as the base, and is exact for integers."""
    if type(exponent) in (int, float) and exponent and are_plain(input, exponent):
        if exponent == 2:
            return native.square(input)
        # Other numbers would lose precision on their way to a float64 kernel.
        if input.dtype == native.float32 or (-1024 < exponent < 1024 and exponent % 0.25 == 0):
            return native.pow(input, exponent)
    if isinstance(exponent, int) and exponent < 0 and result_type(input, exponent) in WHOLE_DTYPES:
        raise RuntimeError("Integers to negative integer powers are not allowed.")
    return run_pair(_power, input, exponent)


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    if is_void(base) or is_void(exponent):
        return base * exponent
    if base.dtype not in WHOLE_DTYPES:
        return kernel_pow(base, exponent)
    # The native kernels take integers through floats, so square and multiply.
    unit, rest = base.abs() == 1, exponent.abs()
    result = full_like(base * exponent, 1)
    for _ in range(int(rest.max().item()).bit_length()):
        half = kernel_trunc_divide(rest, full_like(rest, 2))
        result, base, rest = where(rest != half * 2, result * base, result), base * base, half
    return where(native.logical_or(unit, exponent >= 0), result, 0)


@op
def float_power(input: Any, exponent: Any) -> Tensor:
    """`pow` in double precision."""
    pair = (cast(one, native.float64) if isinstance(one, TENSOR_TYPES) else one for one in (input, exponent))
    return pow(*pair)


@op
def addcmul(input: Tensor, *operands: Any, value: Any = 1, **named: Tensor) -> Tensor:
    """`input + value * tensor1 * tensor2`; old code passes `value` in front of the tensors."""
    (first, second), scales = split_scales([*operands, *(named[key] for key in sorted(named))], 2)
    return add(input, mul(first, second), alpha=scales[0] if scales else value)


@op
def addcdiv(input: Tensor, *operands: Any, value: Any = 1, **named: Tensor) -> Tensor:
    """`input + value * tensor1 / tensor2`; old code passes `value` in front of the tensors."""
    (above, below), scales = split_scales([*operands, *(named[key] for key in sorted(named))], 2)
    return add(input, true_divide(above, below), alpha=scales[0] if scales else value)


@op
def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """Interpolate from the nearer end, so that both ends are exact."""
    step = sub(end, input)
    if not isinstance(weight, TENSOR_TYPES):
        return add(input, step, alpha=weight) if weight < 0.5 else sub(end, step, alpha=1 - weight)
    return where(weight < 0.5, addcmul(input, step, weight), addcmul(end, step, sub(weight, 1)))


def _pair_extreme(left: Tensor, right: Tensor, largest: bool) -> Tensor:
    return left + right if is_void(left) or is_void(right) else kernel_maximum(left, right, largest)


@op
def maximum(input: Any, other: Any) -> Tensor:
    """PyTorch's `maximum` promotes dtypes, and keeps NaN."""
    return run_pair(lambda left, right: _pair_extreme(left, right, True), input, other)


@op
def minimum(input: Any, other: Any) -> Tensor:
    """PyTorch's `minimum` promotes dtypes, and keeps NaN."""
    return run_pair(lambda left, right: _pair_extreme(left, right, False), input, other)


@op
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """`maximum` that passes over NaN."""
    return run_pair(lambda one, two: where(native.logical_or(two <= one, isnan(two)), one, two), input, other)


@op
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """`minimum` that passes over NaN."""
    return run_pair(lambda one, two: where(native.logical_or(one <= two, isnan(two)), one, two), input, other)


def _angle_of(rise: Tensor, run: Tensor) -> Tensor:
    rise, run = broadcast_tensors(rise, run)
    if is_void(rise):
        return rise + run
    if needs_grad(rise) or needs_grad(run):  # the native gradient at the origin is NaN
        origin = native.logical_and(rise == 0, run == 0)
        rise, run = where(origin, rise.detach(), rise), where(origin, run.detach(), run)
    return native.atan2(rise, run)


@op
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `atan2` broadcasts, promotes dtypes, and has no gradient at the origin."""
    return run_float_pair(_angle_of, input, other)


def _hypotenuse(one: Tensor, two: Tensor) -> Tensor:
    scale = maximum(one.abs(), two.abs()).detach()  # keeps the squares in range
    usable = native.logical_and(scale != 0, isfinite(scale))
    safe = where(usable, scale, 1)
    return where(usable, native.sqrt(native.square(one / safe) + native.square(two / safe)) * safe, scale)


@op
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """The length of the hypotenuse, without overflow in the squares."""
    return run_float_pair(_hypotenuse, input, other)


def _log_of_sum(one: Tensor, two: Tensor) -> Tensor:
    peak = maximum(one, two).detach()
    finite = isfinite(peak)
    shift = where(finite, peak, 0)
    total = native.exp(where(finite, one - shift, 0)) + native.exp(where(finite, two - shift, 0))
    return native.log(total) + peak


@op
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, also for infinite arguments."""
    return run_float_pair(_log_of_sum, input, other)


@op
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`logaddexp` in base 2."""
    return mul(logaddexp(mul(input, math.log(2)), mul(other, math.log(2))), 1 / math.log(2))


def _times_logarithm(factor: Tensor, argument: Tensor) -> Tensor:
    vanishes = native.logical_and(factor == 0, argument <= 0)
    return factor * native.log(where(vanishes, 1, argument))


@op
def xlogy(input: Any, other: Any) -> Tensor:
    """`input * log(other)`, which is 0 where `input` is."""
    return run_float_pair(_times_logarithm, input, other)


@op
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`."""
    return run_float_pair(lambda base, shift: base * _power(full_like(shift, 2), shift), input, other)


@op
def signbit(input: Tensor) -> Tensor:
    """Say where the sign is negative, also of -0."""
    wide = cast(input.detach(), native.float64)
    return native.logical_or(wide < 0, native.reciprocal(wide) < 0)


@op
def copysign(input: Tensor, other: Any) -> Tensor:
    """The size of `input` with the sign of `other`."""
    size, model = (as_float(one) for one in promote(input, other))
    return run_wide(lambda wide: where(signbit(model), wide.abs() * -1, wide.abs()), size)


@op
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """The step function, which takes `values` at 0."""
    wide = cast(input, native.float64)
    return where(wide == 0, values, masked_fill(full_like(input, 0), wide > 0, 1))
