"""The error and gamma functions, and their relatives."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

from ..autograd.formula_gradients import via_numpy, with_gradient
from ..backend import Tensor, cast, native
from ..backend.common.grad_modes import needs_grad
from ..core.creation import zeros_like
from ..core.dispatch import op, op_named
from ..core.dtypes import as_float
from ..core.promotion import promote
from ..core.writes import fill_out
from ..operators.arithmetic import mul
from ..operators.elementwise import log1p
from ..operators.gathering import where
from ..operators.operands import run_float
from ..operators.rounding import clamp
from ..operators.shapes import broadcast_tensors
from .special_series import BERNOULLI_TERMS, host_incomplete_gamma, host_zeta


def in_double(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    if 0 in tuple(inputs[0].shape):
        return inputs[0].clone()
    return cast(function(*(cast(value, native.float64) for value in inputs)), inputs[0].dtype)


def with_slope(compute: Callable[..., Tensor], slope: Callable[..., Tensor], input: Tensor) -> Tensor:
    """An elementwise function that is computed in float64 and has the derivative `slope(x, result)`."""
    forward = functools.partial(in_double, compute)
    return with_gradient(forward, lambda grad, x, result: grad * slope(x, result), as_float(input))


def float_pair(input: Any, other: Any) -> Any:
    return broadcast_tensors(*(as_float(value) for value in promote(input, other)))


def _scaled_erfc(x: Tensor) -> Tensor:
    far = clamp(x, min=3.0)
    fraction = far
    for k in range(30, 0, -1):  # Laplace's continued fraction
        fraction = far + (k / 2) / fraction
    return where(x > 3, 1 / (math.sqrt(math.pi) * fraction), native.exp(x * x) * (1 - native.erf(x)))


def _erfc_values(x: Tensor) -> Tensor:
    return where(x > 3, native.exp(-x * x) * _scaled_erfc(x), 1 - native.erf(x))


@op
def erfc(input: Tensor) -> Tensor:
    """`1 - erf(x)`, accurate in the tail. Paddle has none."""
    return with_slope(_erfc_values, lambda x, y: -2 / math.sqrt(math.pi) * native.exp(-x * x), input)


@op
def special_erfcx(input: Tensor) -> Tensor:
    """`exp(x * x) * erfc(x)`, which the targets lack."""
    return with_slope(_scaled_erfc, lambda x, y: 2 * x * y - 2 / math.sqrt(math.pi), input)


def _erfinv_values(x: Tensor) -> Tensor:
    inside = x.abs() < 1
    return where(inside, native.erfinv(where(inside, x, 0.0)), where(x.abs() == 1, x * math.inf, math.nan))


@op
def erfinv(input: Tensor) -> Tensor:
    """The inverse error function. OneFlow's has no gradient."""
    return with_slope(_erfinv_values, lambda x, y: math.sqrt(math.pi) / 2 * native.exp(y * y), input)


@op
def special_ndtr(input: Tensor) -> Tensor:
    """The normal distribution function, which the targets lack."""
    return 0.5 * erfc(as_float(input) * -math.sqrt(0.5))


def _log_ndtr_values(x: Tensor) -> Tensor:
    t = x * math.sqrt(0.5)
    return where(x < -1, native.log(_scaled_erfc(-t) / 2) - t * t, native.log1p(-_erfc_values(t) / 2))


def _inverse_mills_ratio(x: Tensor) -> Tensor:
    return math.sqrt(2 / math.pi) / special_erfcx(x * -math.sqrt(0.5))


@op
def special_log_ndtr(input: Tensor) -> Tensor:
    """The logarithm of the normal distribution function, which the targets lack."""
    return with_slope(_log_ndtr_values, lambda x, y: _inverse_mills_ratio(x), input)


def _ndtri_values(p: Tensor) -> Tensor:
    tail = -native.sqrt(-2 * native.log(p))
    for _ in range(5):  # Newton's method, where 2p - 1 would lose the digits
        tail = tail - (_log_ndtr_values(tail) - native.log(p)) / _inverse_mills_ratio(tail)
    return where(native.logical_and(p > 0, p < 1e-5), tail, math.sqrt(2) * _erfinv_values(2 * p - 1))


@op
def special_ndtri(input: Tensor) -> Tensor:
    """The normal quantile function, which the targets lack."""
    return with_slope(_ndtri_values, lambda p, y: math.sqrt(2 * math.pi) * native.exp(y * y / 2), input)


@op
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the gamma function. OneFlow's gradient is always zero."""
    compute = functools.partial(run_float, native.lgamma)
    return with_gradient(compute, lambda grad, x, y: grad * digamma(x), as_float(input))


def _digamma_values(x: Tensor) -> Tensor:
    positive = where(x < 0, 1 - x, x)
    far = positive + 8
    series = zeros_like(x)
    for weight in reversed(BERNOULLI_TERMS):
        series = (series + weight) / (far * far)
    result = native.log(far) - 0.5 / far - series - sum(1 / (positive + k) for k in range(8))
    fraction = x - native.floor(x)
    reflected = where(fraction == 0, math.nan, result - math.pi / native.tan(math.pi * fraction))
    return where(x < 0, reflected, where(x == 0, -1 / x, result))


@op
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`. OneFlow has none."""
    return with_slope(_digamma_values, lambda x, y: special_polygamma(1, x), input)


def special_polygamma(n: int, input: Tensor, *, out: Any = None) -> Tensor:
    """A derivative of `digamma`, with the order first."""
    if n < 0:
        raise RuntimeError("polygamma(n, x) does not support negative n.")
    result = (
        special_zeta(n + 1.0, as_float(input)) * float((-1) ** (n + 1) * math.factorial(n))
        if n
        else digamma(input)
    )
    return result if out is None else fill_out(out, result)


@op_named("polygamma")
def tensor_polygamma(input: Tensor, n: int) -> Tensor:
    """A derivative of `digamma`. OneFlow has none."""
    return special_polygamma(n, input)


@op
def special_zeta(input: Any, other: Any) -> Tensor:
    """Hurwitz's zeta function, which the targets lack."""
    x, q = float_pair(input, other)

    def derive(grad: Tensor, *saved: Tensor) -> tuple[None, Tensor]:
        if needs_grad(x):
            raise NotImplementedError("the derivative for 'zeta' is not implemented in its first argument.")
        return None, -grad * x * special_zeta(x + 1, q)

    return with_gradient(functools.partial(in_double, functools.partial(via_numpy, host_zeta)), derive, x, q)


@op
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function. OneFlow has none."""
    if p < 1:
        raise RuntimeError("p has to be greater than or equal to 1")
    total: Any = sum(lgamma(as_float(input) - k / 2) for k in range(p))
    return total + p * (p - 1) / 4 * math.log(math.pi)


def _incomplete_gamma(input: Tensor, other: Tensor, upper: bool) -> Tensor:
    a, x = float_pair(input, other)

    def derive(grad: Tensor, *saved: Tensor) -> tuple[None, Tensor]:
        if needs_grad(a):
            raise NotImplementedError("the derivative for 'igamma' is not implemented in its first argument.")
        return None, (-grad if upper else grad) * native.exp((a - 1) * native.log(x) - x - lgamma(a))

    on_host = functools.partial(via_numpy, functools.partial(host_incomplete_gamma, upper=upper))
    return with_gradient(functools.partial(in_double, on_host), derive, a, x)


@op
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The regularised lower incomplete gamma function. OneFlow has none."""
    return _incomplete_gamma(input, other, False)


@op
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """The regularised upper incomplete gamma function. OneFlow has none."""
    return _incomplete_gamma(input, other, True)


@op
def special_entr(input: Tensor) -> Tensor:
    """`-x * log(x)`, which the targets lack."""
    return with_slope(
        lambda x: where(x == 0, 0.0, where(x < 0, -math.inf, -x * native.log(x))),
        lambda x, y: -1 - native.log(x),
        input,
    )


@op
def special_xlog1py(input: Any, other: Any) -> Tensor:
    """`x * log1p(y)`, and zero where x is, which the targets lack."""
    x, y = float_pair(input, other)
    return mul(x, log1p(where(native.logical_and(x == 0, native.logical_or(y <= -1, y == math.inf)), 0.0, y)))
