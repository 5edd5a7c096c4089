"""Taking complex tensors apart and putting them together. Real tensors are accepted where PyTorch does."""

from __future__ import annotations

import math
from typing import Any

from ..backend import ON_ONEFLOW, ON_PADDLE, Tensor, cast, native
from ..backend.common.sizes import as_contiguous
from ..core.conversion import is_complex
from ..core.dispatch import op
from ..core.dtypes import as_float
from ..operators.comparison import isnan
from ..operators.conjugates import conj
from ..operators.gathering import where
from ..operators.joining import unbind
from ..operators.operands import run_float
from ..operators.shapes import broadcast_tensors, transpose
from .complex_pair import ComplexPair


def _require_complex(name: str, input: Tensor) -> None:
    if not is_complex(input):
        raise RuntimeError(f"{name} is only supported for complex tensors")


@op
def complex(real: Tensor, imag: Tensor) -> Any:
    """A complex tensor from its two parts."""
    if ON_ONEFLOW:
        return ComplexPair(real, imag)
    return native.complex(*broadcast_tensors(real, imag))


@op
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """A complex tensor from lengths and angles."""
    return complex(abs * native.cos(angle), abs * native.sin(angle))


def view_as_complex(input: Tensor) -> Any:
    """Read the pairs along the last axis as complex numbers."""
    return native.as_complex(as_contiguous(input)) if ON_PADDLE else ComplexPair(*unbind(input, -1))


def view_as_real(input: Tensor) -> Tensor:
    """Read complex numbers as pairs along a new last axis."""
    _require_complex("view_as_real", input)
    return native.as_real(as_contiguous(input)) if ON_PADDLE else input.view_as_real()


def imag(input: Tensor) -> Tensor:
    """The imaginary part of a complex tensor."""
    _require_complex("imag", input)
    return native.imag(input) if ON_PADDLE else input.imag


@op
def angle(input: Tensor) -> Tensor:
    """The argument of complex numbers, which is 0 or pi for real ones."""
    if is_complex(input):
        return native.angle(input)
    flat = run_float(lambda wide: native.sign(wide) * 0 + cast(wide < 0, wide.dtype) * math.pi, input)
    return where(isnan(input), as_float(input).detach(), flat)


@op
def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of the last two axes."""
    return conj(transpose(input, -2, -1) if input.ndim else input)
