"""Paddle's side of creating, moving and writing tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import paddle

from ...unsafe.errors import refuse
from ..common.aliases import DETACHED
from ..common.features import MAY_TAKE_SECOND_DERIVATIVES, META, SECOND_DERIVATIVES
from ..common.grad_modes import needs_grad
from ..common.meta import Meta, meta_tensor
from ..common.registry import original
from ..common.sizes import as_contiguous
from ..framework import Tensor, cast
from .gradients import separate_alias
from .places import ACCELERATOR_COUNT, on_accelerator
from .subscripts import getitem_at_any_order, setitem_at_any_order

native_detach = original(Tensor, "detach")
native_getitem = getitem_at_any_order if MAY_TAKE_SECOND_DERIVATIVES else original(Tensor, "__getitem__")
native_setitem = setitem_at_any_order if MAY_TAKE_SECOND_DERIVATIVES else original(Tensor, "__setitem__")
_native_reshape = original(Tensor, "reshape")


def native_full(sizes: list[Any], value: Any, dtype: Any, place: Any) -> Tensor:
    if META and place is not None and place is Meta.device:
        return meta_tensor(sizes, dtype)
    return paddle.full(sizes, value, dtype, device=place if ACCELERATOR_COUNT else None)


def native_arange(start: int, end: int, step: int, place: Any) -> Tensor:
    if META and place is not None and place is Meta.device:
        return meta_tensor([len(range(start, end, step))], paddle.int64)
    return paddle.arange(start, end, step, paddle.int64, device=place if ACCELERATOR_COUNT else None)


def copy_of_array(array: np.ndarray) -> Tensor:
    return paddle.to_tensor(array)


def share_array(array: np.ndarray) -> Tensor:
    return paddle.from_dlpack(array) if paddle.in_dynamic_mode() else paddle.to_tensor(array)


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A copy of the values, from any device. bfloat16 becomes float32."""
    return original(Tensor, "numpy")(
        cast(tensor, paddle.float32) if tensor.dtype is paddle.bfloat16 else tensor
    )


def storage_layout(tensor: Tensor) -> tuple[tuple[int, ...], int]:
    """The strides and the offset, in elements."""
    return tuple(tensor.strides), tensor.offset // tensor.element_size()


def _strided(memory: Tensor, shape: list[int], strides: list[int], offset: int) -> Tensor:
    return paddle._C_ops.as_strided(original(Tensor, "detach")(memory), shape, strides, offset)


def overwrite(target: Tensor, value: Tensor) -> None:
    """Copy a value of the same shape and dtype into the memory of `target`."""
    if 0 < target.ndim <= 6:  # what the kernel takes
        native_setitem(target, ..., value)
        return
    if not target.is_contiguous():
        refuse("Paddle cannot write to a strided view with more than six axes; merge some axes first")
    row = _strided(target, [math.prod(target.shape)], [1], target.offset)
    native_setitem(row, ..., value.reshape([-1]))
    if needs_grad(target, value):
        row.stop_gradient = False
        target._inplace_assign(_native_reshape(row, target.shape) if target.ndim else native_getitem(row, 0))


def update_in_place(name: str, target: Tensor, other: Any) -> bool:
    """Try `+=`, `-=` or `*=` on float32 operands outside the graph, without a temporary."""
    if not (isinstance(other, Tensor) and target.shape == other.shape and target.is_contiguous()):
        return False
    getattr(paddle._C_ops, {"add": "add_", "sub": "subtract_", "mul": "multiply_"}[name])(target, other)
    return True


def native_select(tensor: Tensor, axis: int, index: Tensor) -> Tensor:
    """Pick entries along an axis by a vector of valid indices, for any dtype."""
    if on_accelerator(tensor) and not SECOND_DERIVATIVES and tensor.dtype is not paddle.int8:
        return paddle.gather(tensor, index, axis)  # a plug-in's `index_select` may read the index on the host
    if tensor.dtype in (paddle.uint8, paddle.int8, paddle.int16, paddle.float16):
        return native_getitem(as_contiguous(tensor), (slice(None),) * axis + (index,))
    return paddle.index_select(tensor, index, axis)


def settle(*tensors: Any) -> None:
    """Paddle's operators on host memory have finished when they return."""


def finish_backward() -> None:
    """Paddle's backward pass leaves nothing to put right."""


def replace_history(target: Tensor, value: Tensor) -> bool:
    """Point `target` at a copy of `value`, which spares the memory that the backward pass will read."""
    target._inplace_assign(value.clone())
    return True


def prepare_write(family: list[Tensor], is_whole: bool = True) -> None:
    """Paddle saves other tensors for the backward pass than PyTorch, so move a root and its views to a copy.

    The views lose their history, which the write gives back. If these are not the whole family, all stay on
    their memory, and only get a new count of writes.
    """
    root, *views = family
    if root.is_leaf or any(map(DETACHED.of, family)) or (views and not root.is_contiguous()):
        return
    offset = root.offset
    if is_whole:
        replace_history(root, root)
    else:
        separate_alias(root)._share_underline_tensor_to(root)
    for view in views:
        if 0 not in view.shape:
            view._inplace_assign(_strided(root, view.shape, view.strides, view.offset - offset + root.offset))
