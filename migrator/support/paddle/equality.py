"""Paddle's `==` and `!=` take floats that differ by less than 1e-15 as equal."""

from __future__ import annotations

import sys
from typing import Any

import paddle

from ..linked import SUPPORT_ALIASES, TENSOR_TYPES, Tensor, original


def native_comparison(owner: Any, name: str) -> Any:
    """Migrated code and the support code get exact equality, from operators that have no tolerance."""
    own = original(owner, f"__{name}__")
    floats = (paddle.float32, paddle.float64)

    def compare(self: Tensor, other: Any) -> Any:
        if self.dtype not in floats or not isinstance(other, (int, float, *TENSOR_TYPES)):
            return own(self, other)
        names = sys._getframe(2).f_globals  # beyond the patched operator
        if "SUPPORT_VERSION" not in names and not any(
            hasattr(names.get(alias), "SUPPORT_VERSION") for alias in SUPPORT_ALIASES
        ):
            return own(self, other)
        if not isinstance(other, TENSOR_TYPES) and other == 0:
            same = paddle.logical_not(self.detach())
        else:
            same = paddle.logical_and(self <= other, self >= other)
        return same if name == "eq" else paddle.logical_not(same)

    return compare if name in ("eq", "ne") else own
