"""Ranges of numbers, and identity matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, cast, native, native_arange
from .creation import creation_dtype, finish_creation, zeros
from .devices import creation_place
from .dtypes import as_dtype, dtype_kind, number_dtype
from .from_data import tensor
from .scalars import as_number


def eye(n: Any, m: Any = None, *, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
    """Works for every dtype, and for no rows or columns."""
    rows, columns = arange(n, device=device), arange(n if m is None else m, device=device)
    dtype = creation_dtype(dtype, options)
    if 0 in (*rows.shape, *columns.shape):
        return zeros(*rows.shape, *columns.shape, dtype=dtype, device=device, **options)
    return finish_creation(cast(rows.unsqueeze(1) == columns, dtype), **options)


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None, **options: Any
) -> Tensor:
    """Values are computed in double precision, so a float step does not drift."""
    if end is None:
        start, end = 0, start
    bounds = start, end, step = as_number(start), as_number(end), as_number(step)
    whole = not any(isinstance(bound, float) for bound in bounds)
    dtype = creation_dtype(dtype, options, native.int64 if whole else None)
    if any(isinstance(bound, TENSOR_TYPES) for bound in bounds):
        return native.arange(start, end, step, dtype=dtype)
    if dtype == native.int64 and math.isfinite(end - start):  # PyTorch cuts the bounds, not the values
        start, end, step, whole = int(start), int(end), int(step), True
    if step == 0 or (end - start) * step < 0 or not math.isfinite(end - start):
        raise RuntimeError(f"cannot step from {start} to {end} by {step}")
    count = len(range(start, end, step)) if whole else math.ceil((end - start) / step)
    if count == 0:
        return zeros(0, dtype=dtype, device=device, **options)
    if whole:
        values = native_arange(int(start), start + count * step, int(step), creation_place(device))
    else:
        values = tensor(start + step * np.arange(count, dtype="float64"), device=device)
    return finish_creation(cast(values, dtype), **options)


def inclusive_range(start: Any, end: Any, step: Any = 1, *, dtype: Any = None, **options: Any) -> Tensor:
    """`torch.range`, which includes its end and gives floats."""
    start, end, step = as_number(start), as_number(end), as_number(step)
    count = math.floor((end - start) / step) + 1
    return arange(start, start + (count - 0.5) * step, step, dtype=creation_dtype(dtype, options), **options)


def _evenly_spaced(start: Any, end: Any, steps: Any) -> np.ndarray:
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")
    return np.linspace(start, end, as_number(steps))


def _from_host(values: np.ndarray, dtype: Any, options: dict[str, Any]) -> Tensor:
    default = number_dtype(1j) if values.dtype.kind == "c" else None
    result = tensor(values, dtype=creation_dtype(dtype, options, default), device=options.pop("device", None))
    return finish_creation(result, **options)


def linspace(start: Any, end: Any, steps: Any = 100, *, dtype: Any = None, **options: Any) -> Tensor:
    """Both ends are exact, for integer dtypes too."""
    start, end = as_number(start), as_number(end)
    if dtype_kind(creation_dtype(dtype, options)) == 1:
        start, end = int(start), int(end)
    return _from_host(_evenly_spaced(start, end, steps), dtype, options)


def logspace(
    start: Any, end: Any, steps: Any = 100, base: float = 10.0, *, dtype: Any = None, **options: Any
) -> Tensor:
    """Powers are computed in double precision."""
    start, end = as_number(start), as_number(end)
    if dtype is not None and dtype_kind(as_dtype(dtype)) == 1:  # PyTorch cuts the exponents at both ends
        start, end = int(start), int(end)
    return _from_host(float(base) ** _evenly_spaced(start, end, steps), dtype, options)
