"""Reading numbers and sizes from arguments."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ..backend import TENSOR_TYPES, Tensor
from .dtypes import dtype_kind, dtype_name


def as_number(value: Any) -> Any:
    """Unwrap a NumPy scalar or a one-element tensor. A traced tensor has no value yet, and stays."""
    return value.item() if isinstance(value, (Tensor, np.generic, np.ndarray)) else value


def as_sizes(sizes: Any) -> list[Any]:
    """Read sizes that are given one by one or as one sequence."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
        sizes = sizes[0]
    return [size if type(size) is int else _as_size(size) for size in sizes]


def _as_size(size: Any) -> Any:
    size = as_number(size)
    return size if isinstance(size, TENSOR_TYPES) else operator.index(size)


def as_element(value: Any, dtype: Any) -> Any:
    kind = dtype_kind(dtype)
    if kind != 1:
        return (bool, int, float, complex)[kind](value)
    if not math.isfinite(value):
        raise RuntimeError(f"value {value} cannot be converted to {dtype_name(dtype)} without overflow")
    return int(value) if -1 < value < 128 else np.array(int(value)).astype(dtype_name(dtype)).item()
