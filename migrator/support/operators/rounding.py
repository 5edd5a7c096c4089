"""Signs, rounding and limits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, cast, kernel_step, native, place_of, to_numpy
from ..backend.common.dtype_groups import FULL_FLOATS, WHOLE_DTYPES
from ..backend.common.grad_modes import needs_grad
from ..core.conversion import is_complex
from ..core.dispatch import op
from ..core.dtypes import finfo
from ..core.from_data import tensor
from ..core.promotion import promote
from ..unsafe.errors import refuse
from .comparison import isnan
from .elementwise import exp2
from .gathering import masked_fill, where
from .operands import kernel_ready, named_result, run_wide


def _stepped(kernel: Any, input: Tensor) -> Tensor:
    return cast(kernel_step(kernel, kernel_ready(input)), input.dtype)


@op
def ceil(input: Tensor) -> Tensor:
    """The native `ceil` lacks kernels for some dtypes."""
    return input.clone() if input.dtype in WHOLE_DTYPES else _stepped(native.ceil, input)


@op
def floor(input: Tensor) -> Tensor:
    """The native `floor` lacks kernels for some dtypes."""
    return input.clone() if input.dtype in WHOLE_DTYPES else _stepped(native.floor, input)


@op
def trunc(input: Tensor) -> Tensor:
    """The native `trunc` lacks kernels for some dtypes."""
    return input.clone() if input.dtype in WHOLE_DTYPES else run_wide(native.trunc, input)


@op
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The native `round` lacks `decimals`, or kernels for some dtypes."""
    if input.dtype in WHOLE_DTYPES:
        return input.clone()
    if not decimals:
        return _stepped(native.round, input)
    wide, scale = promote(kernel_ready(input), 10.0 ** max(decimals, -decimals))
    result = round(wide * scale) / scale if decimals > 0 else round(wide / scale) * scale
    return cast(result, input.dtype)


@op
def frac(input: Tensor) -> Tensor:
    """The fractional part, which has the sign of the input."""
    return run_wide(lambda wide: wide - native.trunc(wide.detach()), input)


@op
def abs(input: Tensor) -> Tensor:
    """The native `abs` lacks kernels for some dtypes."""
    return native.abs(input) if is_complex(input) else run_wide(native.abs, input)


@op
def neg(input: Tensor) -> Tensor:
    """The native `neg` lacks kernels for some dtypes, or turns integers into floats."""
    if input.dtype == native.bool:
        raise RuntimeError("Negation of a bool tensor is not supported; use `~` or `logical_not()`")
    return run_wide(lambda wide: wide * -1, input)


@op
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    return input


@op
def square(input: Tensor) -> Tensor:
    """The native `square` lacks kernels for some dtypes, or turns integers into floats."""
    if input.dtype in FULL_FLOATS:
        return native.square(input)
    return run_wide(
        lambda wide: wide * wide, cast(input, native.int64) if input.dtype == native.bool else input
    )


@op
def sign(input: Tensor) -> Tensor:
    """PyTorch's `sign` keeps the dtype, and is 0 for NaN."""
    if input.dtype in WHOLE_DTYPES:
        wide = cast(input, native.int64)
        return cast(cast(wide > 0, native.int64) - cast(wide < 0, native.int64), input.dtype)
    return _stepped(native.sign, masked_fill(input, isnan(input), 0))


@op
def sgn(input: Tensor) -> Tensor:
    """`sign`, extended to complex numbers."""
    return native.sgn(input) if is_complex(input) else sign(input)


@op
def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """PyTorch's `clamp` promotes integers, keeps infinity and takes tensors as bounds."""
    if min is None and max is None:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    numbers = not isinstance(low, TENSOR_TYPES) and not isinstance(high, TENSOR_TYPES)
    if numbers and input.dtype in FULL_FLOATS and low <= high:
        return native.clip(input, float(low), float(high))
    result, *bounds = promote(input, *(bound for bound in (min, max) if bound is not None))
    dtype, result = result.dtype, kernel_ready(result)
    if min is not None:
        low = kernel_ready(bounds[0])
        result = where(native.logical_or(result < low, isnan(low)), low, result)
    if max is not None:
        high = kernel_ready(bounds[-1])
        result = where(native.logical_or(high < result, isnan(high)), high, result)
    return cast(result, dtype)


@op
def clamp_min(input: Tensor, min: Any) -> Tensor:
    """`clamp` from below."""
    return clamp(input, min)


@op
def clamp_max(input: Tensor, max: Any) -> Tensor:
    """`clamp` from above."""
    return clamp(input, None, max)


@op
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities; the defaults are 0 and the ends of the dtype's range."""
    if input.dtype in WHOLE_DTYPES:
        return input.clone()
    largest, wide = finfo(input.dtype).max, kernel_ready(input)
    result = masked_fill(input, isnan(input), nan or 0.0)
    result = masked_fill(result, wide == math.inf, largest if posinf is None else posinf)
    return masked_fill(result, wide == -math.inf, -largest if neginf is None else neginf)


@op
def frexp(input: Tensor) -> Any:
    """Split floats into `.mantissa` and an int32 `.exponent`."""
    exponent = tensor(np.asarray(np.frexp(to_numpy(input))[1]), dtype=native.int32, device=place_of(input))
    mantissa = cast(input, native.float64) / exp2(cast(exponent, native.float64) - 1) * 0.5
    return named_result("frexp", "mantissa", "exponent")(cast(mantissa, input.dtype), exponent)


@op
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The next float in the direction of `other`."""
    start, goal = promote(input, other)
    if start.dtype == native.bfloat16:
        refuse("nextafter is not available for bfloat16; use float32")
    result = tensor(np.asarray(np.nextafter(to_numpy(start), to_numpy(goal))), device=place_of(start))
    return result + where(start == goal, 0, start - start.detach()) if needs_grad(start) else result
