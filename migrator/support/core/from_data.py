"""Tensors from Python data and NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import (
    HOST,
    TENSOR_TYPES,
    Tensor,
    cast,
    copy_of_array,
    default_place,
    moved,
    native,
    share_array,
    to_numpy,
)
from .conversion import to
from .creation import finish_creation, like
from .devices import creation_place
from .dispatch import op
from .dtypes import as_dtype, dtype_name, number_dtype, promote_types

_PLAIN_NUMBERS = frozenset({bool, int, float})


def _host_data(data: Any, dtypes: set[Any]) -> Any:
    """Replace the tensors in nested data by their values, and collect the dtypes of all elements."""
    if isinstance(data, Tensor):
        dtypes.add(data.dtype)
        return data.item() if all(size == 1 for size in data.shape) else to_numpy(data)
    if isinstance(data, (np.ndarray, np.generic)):
        dtypes.add(data.dtype.name)
        return data
    if isinstance(data, (str, bytes)):
        raise TypeError(f"a tensor cannot hold the text {data[:20]!r}")
    if not isinstance(data, Sequence) and not (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        dtypes.add(number_dtype(data))
        return data
    types = set(map(type, data))
    if types <= _PLAIN_NUMBERS:
        dtypes.update(number_dtype(kind()) for kind in types)
        return data
    return [_host_data(item, dtypes) for item in data]


def _holds_traced(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return bool(data) and any(map(_holds_traced, data[:8]))
    return isinstance(data, TENSOR_TYPES) and not isinstance(data, Tensor)


def tensor(
    data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False, **options: Any
) -> Tensor:
    """The dtype is inferred as in PyTorch, and one-element tensors in a list count as numbers."""
    dtype = as_dtype(dtype)
    if isinstance(data, TENSOR_TYPES):
        result = to(data.detach(), device=device, dtype=dtype, copy=True)
        return finish_creation(result, requires_grad, **options)
    if _holds_traced(data):
        return native.to_tensor(data, dtype=dtype)
    found: set[Any] = set()
    values = _host_data(data, found)
    if dtype is None:
        dtype = as_dtype(found.pop()) if found else number_dtype(0.0)
        for other in found:
            dtype = promote_types(dtype, as_dtype(other))
    name = dtype_name(dtype)
    array = np.asarray(values).astype("float32" if name == "bfloat16" else name, order="C", copy=False)
    result = moved(cast(copy_of_array(array), dtype), creation_place(device))
    return finish_creation(result, requires_grad, **options)


@op
def new_tensor(input: Tensor, data: Any, **options: Any) -> Tensor:
    """The result has the receiver's dtype and device."""
    return tensor(data, **like(input, options))


def from_numpy(ndarray: np.ndarray) -> Tensor:
    """The tensor shares the array's memory, and sees it as it is when each operator is called."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    as_dtype(ndarray.dtype.name)
    if not ndarray.dtype.isnative:
        raise ValueError("the array's byte order is not the machine's; convert it with astype()")
    if (
        ndarray.size == 0
        or not ndarray.flags.writeable
        or min(ndarray.strides, default=1) <= 0 < ndarray.ndim
    ):
        return tensor(ndarray, device=HOST)
    return share_array(ndarray)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """A tensor keeps its graph, and an array of the right dtype is shared."""
    if isinstance(data, np.ndarray) and (dtype is None or dtype_name(as_dtype(dtype)) == data.dtype.name):
        data, device = from_numpy(data), default_place() if device is None else device
    if isinstance(data, TENSOR_TYPES):
        return to(data, device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def asarray(
    obj: Any, *, dtype: Any = None, device: Any = None, copy: bool | None = None, requires_grad: Any = None
) -> Tensor:
    """Shares memory where it can, and also reads buffers."""
    if isinstance(obj, (bytes, bytearray, memoryview)):
        obj = frombuffer(obj, dtype=number_dtype(0.0) if dtype is None else dtype)
    result = as_tensor(obj, dtype, device)
    return finish_creation(
        result.clone() if copy else result, bool(requires_grad) and not result.requires_grad
    )


def frombuffer(
    buffer: Any, *, dtype: Any, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A tensor over the bytes of a buffer, read through NumPy."""
    array = np.frombuffer(buffer, dtype_name(as_dtype(dtype)), count, offset)
    return finish_creation(from_numpy(array), requires_grad)
