"""Comparisons, logic and bits."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable

from ..backend import Tensor, kernel_bitwise, native
from ..backend.common.dtype_groups import WHOLE_DTYPES
from ..backend.common.sizes import is_void
from ..core.conversion import is_complex
from ..core.creation import full_like
from ..core.dispatch import op
from ..core.dtypes import as_float
from ..core.promotion import promote
from .operands import kernel_ready, run_pair


def _compared(relation: Callable[[Tensor, Tensor], Tensor], input: Any, other: Any) -> Tensor:
    left, right = promote(input, other)
    return relation(kernel_ready(left), kernel_ready(right))


@op
def eq(input: Any, other: Any) -> Tensor:
    """PyTorch's `eq` promotes dtypes, and takes numbers."""
    return _compared(operator.eq, input, other)


@op
def ne(input: Any, other: Any) -> Tensor:
    """PyTorch's `ne` promotes dtypes, and takes numbers."""
    return _compared(operator.ne, input, other)


@op
def lt(input: Any, other: Any) -> Tensor:
    """PyTorch's `lt` promotes dtypes, and takes numbers."""
    return _compared(operator.lt, input, other)


@op
def le(input: Any, other: Any) -> Tensor:
    """PyTorch's `le` promotes dtypes, and takes numbers."""
    return _compared(operator.le, input, other)


@op
def gt(input: Any, other: Any) -> Tensor:
    """PyTorch's `gt` promotes dtypes, takes numbers, and is False for NaN."""
    return _compared(operator.lt, other, input)


@op
def ge(input: Any, other: Any) -> Tensor:
    """PyTorch's `ge` promotes dtypes, takes numbers, and is False for NaN."""
    return _compared(operator.le, other, input)


def holds_everywhere(mask: Tensor) -> bool:
    return is_void(mask) or bool(mask.all().item())


@op
def equal(input: Tensor, other: Tensor) -> bool:
    """PyTorch's `equal` compares whole tensors, and gives a Python bool."""
    return tuple(input.shape) == tuple(other.shape) and holds_everywhere(eq(input, other))


@op
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """PyTorch's `isclose` broadcasts, and takes any dtype."""
    left, right = (kernel_ready(as_float(one.detach())) for one in promote(input, other))
    distance = (left - right).abs()
    near = native.logical_and(isfinite(distance), distance <= right.abs() * rtol + atol)
    near = native.logical_or(near, eq(input, other))
    return native.logical_or(near, native.logical_and(isnan(left), isnan(right))) if equal_nan else near


@op
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """PyTorch's `allclose` broadcasts, and gives a Python bool."""
    return holds_everywhere(isclose(input, other, rtol, atol, equal_nan))


@op
def isnan(input: Tensor) -> Tensor:
    """The native `isnan` lacks kernels for some dtypes."""
    return native.isnan(kernel_ready(input))


@op
def isinf(input: Tensor) -> Tensor:
    """The native `isinf` lacks kernels for some dtypes."""
    return native.isinf(kernel_ready(input))


@op
def isfinite(input: Tensor) -> Tensor:
    """The native `isfinite` lacks kernels for some dtypes."""
    return native.isfinite(kernel_ready(input))


@op
def isposinf(input: Tensor) -> Tensor:
    """Say where a tensor is plus infinity."""
    return eq(input, math.inf)


@op
def isneginf(input: Tensor) -> Tensor:
    """Say where a tensor is minus infinity."""
    return eq(input, -math.inf)


@op
def isreal(input: Tensor) -> Tensor:
    """Say where a tensor has no imaginary part."""
    return native.imag(input) == 0 if is_complex(input) else full_like(input, True, dtype=native.bool)


def truth(tensor: Tensor) -> Tensor:
    """Read a tensor of any dtype as a mask."""
    return tensor if tensor.dtype == native.bool else kernel_ready(tensor) != 0


@op
def logical_not(input: Tensor) -> Tensor:
    """The native `logical_not` lacks kernels for some dtypes."""
    return native.logical_not(truth(input))


@op
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `logical_and` takes tensors of different dtypes."""
    return native.logical_and(truth(input), truth(other))


@op
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `logical_or` takes tensors of different dtypes."""
    return native.logical_or(truth(input), truth(other))


@op
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `logical_xor` takes tensors of different dtypes."""
    return native.logical_xor(truth(input), truth(other))


def _on_bits(name: str, input: Any, other: Any) -> Tensor:
    left, right = promote(input, other)
    if left.dtype not in WHOLE_DTYPES:
        raise RuntimeError(f"bitwise_{name} is not implemented for {left.dtype}")
    if left.dtype == native.bool and not name.endswith("shift"):
        return getattr(native, f"logical_{name}")(left, right)
    return kernel_bitwise(name, left, right)


@op
def bitwise_and(input: Any, other: Any) -> Tensor:
    """PyTorch's `bitwise_and` promotes dtypes, and takes numbers."""
    return _on_bits("and", input, other)


@op
def bitwise_or(input: Any, other: Any) -> Tensor:
    """PyTorch's `bitwise_or` promotes dtypes, and takes numbers."""
    return _on_bits("or", input, other)


@op
def bitwise_xor(input: Any, other: Any) -> Tensor:
    """PyTorch's `bitwise_xor` promotes dtypes, and takes numbers."""
    return _on_bits("xor", input, other)


@op
def bitwise_left_shift(input: Any, other: Any) -> Tensor:
    """PyTorch's `bitwise_left_shift` promotes dtypes, and takes numbers."""
    return _on_bits("left_shift", input, other)


@op
def bitwise_right_shift(input: Any, other: Any) -> Tensor:
    """PyTorch's `bitwise_right_shift` promotes dtypes, and takes numbers."""
    return _on_bits("right_shift", input, other)


@op
def bitwise_not(input: Tensor) -> Tensor:
    """Flip every bit of an integer or bool tensor."""
    if input.dtype == native.bool:
        return native.logical_not(input)
    if input.dtype not in WHOLE_DTYPES:
        raise RuntimeError(f"bitwise_not is not implemented for {input.dtype}")
    return run_pair(operator.sub, full_like(input, 255 if input.dtype == native.uint8 else -1), input)
