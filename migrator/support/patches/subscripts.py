"""Subscripts, which have no name to rewrite."""

from __future__ import annotations

from typing import Any

from ..backend import ON_PADDLE, TENSOR_TYPES, Tensor, native, native_getitem, native_setitem, settle
from ..backend.common.aliases import apart_from, note_view
from ..backend.common.callers import called_from_migrated_code
from ..backend.common.features import WATCHES_GRADIENTS, uses
from ..backend.common.registry import optional, original
from ..core.subscript_keys import WHOLE_AXIS, is_basic_key, split_key
from ..operators.subscripts import getitem, is_whole, setitem


def _get(self: Tensor, key: Any) -> Any:
    if is_basic_key(key):
        view = native_getitem(self, key)
        if WATCHES_GRADIENTS:
            view = apart_from(view, self)
        note_view(view, self)
        return view
    return (optional(getitem, uses("[]")) if called_from_migrated_code() else native_getitem)(self, key)


def _set(self: Tensor, key: Any, value: Any) -> Any:
    if not called_from_migrated_code():
        return native_setitem(self, key, value)
    if (
        type(value) in (int, float)
        and type(key) is int
        and self.dtype is native.float32
        and not self.requires_grad
    ):
        shape = self.shape
        if 0 < len(shape) <= 6 and 0 not in shape and 0 <= key < shape[0]:
            native_setitem(self, key, value)
            return settle(self)
    return setitem(self, key, value)


def _traced_subscript(own: Any) -> Any:
    def get(self: Any, key: Any) -> Any:
        if is_basic_key(key) or not called_from_migrated_code():
            return own(self, key)
        basic, advanced = split_key(key, self.ndim)
        view = self if is_whole(basic) else own(self, basic)
        rest: list[Any] = []
        taken = 0
        for axis, index in advanced.items():
            rest += [*[WHOLE_AXIS] * (axis - taken), index]
            taken = axis + (index.ndim if index.dtype is native.bool else 1)
        return own(view, tuple(rest)) if rest else view

    return get


def patch_reading_subscripts() -> None:
    Tensor.__getitem__ = _get
    if ON_PADDLE and uses("[]"):
        for traced in TENSOR_TYPES[1:]:
            traced.__getitem__ = _traced_subscript(original(traced, "__getitem__"))


def patch_writing_subscripts() -> None:
    Tensor.__setitem__ = _set
