"""Taking complex tensors apart and putting them together. Real tensors are accepted where PyTorch does."""

from __future__ import annotations

import math

from ...linked import (
    Tensor,
    as_float,
    broadcast_tensors,
    cast,
    is_complex,
    isnan,
    native,
    op,
    transpose,
    where,
)
from .operands import _run_float


def _require_complex(name: str, input: Tensor) -> None:
    if not is_complex(input):
        raise RuntimeError(f"{name} is only supported for complex tensors")


@op
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """A complex tensor from its two parts."""
    return native.complex(*broadcast_tensors(real, imag))


@op
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """A complex tensor from lengths and angles."""
    return complex(abs * native.cos(angle), abs * native.sin(angle))


def view_as_complex(input: Tensor) -> Tensor:
    """Read the pairs along the last axis as complex numbers."""
    return native.as_complex(input.contiguous())


def view_as_real(input: Tensor) -> Tensor:
    """Read complex numbers as pairs along a new last axis."""
    _require_complex("view_as_real", input)
    return native.as_real(input.contiguous())


def real(input: Tensor) -> Tensor:
    """The real part; a real tensor is its own."""
    return native.real(input) if is_complex(input) else input


def imag(input: Tensor) -> Tensor:
    """The imaginary part of a complex tensor."""
    _require_complex("imag", input)
    return native.imag(input)


@op
def conj(input: Tensor) -> Tensor:
    """The complex conjugate; a real tensor is its own."""
    return native.conj(input) if is_complex(input) else input


@op
def resolve_conj(input: Tensor) -> Tensor:
    """The target conjugates and negates at once, so there is nothing to resolve."""
    return input


@op
def angle(input: Tensor) -> Tensor:
    """The argument of complex numbers, which is 0 or pi for real ones."""
    if is_complex(input):
        return native.angle(input)
    flat = _run_float(lambda wide: native.sign(wide) * 0 + cast(wide < 0, wide.dtype) * math.pi, input)
    return where(isnan(input), as_float(input).detach(), flat)


@op
def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of the last two axes."""
    return conj(transpose(input, -2, -1) if input.ndim else input)


@op
def conj_physical(input: Tensor) -> Tensor:
    """`conj`, which the target always carries out at once."""
    return conj(input)
