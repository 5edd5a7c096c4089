"""Switching to operators whose gradients can be differentiated. They are slower, so code asks for them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..backend import ON_PADDLE
from ..backend.common.features import SECOND_DERIVATIVES
from .oneflow_second_derivatives import allow_oneflow_second_derivatives
from .paddle_second_derivatives import allow_paddle_second_derivatives


@contextlib.contextmanager
def second_derivatives() -> Iterator[None]:
    """Most fused kernels have no second derivative, so other forms are used while this block runs."""
    (allow_paddle_second_derivatives if ON_PADDLE else allow_oneflow_second_derivatives)()
    SECOND_DERIVATIVES.append(True)
    try:
        yield
    finally:
        SECOND_DERIVATIVES.pop()


def allow_second_derivatives() -> None:
    """Most fused kernels have no second derivative, so other forms are used from now on."""
    with second_derivatives():
        SECOND_DERIVATIVES.append(True)
