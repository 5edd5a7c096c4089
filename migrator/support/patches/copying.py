"""Copying and pickling plain tensors."""

from __future__ import annotations

import copy
import warnings
from typing import Any

from ..backend import (
    ON_ONEFLOW,
    ON_PADDLE,
    Tensor,
    kernel_as_strided,
    native_detach,
    on_accelerator,
    set_grad,
    storage_layout,
    to_numpy,
)
from ..backend.common.aliases import VIEWS
from ..backend.common.callers import called_for_migrated_code
from ..backend.common.features import WRITES_IN_PLACE
from ..backend.common.grad_modes import no_grad
from ..backend.common.registry import original
from ..core.conversion import get_device
from ..core.dtypes import dtype_name
from ..core.from_data import tensor
from ..core.memory import attribute_table, memory_key, memory_span, own_attributes


def rebuild_tensor(values: Any, dtype: str, device: str, requires_grad: bool, attributes: Any = ()) -> Tensor:
    """What a pickled tensor is loaded with, if it requires gradients or has attributes."""
    return _with_state(tensor(values, dtype, device), requires_grad, attributes)


def _with_state(result: Tensor, requires_grad: bool, attributes: Any) -> Tensor:
    if requires_grad:
        result.requires_grad = True
    if attributes:
        attribute_table(result).update(attributes)
    return result


def _whole_block(source: Tensor) -> int:
    """How many elements of a tensor's block to copy. OneFlow tells only what its known views reach."""
    if ON_PADDLE:
        return source._holder_size() // source.element_size()
    return max(memory_span(one)[1] for one in VIEWS.of(source) or [source] if 0 not in one.shape)


def _copied_values(source: Tensor, memo: dict[Any, Any]) -> Tensor:
    """Views of one block of memory become views of one copy of it."""
    if not WRITES_IN_PLACE or 0 in source.shape or (ON_ONEFLOW and on_accelerator(source)):
        return native_detach(source).clone()
    key, end = memory_key(source), memory_span(source)[1]
    block = memo.get(key)
    if block is not None and block.shape[0] < end:
        warnings.warn(
            "TODO(migrate): M103 the copies of two views of one tensor do not share memory; "
            "copy their base first",
            stacklevel=2,
        )
    if block is None or block.shape[0] < end:
        size = max(end, _whole_block(source))
        block = memo[key] = kernel_as_strided(native_detach(source), [size], [1], 0).clone()
    return kernel_as_strided(block, list(source.shape), *storage_layout(source))


def patch_copying() -> None:
    """Copies keep `requires_grad` and attributes. A deep one has the gradient, a shallow one the memory."""
    own_reduce, own_copy = original(Tensor, "__reduce_ex__"), original(Tensor, "__deepcopy__")

    def reduce(self: Tensor, protocol: int) -> Any:
        if type(self) is Tensor and called_for_migrated_code("copy", "pickle"):
            attributes = own_attributes(self)
            if self.requires_grad or attributes or on_accelerator(self):
                form = (dtype_name(self.dtype), f"cuda:{get_device(self)}" if on_accelerator(self) else "cpu")
                return rebuild_tensor, (to_numpy(self), *form, self.requires_grad, attributes)
        return own_reduce(self, protocol)

    def shallow_copy(self: Tensor) -> Tensor:
        if type(self) is Tensor and called_for_migrated_code("copy"):
            return _with_state(self.detach(), self.requires_grad, own_attributes(self))
        return copy._reconstruct(self, None, *self.__reduce_ex__(4))  # type: ignore[attr-defined]

    def deep_copy(self: Tensor, memo: dict[Any, Any]) -> Tensor:
        if type(self) is Tensor and called_for_migrated_code("copy", "pickle"):
            with no_grad():
                result = memo[id(self)] = _copied_values(self, memo)
            _with_state(result, self.requires_grad, copy.deepcopy(own_attributes(self), memo))
            if self.requires_grad and self.is_leaf and self.grad is not None:
                set_grad(result, tensor(self.grad))
            return result
        return own_copy(self, memo) if own_copy else copy._reconstruct(self, memo, *self.__reduce_ex__(4))  # type: ignore[attr-defined]

    Tensor.__reduce_ex__, Tensor.__copy__, Tensor.__deepcopy__ = reduce, shallow_copy, deep_copy
