"""Tensors of a given size: constants and ranges."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable

import numpy as np

from ...linked import (
    _DTYPE_FACTS,
    TENSOR_TYPES,
    Tensor,
    _TensorStandIn,
    _Unsupported,
    as_device,
    as_dtype,
    cast,
    dtype_kind,
    dtype_name,
    fill_out,
    get_default_dtype,
    moved,
    native,
    native_arange,
    native_full,
    number_dtype,
    op_named,
    refuse,
    tensor,
)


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


def finish_creation(
    result: Tensor,
    requires_grad: bool = False,
    out: Tensor | None = None,
    layout: Any = None,
    pin_memory: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Apply the keywords that all of PyTorch's creation functions share."""
    if layout is not None and str(layout) != "torch.strided":
        refuse("only dense tensors can be created directly; create one and call to_sparse()")
    if out is not None:
        result = fill_out(out, result)
    if requires_grad:
        if dtype_kind(result.dtype) < 2:
            raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
        result.requires_grad = True
    return result


def creation_dtype(dtype: Any, options: dict[str, Any], default: Any = None) -> Any:
    """The dtype that was asked for, else that of `out`, else `default`, else the default float."""
    if dtype is not None:
        return as_dtype(dtype)
    if options.get("out") is not None:
        return options["out"].dtype
    return get_default_dtype() if default is None else default


def _as_element(value: Any, dtype: Any) -> Any:
    kind = dtype_kind(dtype)
    if kind != 1:
        return (bool, int, float, complex)[kind](value)
    if not math.isfinite(value):
        raise RuntimeError(f"value {value} cannot be converted to {dtype_name(dtype)} without overflow")
    return int(value) if -1 < value < 128 else np.array(int(value)).astype(dtype_name(dtype)).item()


def full(size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
    """The dtype follows the fill value, which is stored exactly."""
    sizes, value = as_sizes((size,)), as_number(fill_value)
    if isinstance(value, TENSOR_TYPES):
        return native.full(sizes, value, creation_dtype(dtype, options, value.dtype))
    dtype = creation_dtype(dtype, options, number_dtype(value) if dtype is None else None)
    for length in sizes:
        if type(length) is int and length < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension {length}: {sizes}")
    result = native_full(sizes, _as_element(value, dtype), dtype, as_device(device))
    return finish_creation(result, **options) if options else result


def zeros(*sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    return full(as_sizes(sizes) if size is None else size, 0, dtype=creation_dtype(dtype, options), **options)


def ones(*sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Tensor:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    return full(as_sizes(sizes) if size is None else size, 1, dtype=creation_dtype(dtype, options), **options)


class _DtypeProbe(_TensorStandIn):
    """An empty tensor of a dtype that the target lacks. Code makes one to learn about the dtype."""

    _advice = "for a dtype that the target lacks; use another dtype."

    def __init__(self, shape: list[int], dtype: Any) -> None:
        self.shape, self.dtype = tuple(shape), dtype

    def element_size(self) -> int:
        return _DTYPE_FACTS[dtype_name(self.dtype)][1]

    def is_floating_point(self) -> bool:
        return _DTYPE_FACTS[dtype_name(self.dtype)][0] == 2

    def is_complex(self) -> bool:
        return _DTYPE_FACTS[dtype_name(self.dtype)][0] == 3


def empty(*sizes: Any, **options: Any) -> Any:
    """Sizes may be tensors or NumPy integers, and `dtype` a Python type."""
    dtype = options.get("dtype")
    if isinstance(dtype, _Unsupported) and dtype_name(dtype) in _DTYPE_FACTS and 0 in as_sizes(sizes):
        return _DtypeProbe(as_sizes(sizes), dtype)
    return zeros(*sizes, **options)


def scalar_tensor(s: Any, *, dtype: Any = None, **options: Any) -> Tensor:
    """The target lacks it."""
    return full((), s, dtype=creation_dtype(dtype, options), **options)


def like(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    """Complete creation keywords with the dtype and the device of a tensor."""
    if not isinstance(input, TENSOR_TYPES):
        raise TypeError(f"expected a tensor, but got {type(input).__name__}")
    if options.get("dtype") is None:
        options["dtype"] = input.dtype
    if options.get("device") is None and isinstance(input, Tensor) and input.is_cuda:
        options["device"] = input.device
    return options


def sizes_of(input: Tensor) -> list[Any]:
    """The shape as a list. A size that is unknown while tracing is a tensor."""
    sizes = list(input.shape)
    if -1 in sizes:
        return [native.shape(input)[axis] if size == -1 else size for axis, size in enumerate(sizes)]
    return sizes


def full_like(input: Tensor, fill_value: Any, **options: Any) -> Tensor:
    """The fill value is stored exactly, and may be a tensor."""
    return full(sizes_of(input), fill_value, **like(input, options))


def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 1, **options)


def empty_like(input: Tensor, **options: Any) -> Tensor:
    """Takes all of PyTorch's creation keywords."""
    return full_like(input, 0, **options)


def _new_method(name: str, create: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(input: Tensor, *args: Any, **options: Any) -> Tensor:
        """The result has the receiver's dtype and device, and the arguments are PyTorch's."""
        return create(*args, **like(input, options))

    return op_named(name)(new)


new_zeros = _new_method("new_zeros", zeros)
new_ones = _new_method("new_ones", ones)
new_empty = _new_method("new_empty", empty)
new_full = _new_method("new_full", full)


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
        values = native_arange(int(start), start + count * step, int(step), as_device(device))
    else:
        values = moved(tensor(start + step * np.arange(count, dtype="float64")), as_device(device))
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


def empty_strided(size: Any, stride: Any, **options: Any) -> Tensor:
    """The target lacks it."""
    requires_grad = options.pop("requires_grad", False)
    memory = zeros(1 + sum(max(length - 1, 0) * step for length, step in zip(size, stride)), **options)
    return finish_creation(memory.as_strided(list(size), list(stride), 0).detach(), requires_grad)
