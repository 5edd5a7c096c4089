"""Small pieces that the `torch.nn.functional` definitions share.

A `_fused_*` definition calls the target's own kernel. Where that would not be exact it returns `None`, and
the common code composes the result from operators that have second derivatives on both targets.
"""

from __future__ import annotations

from typing import Any, Callable

from ...backend import Tensor, cast, native, rebind
from ...backend.common.grad_modes import needs_grad
from ...core.creation import like, zeros
from ...core.from_data import tensor
from ...core.writes import assign, before_write


def per_axis(value: Any, dims: int, name: str = "argument") -> list[int]:
    """One integer for each spatial axis, from one number or a sequence."""
    if type(value) is int:
        return [value] * dims
    values = [int(item) for item in value] if isinstance(value, (tuple, list)) else listed(value)
    if len(values) == 1:
        return values * dims
    if len(values) != dims:
        raise RuntimeError(f"{name} must be a single int or {dims} of them, but got {value}")
    return values


def listed(value: Any) -> list[int]:
    """The integers in a shape, an array or a tensor, which may have no axes."""
    items = value.tolist() if hasattr(value, "tolist") else value
    return [int(item) for item in items] if hasattr(items, "__iter__") else [int(items)]


def lacks_batch(input: Tensor, dims: int, name: str) -> bool:
    """Say whether an input with `dims` spatial axes comes without its batch axis."""
    rank = input.ndim
    if rank != dims + 2 and rank != dims + 1:
        raise RuntimeError(
            f"Expected {dims + 1}D (unbatched) or {dims + 2}D (batched) input to {name}, "
            f"but got input of size: {list(input.shape)}"
        )
    return rank == dims + 1


def along(input: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return input[(slice(None),) * (axis % input.ndim) + (slice(start, stop),)]


def table_for(input: Tensor, values: Any, dtype: Any = None) -> Tensor:
    """Host values as a tensor beside `input`, of its dtype unless another is given."""
    return tensor(values, **like(input, {"dtype": dtype}))


def empty_result(shape: list[int], *inputs: Tensor | None) -> Tensor:
    """Zeros that give their inputs zero gradients. The native kernels reject or crash on empty tensors."""
    given = [item for item in inputs if item is not None]
    result = zeros(shape, **like(given[0], {}))
    for item in given:
        if needs_grad(item):
            result = result + cast(item.sum(), result.dtype) * 0
    return result


def applied_in_place(input: Tensor, function: Callable[..., Tensor], *args: Any) -> Tensor:
    """`inplace=True`. The function sees a copy, since its gradient may need the old values."""
    if rebind(input, function, *args):
        return input
    return assign(input, function(before_write(input), *args))


def through_float(function: Callable[..., Tensor], *tensors: Tensor | None) -> Tensor:
    """Run a floating-point kernel on integer or bool tensors."""
    result = function(*(item if item is None else cast(item, native.float64) for item in tensors))
    return cast(result, tensors[0].dtype)  # type: ignore[union-attr]


def called(name: str, function: Any) -> Any:
    """Name a function that a factory made, so that it pickles and shows in tracebacks."""
    function.__name__ = function.__qualname__ = name
    return function
