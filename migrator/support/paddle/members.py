"""Tensor attributes that Paddle has, with another meaning."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np
import paddle

from ..linked import (
    TENSOR_TYPES,
    Tensor,
    attribute,
    called_from_migrated_code,
    note_detached,
    on_import,
    op,
    original,
    replace_for_migrated_code,
    shared,
    tensor_size,
    tensor_text,
    to_numpy,
)


@shared
class Size(tuple):
    """A shape that is a tuple. Paddle's is a list."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        found = tuple.__getitem__(self, index)
        return Size(found) if type(index) is slice else found

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, (tuple, paddle.Size)) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Any:
        return Size(tuple(self) * count)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


SIZE_TYPES = (Size, paddle.Size)


def _patch_shape() -> None:
    """`shape` is a tuple."""
    own = original(Tensor, "shape").__get__

    def shape(self: Tensor) -> Any:
        return Size(own(self)) if called_from_migrated_code() else own(self)

    Tensor.shape = property(shape)


def _patch_size() -> None:
    """`size` is a method that gives a tuple. Paddle's is the number of elements, which can be called."""
    for owner in TENSOR_TYPES:

        def size(self: Tensor, own: Any = original(owner, "size").__get__) -> Any:  # noqa: B008
            return (
                functools.partial(tensor_size.__wrapped__, self) if called_from_migrated_code() else own(self)
            )

        owner.size = property(size)


def _separate_alias(tensor: Tensor) -> Tensor:
    """A tensor on the same memory, whose writes Paddle does not count and which it never empties."""
    if not (tensor.is_dense() and tensor._is_initialized() and tensor.is_contiguous()):
        return original(Tensor, "detach")(tensor)
    alias = paddle._C_ops.empty(tensor.shape, tensor.dtype, tensor.place)
    tensor._share_buffer_to(alias)
    return alias


@attribute("data")
def data(input: Tensor) -> Tensor:
    """Writes to `data` between the forward and the backward pass are allowed."""
    if not isinstance(input, Tensor):
        return input.detach()
    return note_detached(_separate_alias(input), input)


def set_data(target: Tensor, value: Tensor) -> None:
    """Point a tensor at the memory of another. If it is a gradient, so does its owner."""
    if not isinstance(value, Tensor):
        raise TypeError(f"Variable data has to be a tensor, but got {type(value).__name__}")
    original(Tensor, "data").__set__(target, value)
    owner = vars(target).get("_gradient_of")
    if owner is not None:
        set_grad(owner, value)


class _GradientInGraph:
    """An assigned gradient that has a history, which Paddle's own `grad` cannot hold. It is never copied."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> Any:
        return type(None), ()


@attribute("grad")
def grad(input: Tensor) -> Tensor | None:
    """A gradient is outside the graph, can be written to, and keeps its values when `grad` is reset."""
    gradient = input.grad
    if gradient is None:
        return None
    assigned = vars(input).get("_gradient_in_graph")
    if assigned is not None and gradient._is_shared_buffer_with(assigned.tensor):
        return assigned.tensor
    alias = _separate_alias(gradient)
    alias._gradient_of = input
    return alias


def set_grad(target: Tensor, value: Tensor | None) -> None:
    if value is not None and (value.shape != target.shape or value.dtype != target.dtype):
        raise RuntimeError("an assigned gradient must have the shape and the dtype of its tensor")
    value = None if value is None else value.contiguous()
    alias = None if value is None else _separate_alias(value)
    if value is not None and not value.stop_gradient:
        target._gradient_in_graph = _GradientInGraph(value)
    else:
        vars(target).pop("_gradient_in_graph", None)
    if target.grad is not None:
        target.clear_gradient(False)
    if alias is not None:
        target._copy_gradient_from(alias)


@op
def numpy(input: Tensor, *, force: bool = False) -> np.ndarray:
    """The array shares the memory of a tensor on the CPU."""
    if input.place.is_cpu_place() and input.dtype is not paddle.bfloat16 and 0 not in input.shape:
        array = np.from_dlpack(input.detach())
        if array.flags.writeable:  # older NumPy releases only lend it for reading
            return array
    return to_numpy(input)


def data_ptr(input: Tensor) -> int:
    return input.data_ptr()


@op
def detach_(input: Tensor) -> Tensor:
    """Paddle has only the method."""
    return input.detach_()


@op
def is_pinned(input: Tensor) -> bool:
    """The target lacks it."""
    return input.place.is_cuda_pinned_place()


@on_import
def _patch_contiguous() -> None:
    """Paddle's `contiguous` moves the view itself to new memory, which cuts it off from its base."""
    own = original(Tensor, "contiguous")

    def contiguous(self: Tensor) -> Tensor:
        if self.is_contiguous():
            return self
        ours = called_from_migrated_code() or "SUPPORT_VERSION" in sys._getframe(1).f_globals
        return own(self.clone() if ours else self)

    Tensor.contiguous = contiguous


@on_import
def _patch_parameter_text() -> None:
    for name in ("__repr__", "__str__"):
        parameter = paddle.base.framework.EagerParamBase
        replace_for_migrated_code(parameter, name, lambda self: f"Parameter containing:\n{tensor_text(self)}")
