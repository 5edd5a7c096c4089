"""Conjugates and real parts, which real tensors have too."""

from __future__ import annotations

from ..backend import ON_PADDLE, Tensor, native
from ..core.conversion import is_complex
from ..core.dispatch import op


@op
def conj(input: Tensor) -> Tensor:
    """The complex conjugate; a real tensor is its own."""
    return native.conj(input) if is_complex(input) else input


@op
def conj_physical(input: Tensor) -> Tensor:
    """`conj`, which the target always carries out at once."""
    return conj(input)


@op
def resolve_conj(input: Tensor) -> Tensor:
    """The target conjugates and negates at once, so there is nothing to resolve."""
    return input


def real(input: Tensor) -> Tensor:
    """The real part; a real tensor is its own."""
    if not is_complex(input):
        return input
    return native.real(input) if ON_PADDLE else input.real
