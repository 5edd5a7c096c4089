"""Tensor attributes that Paddle has, with another meaning."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import paddle

from ..common.aliases import note_detached
from ..common.attributes import attribute
from ..common.features import uses
from ..common.registry import original
from ..common.swapped_data import note_data_read, note_new_data
from ..framework import Tensor
from .gradients import separate_alias, set_grad
from .primitives import to_numpy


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


@attribute("data")
def data(input: Tensor) -> Tensor:
    """Writes to `data` between the forward and the backward pass are allowed."""
    if not isinstance(input, Tensor):
        return input.detach()
    if uses("a data swap"):
        note_data_read(input)
    return note_detached(separate_alias(input), input)


def set_data(target: Tensor, value: Tensor) -> None:
    """Point a tensor at the memory of another. If it is a gradient, so does its owner."""
    if not isinstance(value, Tensor):
        raise TypeError(f"Variable data has to be a tensor, but got {type(value).__name__}")
    if uses("a data swap") and target.requires_grad:
        note_new_data(target, separate_alias(target), value)
    original(Tensor, "data").__set__(target, value)
    owner = vars(target).get("_gradient_of")
    if owner is not None:
        set_grad(owner, value)


def shared_array(input: Tensor) -> np.ndarray:
    """The array shares the memory of a tensor on the CPU."""
    if input.place.is_cpu_place() and input.dtype is not paddle.bfloat16 and 0 not in input.shape:
        array = np.from_dlpack(input.detach())
        if array.flags.writeable:  # older NumPy releases only lend it for reading
            return array
    return to_numpy(input)


def data_address(input: Tensor) -> int:
    return input.data_ptr()


def detach_in_place(input: Tensor) -> Tensor:
    return input.detach_()


def memory_address(tensor: Tensor) -> int:
    return tensor.data_ptr()
