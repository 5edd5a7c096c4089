"""Making and reading the pairs that stand for complex tensors on OneFlow."""

from __future__ import annotations

from typing import Any

from ..linked import ComplexPair, Tensor, _require_complex, is_complex, unbind


def complex(real: Tensor, imag: Tensor) -> Any:
    """OneFlow has no complex dtype, so the two parts are kept as a pair."""
    return ComplexPair(real, imag)


def view_as_complex(input: Tensor) -> Any:
    """OneFlow has no complex dtype, so the two parts are kept as a pair."""
    return ComplexPair(*unbind(input, -1))


def view_as_real(input: Any) -> Tensor:
    """Stack the two parts along a new last axis."""
    _require_complex("view_as_real", input)
    return input.view_as_real()


def real(input: Any) -> Tensor:
    """The real part; a real tensor is its own."""
    return input.real if is_complex(input) else input


def imag(input: Any) -> Tensor:
    """The imaginary part of a complex value."""
    _require_complex("imag", input)
    return input.imag
