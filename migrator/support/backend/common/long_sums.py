"""When a CPU kernel's float32 total, which grows term by term, loses digits."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..framework import ON_PADDLE, Tensor, cast, native
from .dtype_groups import HALF_FLOATS

if ON_PADDLE:
    from ..paddle.host_values import is_readable
else:
    from ..oneflow.host_values import is_readable


LONG_SUM = 1024  # terms; up to here the error stays near 1e-5
LANES = 32  # a vectorised kernel keeps about this many totals for a row


def terms_along(tensor: Tensor, axes: Iterable[int]) -> int:
    shape = tensor.shape
    return math.prod([shape[axis] for axis in axes])


def would_drift(tensor: Tensor, terms: int) -> bool:
    return is_readable(tensor) and terms > LONG_SUM and tensor.dtype == native.float32


def for_long_sum(tensor: Tensor, terms: int) -> Tensor:
    """The tensor, in float64 if a total of so many of its elements would drift."""
    return cast(tensor, native.float64) if would_drift(tensor, terms) else tensor


def is_half_on_host(value: object) -> bool:
    """The CPU kernels for half precision add up in 16 bits, where they exist."""
    return isinstance(value, Tensor) and value.dtype in HALF_FLOATS and is_readable(value)
