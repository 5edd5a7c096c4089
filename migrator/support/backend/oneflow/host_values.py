"""Reading values where that costs nothing."""

from __future__ import annotations

from typing import Any

from ..common.features import META
from ..common.meta import OnMeta
from ..framework import Tensor


def is_readable(input: Tensor) -> bool:
    """Say whether values can be read at little cost: not while tracing, and not from another device."""
    if META and isinstance(input, OnMeta):
        return False
    return not (input.is_cuda or input.is_lazy)


def readable_values(input: Tensor) -> Any:
    return input.numpy()
