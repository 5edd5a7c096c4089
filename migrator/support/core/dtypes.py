"""Dtypes, and PyTorch's rules for mixing them."""

from __future__ import annotations

import functools
import numbers
from typing import Any

import numpy as np

from ..backend import TARGET_NAME, TENSOR_TYPES, Tensor, cast, native
from ..backend.common.features import uses
from ..backend.common.registry import if_present
from ..unsafe.errors import refuse
from .stand_ins import UnsupportedType

# For each dtype, its kind (0 bool, 1 integer, 2 floating, 3 complex) and its size in bytes.
DTYPE_FACTS = {
    "bool": (0, 1),
    "uint8": (1, 1),
    "int8": (1, 1),
    "int16": (1, 2),
    "int32": (1, 4),
    "int64": (1, 8),
    "float16": (2, 2),
    "bfloat16": (2, 2),
    "float32": (2, 4),
    "float64": (2, 8),
    "complex64": (3, 8),
    "complex128": (3, 16),
}
_DTYPES = {name: getattr(native, name) for name in DTYPE_FACTS if hasattr(native, name)}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_DTYPE_KINDS = {dtype: DTYPE_FACTS[name][0] for name, dtype in _DTYPES.items()}
_PYTHON_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def dtype_name(dtype: Any) -> str:
    """The name that PyTorch and NumPy give a dtype, such as `float32`."""
    return _DTYPE_NAMES.get(dtype) or str(getattr(dtype, "_api", dtype)).rpartition(".")[2]


def dtype_kind(dtype: Any) -> int:
    """Rank a dtype: 0 for bool, 1 for integers, 2 for floats and 3 for complex numbers."""
    return 2 if dtype is native.float32 else _DTYPE_KINDS.get(dtype, 2)


def dtype_size(dtype: Any) -> int:
    """The size of an element in bytes."""
    return DTYPE_FACTS[dtype_name(dtype)][1]


def as_dtype(dtype: Any) -> Any:
    """PyTorch also takes `float`, `int`, `bool` and `complex` as dtypes. `None` stays `None`."""
    if dtype is None or dtype is native.float32:
        return dtype
    if isinstance(
        dtype, native.dtype
    ):  # a copy of a dtype is another object, and dtypes are compared by `is`
        return _DTYPES.get(dtype_name(dtype), dtype)
    if isinstance(dtype, if_present(UnsupportedType)):
        dtype._fail()
    name = _PYTHON_DTYPES.get(dtype, dtype)
    if name not in DTYPE_FACTS:
        raise TypeError(f"{dtype!r} is not a dtype that a tensor can have")
    if name not in _DTYPES:
        refuse(f"{TARGET_NAME} has no {name} tensors; use another dtype")
    return _DTYPES[name]


def get_default_dtype() -> Any:
    """The default is a dtype, never its name."""
    return as_dtype(native.get_default_dtype())


def set_default_dtype(d: Any) -> None:
    """Python's `float` is accepted, and only floating dtypes are."""
    if dtype_kind(as_dtype(d)) != 2:
        raise TypeError("only floating-point types are supported as the default type")
    native.set_default_dtype(as_dtype(d))


def as_float(input: Tensor) -> Tensor:
    """Convert an integer or bool tensor to the default float, as PyTorch's float operators do."""
    return input if dtype_kind(input.dtype) >= 2 else cast(input, get_default_dtype())


@functools.cache
def promote_types(type1: Any, type2: Any) -> Any:
    """The smallest dtype of the higher kind that holds both."""
    if type1 == type2:
        return type1
    (low_kind, low_size), (kind, size) = sorted(DTYPE_FACTS[dtype_name(d)] for d in (type1, type2))
    names = {dtype_name(type1), dtype_name(type2)}
    if names == {"uint8", "int8"}:
        return _DTYPES.get("int16", native.int32)
    if names == {"float16", "bfloat16"}:
        return native.float32
    if (low_kind, kind) == (2, 3):
        return as_dtype(f"complex{8 * max(size, 2 * low_size)}")
    return type1 if DTYPE_FACTS[dtype_name(type1)] == (kind, size) else type2


def can_cast(from_: Any, to: Any) -> bool:
    """A result may be written into any dtype of its own kind or a higher one."""
    return dtype_kind(from_) <= dtype_kind(to)


def number_dtype(number: Any) -> Any:
    """The dtype that PyTorch infers for a number."""
    if isinstance(number, (bool, np.bool_)):
        return native.bool
    if isinstance(number, numbers.Integral):
        return native.int64
    if isinstance(number, numbers.Real):
        return get_default_dtype()
    if isinstance(number, numbers.Complex):
        return as_dtype("complex128" if get_default_dtype() == native.float64 else "complex64")
    raise TypeError(f"expected a tensor or a number, but got {type(number).__name__}")


def result_type(*operands: Any, **named: Any) -> Any:
    """Numbers and 0-d tensors raise the kind of a result, but never its width."""
    ranks: list[Any] = [None, None, None]
    for operand in (*operands, *named.values()):
        if isinstance(operand, TENSOR_TYPES):
            rank, dtype = (0 if operand.ndim else 1), operand.dtype
        else:
            rank, dtype = 2, number_dtype(operand)
        ranks[rank] = dtype if ranks[rank] is None else promote_types(ranks[rank], dtype)
    result, *weaker = [dtype for dtype in ranks if dtype is not None]
    for dtype in weaker:
        if (dtype_kind(result), dtype_kind(dtype)) == (2, 3):
            result = promote_types(result, as_dtype("complex64"))
        elif dtype_kind(dtype) > dtype_kind(result):
            result = dtype
    return result


# Epsilon, and the smallest normal and the largest value. Libraries read these when they are imported.
_FLOAT8_LIMITS = {
    "float8_e4m3fn": (2.0**-3, 2.0**-6, 448.0),
    "float8_e4m3fnuz": (2.0**-3, 2.0**-7, 240.0),
    "float8_e5m2": (2.0**-2, 2.0**-14, 57344.0),
    "float8_e5m2fnuz": (2.0**-3, 2.0**-15, 57344.0),
    "float8_e8m0fnu": (1.0, 2.0**-127, 2.0**127),
}


class finfo:
    """The limits of a floating dtype, for bfloat16 and the default dtype too."""

    def __init__(self, type: Any = None) -> None:
        if (
            uses("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu")
        ) and (facts := _FLOAT8_LIMITS.get(dtype_name(type))):
            self.dtype, self.bits = dtype_name(type), 8
            self.eps, self.tiny, self.max = facts
            self.smallest_normal, self.resolution = self.tiny, 1.0
            self.min = self.tiny if self.dtype == "float8_e8m0fnu" else -self.max
            return
        name = dtype_name(as_dtype(type) if type is not None else get_default_dtype())
        if DTYPE_FACTS[name][0] < 2:
            raise TypeError("finfo() requires a floating point input type. Use iinfo to handle integers.")
        limits = np.finfo(np.dtype("float32" if name == "bfloat16" else name))
        self.dtype, self.bits = str(limits.dtype), int(limits.bits)
        self.eps, self.max = float(limits.eps), float(limits.max)
        self.resolution = 10.0 ** -int(limits.precision)
        if name == "bfloat16":  # the exponent of float32, with seven bits of mantissa
            self.dtype, self.bits, self.resolution = name, 16, 0.01
            self.eps, self.max = 2.0**-7, (2 - 2.0**-7) * 2.0**127
        self.min = -self.max
        self.tiny = self.smallest_normal = float(limits.tiny)


class iinfo:
    """The limits of an integer dtype, as Python numbers."""

    def __init__(self, type: Any) -> None:
        self.dtype = dtype_name(type if isinstance(type, if_present(UnsupportedType)) else as_dtype(type))
        if "int" not in self.dtype:
            raise TypeError("iinfo() requires an integer input type. Use finfo to handle floats.")
        limits = np.iinfo(np.dtype(self.dtype))
        self.bits, self.min, self.max = int(limits.bits), int(limits.min), int(limits.max)


def converted(input: Tensor, dtype: Any) -> Tensor:
    """Cast a tensor. Only floating and complex results can require gradients."""
    if input.dtype is dtype:
        return input
    return cast(input.detach() if dtype_kind(dtype) < 2 and input.requires_grad else input, dtype)
