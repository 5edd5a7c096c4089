"""What a copy of a tensor keeps besides its values: the memory that it shares, and its attributes."""

from __future__ import annotations

from typing import Any

from ..backend import ON_ONEFLOW, ON_PADDLE, Tensor, memory_address, place_of, storage_layout
from .dtypes import dtype_name, dtype_size

if ON_ONEFLOW:
    from ..backend.oneflow.tensor_attributes import Attributes


_BOOKKEEPING = ("_notes", "_memory", "_gradient_of", "_gradient_in_graph")


def memory_key(tensor: Tensor) -> Any:
    """Equal for tensors of one dtype that lie in one block of memory."""
    if 0 in tensor.shape:
        return id(tensor)
    start = memory_address(tensor) - storage_layout(tensor)[1] * dtype_size(tensor.dtype)
    return start, dtype_name(tensor.dtype), str(place_of(tensor))


def memory_span(tensor: Tensor) -> tuple[int, int]:
    """Where a tensor begins and ends in its block, in elements."""
    strides, offset = storage_layout(tensor)
    return offset, offset + 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides))


def attribute_table(tensor: Tensor) -> dict[str, Any]:
    """Where the attributes that code sets on a plain tensor are kept."""
    return vars(tensor) if ON_PADDLE else Attributes.of(tensor)


def own_attributes(tensor: Tensor) -> dict[str, Any]:
    table = vars(tensor) if ON_PADDLE or hasattr(tensor, "__dict__") else Attributes.find(tensor)
    return {name: value for name, value in table.items() if name not in _BOOKKEEPING}
