"""Moving tensors between dtypes and devices."""

from __future__ import annotations

from typing import Any

from ...linked import TENSOR_TYPES, Tensor, as_device, as_dtype, cast, dtype_kind, moved, native, op, settle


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
            dtype, device = argument.dtype, argument.device if isinstance(argument, Tensor) else None
        elif isinstance(argument, bool):
            flags.append(argument)
        elif argument is not None:
            device = argument
    if flags:
        non_blocking, copy = flags[0], flags[1] if len(flags) > 1 else copy
    return as_device(device), as_dtype(dtype), non_blocking, copy


def parse_to(*args: Any, **kwargs: Any) -> tuple[Any, Any, bool, Any]:
    """The device, the dtype, `non_blocking` and the memory format among the arguments of `to`."""
    return (*_destination(*args, **kwargs)[:3], kwargs.get("memory_format"))


@op
def to(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes each of PyTorch's forms, and a cast to integers leaves the graph."""
    device, dtype, non_blocking, copy = _destination(*args, **kwargs)
    result = moved(input, device, non_blocking)
    if dtype is not None:
        result = converted(result, dtype)
    if result is input:
        return input.clone() if copy else input
    settle(input)
    return result


def converted(input: Tensor, dtype: Any) -> Tensor:
    """Cast a tensor. Only floating and complex results can require gradients."""
    if input.dtype is dtype:
        return input
    return cast(input.detach() if dtype_kind(dtype) < 2 and input.requires_grad else input, dtype)
