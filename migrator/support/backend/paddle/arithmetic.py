"""Paddle's arithmetic operators."""

from __future__ import annotations

import sys
from typing import Any, Callable

import paddle

from ..common.callers import is_migrated, is_support
from ..common.features import MAY_TAKE_SECOND_DERIVATIVES
from ..common.higher_derivatives import as_bilinear, by_formulas, when_recorded
from ..common.registry import original
from ..framework import TENSOR_TYPES, Tensor


def _quotient_way(swapped: bool = False) -> Callable[..., Tensor]:
    if swapped:
        return by_formulas(lambda grad, y, x: -(grad / y) * (x / y), lambda grad, y, x: grad / y)
    return by_formulas(lambda grad, x, y: grad / y, lambda grad, x, y: -(grad / y) * (x / y))


def native_arithmetic(owner: Any, name: str) -> Any:
    """Division has no third derivative."""
    own = original(owner, name)
    if MAY_TAKE_SECOND_DERIVATIVES and name in ("__truediv__", "__rtruediv__"):
        return when_recorded(_quotient_way(name == "__rtruediv__"), own)
    return own


def native_comparison(owner: Any, name: str) -> Any:
    """Paddle's `==` takes floats within 1e-15 as equal, so migrated and support code get an exact one."""
    own = original(owner, f"__{name}__")
    floats = (paddle.float32, paddle.float64)

    def compare(self: Tensor, other: Any) -> Any:
        if self.dtype not in floats or not isinstance(other, (int, float, *TENSOR_TYPES)):
            return own(self, other)
        names = sys._getframe(2).f_globals  # beyond the patched operator
        if not (is_support(names) or is_migrated(names)):
            return own(self, other)
        if not isinstance(other, TENSOR_TYPES) and other == 0 and isinstance(self, Tensor):
            same = paddle.logical_not(self.detach())
        else:
            same = paddle.logical_and(self <= other, self >= other)
        return same if name == "eq" else paddle.logical_not(same)

    return compare if name in ("eq", "ne") else own


def product_way(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """The second derivative crashes where the left operand is broadcast."""
    batches = [list(operand.shape)[:-2] for operand in args[:2]]
    is_plain = len(batches) < 2 or "out" in kwargs or not batches[1] or batches[0] == batches[1]
    return own(*args, **kwargs) if is_plain else as_bilinear(own, *args, **kwargs)
