"""Functions of one tensor, element by element."""

from __future__ import annotations

import math

from ..backend import ON_PADDLE, Tensor, cast, is_readable, kernel_exp, kernel_sqrt, native
from ..core.creation import full_like
from ..core.dispatch import op
from ..core.dtypes import as_float
from .gathering import masked_fill
from .operands import run_float


@op
def acos(input: Tensor) -> Tensor:
    """The native `acos` lacks kernels for some dtypes."""
    return run_float(native.acos, input)


@op
def acosh(input: Tensor) -> Tensor:
    """The native `acosh` lacks kernels for some dtypes."""
    return run_float(native.acosh, input)


@op
def asin(input: Tensor) -> Tensor:
    """The native `asin` lacks kernels for some dtypes."""
    return run_float(native.asin, input)


@op
def asinh(input: Tensor) -> Tensor:
    """The native `asinh` lacks kernels for some dtypes."""
    return run_float(native.asinh, input)


@op
def atan(input: Tensor) -> Tensor:
    """The native `atan` lacks kernels for some dtypes."""
    return run_float(native.atan, input)


@op
def atanh(input: Tensor) -> Tensor:
    """The native `atanh` lacks kernels for some dtypes."""
    return run_float(native.atanh, input)


@op
def cos(input: Tensor) -> Tensor:
    """The native `cos` lacks kernels for some dtypes."""
    return run_float(native.cos, input)


@op
def cosh(input: Tensor) -> Tensor:
    """The native `cosh` lacks kernels for some dtypes."""
    return run_float(native.cosh, input)


@op
def erf(input: Tensor) -> Tensor:
    """The native `erf` lacks kernels for some dtypes, and on Paddle's CPU goes beyond 1 in float32."""
    if ON_PADDLE and input.dtype is native.float32 and is_readable(input):
        return cast(native.erf(cast(input, native.float64)), native.float32)
    return run_float(native.erf, input)


@op
def exp(input: Tensor) -> Tensor:
    """The native `exp` lacks kernels for some dtypes, and Paddle's never reaches zero."""
    return run_float(kernel_exp, input)


@op
def expm1(input: Tensor) -> Tensor:
    """The native `expm1` lacks kernels for some dtypes."""
    return run_float(native.expm1, input)


@op
def log(input: Tensor) -> Tensor:
    """The native `log` lacks kernels for some dtypes."""
    return run_float(native.log, input)


@op
def log10(input: Tensor) -> Tensor:
    """The native `log10` lacks kernels for some dtypes."""
    return run_float(native.log10, input)


@op
def log1p(input: Tensor) -> Tensor:
    """The native `log1p` lacks kernels for some dtypes."""
    return run_float(native.log1p, input)


@op
def log2(input: Tensor) -> Tensor:
    """The native `log2` lacks kernels for some dtypes."""
    return run_float(native.log2, input)


@op
def reciprocal(input: Tensor) -> Tensor:
    """The native `reciprocal` lacks kernels for some dtypes."""
    return run_float(native.reciprocal, input)


@op
def rsqrt(input: Tensor) -> Tensor:
    """The native `rsqrt` lacks kernels for some dtypes."""
    return run_float(native.rsqrt, input)


@op
def sin(input: Tensor) -> Tensor:
    """The native `sin` lacks kernels for some dtypes."""
    return run_float(native.sin, input)


@op
def sinh(input: Tensor) -> Tensor:
    """The native `sinh` lacks kernels for some dtypes."""
    return run_float(native.sinh, input)


@op
def tan(input: Tensor) -> Tensor:
    """The native `tan` lacks kernels for some dtypes."""
    return run_float(native.tan, input)


@op
def tanh(input: Tensor) -> Tensor:
    """The native `tanh` lacks kernels for some dtypes."""
    return run_float(native.tanh, input)


@op
def sigmoid(input: Tensor) -> Tensor:
    """The native `sigmoid` lacks kernels for some dtypes."""
    return run_float(native.sigmoid, input)


@op
def sqrt(input: Tensor) -> Tensor:
    """The native `sqrt` lacks kernels for some dtypes, and Paddle's turns infinity into NaN."""
    return run_float(kernel_sqrt, input)


@op
def exp2(input: Tensor) -> Tensor:
    """The target lacks `exp2`."""
    return run_float(lambda wide: native.pow(full_like(wide, 2), wide), input)


@op
def sinc(input: Tensor) -> Tensor:
    """The normalised sinc, with a gradient of 0 at 0."""
    centre = input == 0
    angle = masked_fill(as_float(input), centre, 1) * math.pi
    return masked_fill(sin(angle) / angle, centre, 1)


@op
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`, which is NaN outside [0, 1] unless `eps` is given."""
    input = as_float(input)
    if eps is not None:
        input = masked_fill(masked_fill(input, input > 1 - eps, 1 - eps), input < eps, eps)
    return run_float(lambda wide: native.log(wide / (1 - wide)), input)


@op
def deg2rad(input: Tensor) -> Tensor:
    """Degrees to radians, for any dtype."""
    return run_float(lambda wide: wide * (math.pi / 180), input)


@op
def rad2deg(input: Tensor) -> Tensor:
    """Radians to degrees, for any dtype."""
    return run_float(lambda wide: wide * (180 / math.pi), input)
