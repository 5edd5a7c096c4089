"""Tensors as numbers, containers, arrays and text."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..linked import (
    Tensor,
    called_from_migrated_code,
    dtype_kind,
    dtype_name,
    dtype_size,
    eq,
    native,
    on_import,
    original,
    tensor,
    tensor_text,
    to_numpy,
)


def only_element(input: Tensor) -> Any:
    """The value of a tensor that has one element, whatever its shape."""
    count = math.prod(input.shape)
    if count != 1:
        raise RuntimeError(f"a Tensor with {count} elements cannot be converted to a number")
    return to_numpy(input).item()


def _as_python_index(input: Tensor) -> int:
    if dtype_kind(input.dtype) > 1 or math.prod(input.shape) != 1:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(only_element(input))


def _length(input: Tensor) -> int:
    if input.ndim == 0:
        raise TypeError("len() of a 0-d tensor")
    return input.shape[0]


def _format(input: Tensor, spec: str) -> str:
    return format(only_element(input) if input.ndim == 0 else tensor_text(input), spec)


def _wrap_array(input: Tensor, array: Any, *context: Any) -> Tensor:
    """NumPy's functions give a tensor for a tensor, and bytes for truth values."""
    return tensor(np.asarray(array, "uint8" if array.dtype == bool else None))


def replace_for_migrated_code(owner: Any, name: str, member: Callable[..., Any]) -> None:
    """Replace a special method. Other code goes on getting the target's, if it has one."""
    own = original(owner, name)

    def choose(*args: Any) -> Any:
        return (member if called_from_migrated_code() else own)(*args)

    setattr(owner, name, member if own is None else choose)


def _numpy_hook(name: str, for_migrated_code: Any) -> property:
    own = original(Tensor, name)

    def read(self: Tensor) -> Any:
        if called_from_migrated_code():
            return for_migrated_code(self)
        if own is None:
            raise AttributeError(name)
        return own.__get__(self) if hasattr(own, "__get__") else own

    return property(read)


@on_import
def _patch_protocols() -> None:
    members: dict[str, Callable[..., Any]] = {
        "__bool__": lambda input: bool(only_element(input)),
        "__int__": lambda input: int(only_element(input)),
        "__float__": lambda input: float(only_element(input)),
        "__index__": _as_python_index,
        "__len__": _length,
        "__contains__": lambda input, element: bool(to_numpy(eq(input, element)).any()),
        "__format__": _format,
        "__repr__": tensor_text,
        "__str__": tensor_text,
    }
    for name, member in members.items():
        replace_for_migrated_code(Tensor, name, member)
    # With these, `np.float64(2) * x` is the tensor's operator, and `np.exp(x)` is a tensor.
    Tensor.__array_priority__ = _numpy_hook("__array_priority__", lambda input: 1000)
    Tensor.__array_wrap__ = _numpy_hook("__array_wrap__", _wrap_array.__get__)
    facts: dict[str, Callable[[Any], Any]] = {
        "is_floating_point": lambda dtype: dtype_kind(dtype) == 2,
        "is_complex": lambda dtype: dtype_kind(dtype) == 3,
        "is_signed": lambda dtype: dtype_name(dtype) not in ("bool", "uint8"),
        "itemsize": dtype_size,
    }
    for name, fact in facts.items():
        if not hasattr(native.dtype, name):
            setattr(native.dtype, name, property(fact))
    for name in ("__str__", "__repr__"):
        replace_for_migrated_code(native.dtype, name, lambda dtype: f"torch.{dtype_name(dtype)}")
