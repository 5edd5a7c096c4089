"""Tensors as numbers, containers and arrays, and their copies."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import Tensor, native, to_numpy
from ..backend.common.callers import called_for_migrated_code, called_from_migrated_code, called_from_port
from ..backend.common.registry import original
from ..core.dtypes import dtype_kind, dtype_name, dtype_size
from ..core.from_data import tensor
from ..core.tensor_members import numpy, only_element
from ..operators.comparison import eq
from .added_members import replace_for_migrated_code


def _as_python_index(input: Tensor) -> int:
    if dtype_kind(input.dtype) > 1 or math.prod(input.shape) != 1:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(only_element(input))


def _length(input: Tensor) -> int:
    if input.ndim == 0:
        raise TypeError("len() of a 0-d tensor")
    return input.shape[0]


def _wrap_array(input: Tensor, array: Any, *context: Any) -> Tensor:
    """NumPy's functions give a tensor for a tensor, and bytes for truth values."""
    return tensor(np.asarray(array, "uint8" if array.dtype == bool else None))


def _patch_index() -> None:
    """Containers take a tensor as a number on behalf of migrated code, as in `layers[choice]`."""
    own = original(Tensor, "__index__")

    def choose(input: Tensor) -> int:
        is_ours = own is None or called_from_port() or called_for_migrated_code("__getitem__")
        return (_as_python_index if is_ours else own)(input)

    Tensor.__index__ = choose


def _for_migrated_code_only(name: str, read: Callable[[Tensor], Any]) -> property:
    def get(self: Tensor) -> Any:
        if not called_from_migrated_code():
            raise AttributeError(name)
        return read(self)

    return property(get)


def _as_array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    return np.array(numpy(input), dtype) if copy else np.asarray(numpy(input), dtype)


def patch_numpy_hooks() -> None:
    """With these, `np.float64(2) * x` is the tensor's operator, and `np.exp(x)` is a tensor."""
    if "__array_ufunc__" in vars(Tensor):  # NumPy defers to all of Paddle's operators, and goes on doing so
        del Tensor.__array_ufunc__
        Tensor.__array_priority__ = 1000
    elif "__array_priority__" not in vars(Tensor):
        Tensor.__array_priority__ = _for_migrated_code_only("__array_priority__", lambda input: 1000)
    Tensor.__array_wrap__ = _for_migrated_code_only("__array_wrap__", _wrap_array.__get__)
    own = original(Tensor, "__array__")

    def array(self: Tensor, *args: Any, **kwargs: Any) -> np.ndarray:
        takes_dtype = own.__code__.co_argcount > 1
        ours = called_from_migrated_code() or (args and not takes_dtype)
        return (_as_array if ours else own)(self, *args, **kwargs)

    Tensor.__array__ = array


def patch_conversions() -> None:
    """A tensor of one element is a number, whatever its shape."""
    members: dict[str, Callable[..., Any]] = {
        "__bool__": lambda input: bool(only_element(input)),
        "__int__": lambda input: int(only_element(input)),
        "__float__": lambda input: float(only_element(input)),
        "__len__": _length,
    }
    for name, member in members.items():
        replace_for_migrated_code(Tensor, name, member)
    _patch_index()


def patch_membership() -> None:
    replace_for_migrated_code(Tensor, "__contains__", lambda input, one: bool(to_numpy(eq(input, one)).any()))


def patch_dtype_facts() -> None:
    facts: dict[str, Callable[[Any], Any]] = {
        "is_floating_point": lambda dtype: dtype_kind(dtype) == 2,
        "is_complex": lambda dtype: dtype_kind(dtype) == 3,
        "is_signed": lambda dtype: dtype_name(dtype) not in ("bool", "uint8"),
        "itemsize": dtype_size,
    }
    for name, fact in facts.items():
        if not hasattr(native.dtype, name):
            setattr(native.dtype, name, property(fact))
