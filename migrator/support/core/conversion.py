"""Moving tensors between dtypes and devices."""

from __future__ import annotations

from typing import Any

from ..backend import HOST, TENSOR_TYPES, Tensor, moved, native, on_accelerator, place_index, place_of, settle
from ..backend.common.features import META
from ..backend.common.meta import OnMeta, meta_tensor
from .devices import as_device, cuda_device_or_cpu, device_at
from .dispatch import op
from .dtypes import as_dtype, converted, dtype_kind, dtype_size


def _destination(
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
    other: Tensor | None = None,
) -> tuple[Any, Any, bool, bool]:
    flags = []
    for argument in args if other is None else (other, *args):
        if isinstance(argument, (native.dtype, type)):
            dtype = argument
        elif isinstance(argument, TENSOR_TYPES):
            dtype, device = argument.dtype, place_of(argument)
        elif isinstance(argument, bool):
            flags.append(argument)
        elif argument is not None:
            device = argument
    if flags:
        non_blocking, copy = flags[0], flags[1] if len(flags) > 1 else copy
    return as_device(device), as_dtype(dtype), non_blocking, copy


def parse_to(*args: Any, **kwargs: Any) -> tuple[Any, Any, bool, Any]:
    """The device, the dtype, `non_blocking` and the memory format among the arguments of `to`."""
    place, dtype, non_blocking, _ = _destination(*args, **kwargs)
    return device_at(place), dtype, non_blocking, kwargs.get("memory_format")


@op
def to(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes each of PyTorch's forms, and a cast to integers leaves the graph."""
    device, dtype, non_blocking, copy = _destination(*args, **kwargs)
    result = moved(input, device, non_blocking)
    if META and isinstance(result, OnMeta) and dtype not in (None, result.dtype):
        return meta_tensor(result.shape, dtype, result.requires_grad and dtype_kind(dtype) >= 2)
    if dtype is not None:
        result = converted(result, dtype)
    if result is input:
        return input.clone() if copy else input
    settle(input)
    return result


@op
def is_floating_point(input: Tensor) -> bool:
    """True for every floating dtype, the 16-bit ones included."""
    return dtype_kind(input.dtype) == 2


@op
def is_complex(input: Tensor) -> bool:
    """Answers on a target without complex tensors too."""
    return dtype_kind(input.dtype) == 3


@op
def element_size(input: Tensor) -> int:
    """OneFlow's fails for bfloat16."""
    return dtype_size(input.dtype)


@op
def cuda(input: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Tensor:
    """Moves to the accelerator and keeps the graph. Without one it stays on the CPU, with one warning."""
    return to(input, cuda_device_or_cpu(device), non_blocking=non_blocking)


@op
def cpu(input: Tensor, memory_format: Any = None) -> Tensor:
    """Keeps the graph, which Paddle's copy leaves."""
    return moved(input, HOST)


@op
def get_device(input: Tensor) -> int:
    """The index of the accelerator, and -1 on the CPU."""
    return place_index(place_of(input)) if on_accelerator(input) else -1
