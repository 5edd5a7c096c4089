"""How the operators read their arguments, and the types of their results."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Sequence
from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor, cast, native, on_accelerator, place_of
from ..backend.common.dtype_groups import FULL_FLOATS, SHORT_INTEGERS, WHOLE_DTYPES
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import is_void
from ..core.creation import full
from ..core.dtypes import as_float
from ..core.promotion import promote


@functools.cache
def named_result(name: str, *fields: str) -> Any:
    """The tuple type of a result whose parts have names, such as `.values` and `.indices`."""
    make: Any = collections.namedtuple
    kind = make(name, fields)
    kind.__reduce__ = lambda self: (_rebuild_named_result, (name, fields, tuple(self)))
    return kind


def _rebuild_named_result(name: str, fields: Sequence[str], parts: Sequence[Any]) -> Any:
    return named_result(name, *fields)(*parts)


def values_and_indices(name: str, values: Tensor, indices: Tensor) -> Any:
    return named_result(name, "values", "indices")(values, indices)


def axis_index(dim: Any, rank: int) -> int:
    """Count an axis from the front. A 0-d tensor accepts 0 and -1."""
    dim, rank = int(dim), rank or 1
    if not -rank <= dim < rank:
        expected = f"[{-rank}, {rank - 1}]"
        raise IndexError(f"Dimension out of range (expected to be in range of {expected}, but got {dim})")
    return dim % rank


def axis_list(dim: Any, rank: int) -> list[int]:
    """The axes of a reduction, in order. None and the empty list stand for all."""
    if dim is None:
        return list(range(rank))
    axes = sorted(axis_index(one, rank) for one in whole_numbers((dim,)))
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"a dim appears multiple times in {dim}")
    return axes if axes and rank else list(range(rank))


def whole_numbers(arguments: Sequence[Any]) -> list[int]:
    """Read sizes or axes that are given one by one, or as one sequence."""
    if len(arguments) == 1 and not isinstance(arguments[0], (int, *TENSOR_TYPES)):
        arguments = arguments[0] if hasattr(arguments[0], "__len__") else arguments
    # A size that is being traced has no value yet.
    return [size if isinstance(size, TENSOR_TYPES[1:]) else int(size) for size in arguments]


def has_at_most_one(tensor: Tensor) -> bool:
    """Say whether a tensor has fewer than two elements. A size that is unknown while tracing may be any."""
    return math.prod(tensor.shape) == 0 or set(tensor.shape) <= {1}


def shape_with(tensor: Tensor, axis: int, size: int) -> list[int]:
    shape = list(tensor.shape)
    shape[axis] = size
    return shape


def constant_result(source: Tensor, shape: Sequence[int], value: Any = 0, dtype: Any = None) -> Tensor:
    """A result that does not depend on the values of `source`, but stays in its graph."""
    result = full(list(shape), value, dtype=source.dtype if dtype is None else dtype, device=place_of(source))
    if needs_grad(source) and result.dtype not in WHOLE_DTYPES:
        nothing = source if is_void(source) else source.reshape([-1])[:0]
        return result + cast(nothing.sum(), result.dtype)
    return result


def tied_to(result: Tensor, *unused: Any) -> Tensor:
    """Keep operands of which no element was used in the graph, so that they get a gradient of zeros."""
    for source in unused:
        if needs_grad(source) and result.dtype not in WHOLE_DTYPES:
            result = result + constant_result(source, [], dtype=result.dtype)
    return result


def kernel_ready(tensor: Tensor) -> Tensor:
    """Move to a dtype that has kernels: few exist for short integers, or for half precision on the CPU."""
    dtype = tensor.dtype
    if dtype in FULL_FLOATS:
        return tensor
    if dtype in SHORT_INTEGERS:
        return cast(tensor, native.int32)
    if dtype == native.bfloat16 or (dtype == native.float16 and not on_accelerator(tensor)):
        return cast(tensor, native.float32)
    return tensor


def run_wide(kernel: Callable[..., Tensor], tensor: Tensor, *args: Any) -> Tensor:
    """Run a kernel that keeps the dtype."""
    return cast(kernel(kernel_ready(tensor), *args), tensor.dtype)


def run_float(kernel: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
    """Run a kernel that gives floats for any input."""
    return kernel(tensor) if tensor.dtype in FULL_FLOATS else run_wide(kernel, as_float(tensor))


def run_pair(kernel: Callable[[Tensor, Tensor], Tensor], input: Any, other: Any) -> Tensor:
    """Run a kernel on two tensors or numbers in their common dtype."""
    left, right = promote(input, other)
    return run_wide(kernel, left, kernel_ready(right))


def run_float_pair(kernel: Callable[[Tensor, Tensor], Tensor], input: Any, other: Any) -> Tensor:
    left, right = promote(input, other)
    return run_wide(kernel, as_float(left), kernel_ready(as_float(right)))


def are_plain(input: Any, other: Any) -> bool:
    """Say whether a float tensor meets a number or its own dtype, where the native operators are exact."""
    if not isinstance(input, TENSOR_TYPES) or input.dtype not in FULL_FLOATS:
        return False
    return type(other) in (int, float) or (isinstance(other, TENSOR_TYPES) and other.dtype == input.dtype)


def split_scales(arguments: Sequence[Any], count: int) -> tuple[list[Tensor], list[Any]]:
    """Part `count` tensors from the numbers that the old signatures put in front of them."""
    if len(arguments) == count:
        return list(arguments), []
    tensors = [item for item in arguments if isinstance(item, TENSOR_TYPES)]
    scales = [item for item in arguments if not isinstance(item, TENSOR_TYPES)]
    while len(tensors) > count:  # a scale may be a 0-d tensor
        scales.append(tensors.pop(next(at for at, item in enumerate(tensors) if item.ndim == 0)))
    return tensors, scales
