"""Paddle's subscripts, with derivatives of any order."""

from __future__ import annotations

from typing import Any

from ..common.features import SECOND_DERIVATIVES
from ..common.higher_derivatives import as_linear, needs_any_order
from ..common.registry import original
from ..framework import Tensor
from .bridge import attach_backward

_own_getitem = original(Tensor, "__getitem__")


_own_setitem = original(Tensor, "__setitem__")


def getitem_at_any_order(input: Tensor, key: Any) -> Tensor:
    """A slice with a step has no second derivative."""
    if not SECOND_DERIVATIVES:
        return _own_getitem(input, key)
    parts = key if isinstance(key, tuple) else (key,)
    has_step = any(isinstance(part, slice) and part.step not in (None, 1) for part in parts)
    return as_linear(_own_getitem, input, key) if has_step else _own_getitem(input, key)


def setitem_at_any_order(target: Tensor, key: Any, value: Any) -> None:
    """A write has no second derivative, so the target gets the history of a written copy."""
    if not (isinstance(value, Tensor) and value.dtype == target.dtype and needs_any_order(target, value)):
        return _own_setitem(target, key, value)

    def written(base: Tensor, part: Tensor) -> Tensor:
        copy = base.clone()
        _own_setitem(copy, key, part)
        return copy

    result, memory = as_linear(written, target, value), target.detach()
    _own_setitem(memory, ..., result.detach())
    return target._inplace_assign(attach_backward([result], [memory], lambda grad: [grad])[0])
