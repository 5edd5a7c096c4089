"""Operators that rearrange the axes of one tensor. They give views wherever PyTorch does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..backend import (
    Size,
    Tensor,
    kernel_expand,
    kernel_permute_in_place,
    kernel_reinterpret,
    kernel_reshape_in_place,
    native,
)
from ..backend.common.aliases import apart_from
from ..backend.common.features import WATCHES_GRADIENTS
from ..backend.common.sizes import as_contiguous, element_count, is_void, sizes_of
from ..core.dispatch import op
from ..core.dtypes import as_dtype
from .operands import axis_index, constant_result, run_wide, whole_numbers


def _resolved_shape(shape: list[int], count: int) -> list[int]:
    """Replace the -1 in a shape for `count` elements."""
    known = math.prod(size for size in shape if size != -1)
    resolved = [count // known if size == -1 and known else size for size in shape]
    if math.prod(resolved) != count or shape.count(-1) > 1 or min(resolved, default=0) < 0:
        raise RuntimeError(f"shape '{shape}' is invalid for input of size {count}")
    return resolved


@op
def reshape(input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    """PyTorch's `reshape` takes NumPy integers and 0-d tensors as sizes."""
    wanted = whole_numbers(sizes if shape is None else (shape,))
    if is_void(input):
        return constant_result(input, _resolved_shape(wanted, 0))
    try:
        return native.reshape(input, wanted)
    except Exception:
        _resolved_shape(wanted, element_count(input))  # raises PyTorch's error for a wrong shape
        raise


@op
def view(input: Tensor, *sizes: Any, size: Any = None, dtype: Any = None) -> Tensor:
    """PyTorch's `view` takes 0-d and empty tensors, NumPy integers as sizes, and a dtype."""
    if sizes and isinstance(sizes[0], type(native.float32)):
        dtype = sizes[0]
    if dtype is not None:
        return input if input.dtype == dtype else kernel_reinterpret(input, as_dtype(dtype))
    return reshape(input, *sizes, shape=size)


@op
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of another tensor."""
    return reshape(input, sizes_of(other))


@op
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` with the shape of another tensor."""
    return reshape(input, sizes_of(other))


@op
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """PyTorch's `flatten` gives a 0-d tensor one axis."""
    shape, start, end = list(input.shape), axis_index(start_dim, input.ndim), axis_index(end_dim, input.ndim)
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if shape and start == end:
        return input
    if shape and not is_void(input):
        return native.flatten(input, start, end)
    return reshape(input, [*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]])


@op
def ravel(input: Tensor) -> Tensor:
    """All elements along one contiguous axis."""
    return flatten(as_contiguous(input))


@op
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several."""
    shape, axis = list(input.shape), axis_index(dim, input.ndim)
    parts = _resolved_shape(whole_numbers((sizes,)), shape[axis])
    return reshape(input, [*shape[:axis], *parts, *shape[axis + 1 :]])


def _squeezed_shape(input: Tensor, dims: Sequence[Any], dim: Any) -> list[int]:
    dims = dims if dim is None else (dim,)
    axes = [axis_index(one, input.ndim) for one in whole_numbers(dims)] if dims else range(input.ndim)
    return [size for at, size in enumerate(input.shape) if size != 1 or at not in axes]


def _unsqueezed_shape(input: Tensor, dim: int) -> list[int]:
    shape = list(input.shape)
    shape.insert(axis_index(dim, len(shape) + 1), 1)
    return shape


@op
def squeeze(input: Tensor, *dims: Any, dim: Any = None) -> Tensor:
    """PyTorch's `squeeze` takes several axes, and 0-d tensors."""
    return reshape(input, _squeezed_shape(input, dims, dim))


@op
def squeeze_(input: Tensor, *dims: Any, dim: Any = None) -> Tensor:
    """`squeeze` that changes the tensor's own shape."""
    return kernel_reshape_in_place(input, _squeezed_shape(input, dims, dim))


@op
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """PyTorch's `unsqueeze` takes a NumPy integer as the axis."""
    return native.unsqueeze(input, axis_index(dim, input.ndim + 1))


@op
def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    """`unsqueeze` that changes the tensor's own shape."""
    return kernel_reshape_in_place(input, _unsqueezed_shape(input, dim))


@op
def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """PyTorch's `permute` takes the axes one by one or as a sequence."""
    axes = [axis_index(one, input.ndim) for one in whole_numbers(order if dims is None else (dims,))]
    if sorted(axes) != list(range(input.ndim)):
        raise RuntimeError(f"permute(): {axes} is no order of {input.ndim} dims")
    return input.permute(axes) if axes else reshape(input, [])


def _swapped_order(rank: int, dim0: int, dim1: int) -> list[int]:
    first, second = axis_index(dim0, rank), axis_index(dim1, rank)
    return [second if at == first else first if at == second else at for at in range(rank)]


@op
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """PyTorch's `transpose` swaps two axes, also of a 0-d tensor."""
    return permute(input, _swapped_order(input.ndim, dim0, dim1))


@op
def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """`transpose` that changes the tensor's own shape."""
    return kernel_permute_in_place(input, _swapped_order(input.ndim, dim0, dim1)) if input.ndim else input


@op
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose` with NumPy's names."""
    return transpose(input, axis0, axis1)


@op
def swapaxes_(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose_` with NumPy's names."""
    return transpose_(input, axis0, axis1)


@op
def swapdims_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Another name of `transpose_`."""
    return transpose_(input, dim0, dim1)


@op
def t(input: Tensor) -> Tensor:
    """Transpose a tensor of at most two axes."""
    if input.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    return transpose(input, 0, -1)


@op
def t_(input: Tensor) -> Tensor:
    """`t` that changes the tensor's own shape."""
    return transpose_(input, 0, -1)


@op
def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    """Move axes to new places, and keep the order of the others."""
    old, new = (
        [axis_index(one, input.ndim) for one in whole_numbers((dims,))] for dims in (source, destination)
    )
    order = [axis for axis in range(input.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old)):
        order.insert(place, axis)
    return permute(input, order[: input.ndim])


@op
def expand(input: Tensor, *sizes: Any, size: Any = None, implicit: bool = False) -> Tensor:
    """PyTorch's `expand` is a view."""
    shape = whole_numbers(sizes if size is None else (size,))
    if not isinstance(input, Tensor):  # traced: sizes may be unknown
        return native.expand(input, shape)
    old = [1] * (len(shape) - input.ndim) + list(input.shape)
    shape = [have if want == -1 else want for have, want in zip(old, shape)]
    if len(old) > len(shape) or any(have not in (1, want, -1) for have, want in zip(old, shape)):
        raise RuntimeError(f"The expanded size {shape} must match the existing size {list(input.shape)}")
    if 0 in shape:
        return constant_result(input, shape)
    aligned = input if input.ndim == len(old) else reshape(input, old)
    if WATCHES_GRADIENTS and old == shape:
        return apart_from(aligned, input)
    return aligned if old == shape else kernel_expand(aligned, shape)


@op
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """PyTorch's `expand_as` is a view."""
    return expand(input, sizes_of(other))


def broadcast_shapes(*shapes: Any) -> Any:
    """The shape that several shapes broadcast to."""
    lists = [whole_numbers((shape,)) for shape in shapes]
    result = [1] * max(map(len, lists), default=0)
    for shape in lists:
        for at, size in enumerate(shape, len(result) - len(shape)):
            if size != 1 and result[at] not in (1, size):
                raise RuntimeError(f"Shape mismatch: {lists} cannot be broadcast to a single shape")
            result[at] = result[at] if size == 1 else size
    return Size(result)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Expand tensors of any dtypes to their common shape."""
    shapes = {tuple(tensor.shape) for tensor in tensors}
    if len(shapes) < 2:
        return tensors
    shape = list(broadcast_shapes(*shapes))
    if -1 in shape:  # a traced size, which only the native operator can look up
        return tuple(native.broadcast_tensors(list(tensors)))
    return tuple(expand(tensor, shape) for tensor in tensors)


@op
def repeat(input: Tensor, *sizes: Any, repeats: Any = None) -> Tensor:
    """PyTorch's `repeat` takes counts of 0, empty tensors and any number of axes."""
    counts = whole_numbers(sizes if repeats is None else (repeats,))
    if len(counts) < input.ndim:
        raise RuntimeError("Number of dimensions of repeat dims can not be smaller than that of the tensor")
    if not isinstance(input, Tensor):  # traced: sizes and counts may be unknown
        return native.tile(input, counts)
    old = [1] * (len(counts) - input.ndim) + list(input.shape)
    shape = [count * size for count, size in zip(counts, old)]
    if 0 in shape:
        return constant_result(input, shape)
    result = reshape(input, old).clone() if shape == old else input
    for axis, count in enumerate(counts):
        if count > 1:
            folded = reshape(result, math.prod(shape[:axis]), 1, -1)
            result = run_wide(native.tile, folded, [1, count, 1])
    return reshape(result, shape)


@op
def tile(input: Tensor, *counts: Any, dims: Any = None) -> Tensor:
    """`repeat`, with counts of 1 for the leading axes that have none."""
    given = whole_numbers(counts if dims is None else (dims,))
    return repeat(input, [1] * (input.ndim - len(given)) + given)


def _at_least(rank: int, tensors: Sequence[Any]) -> Any:
    if len(tensors) == 1 and not isinstance(tensors[0], (list, tuple)):
        tensor = tensors[0]
        shape = [1] * (min(rank, 2) - tensor.ndim) + list(tensor.shape)
        return tensor if tensor.ndim >= rank else reshape(tensor, shape + [1] * (rank - len(shape)))
    return tuple(_at_least(rank, [tensor]) for tensor in (tensors[0] if len(tensors) == 1 else tensors))


def atleast_1d(*tensors: Any) -> Any:
    """Give each tensor at least one axis."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Any) -> Any:
    """Give each tensor at least two axes."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Any) -> Any:
    """Give each tensor at least three axes."""
    return _at_least(3, tensors)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """PyTorch's `meshgrid` takes `indexing` and 0-d tensors, and gives a tuple."""
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'torch.meshgrid: indexing must be one of "xy" or "ij", but received: {indexing}')
    lines = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], (list, tuple)) else tensors
    axes = list(range(len(lines)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shapes = (
        [element_count(line) if at == axis else 1 for at in range(len(lines))]
        for line, axis in zip(lines, axes)
    )
    return broadcast_tensors(*map(reshape, lines, shapes))


@op
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """PyTorch's `broadcast_to` is a view."""
    return expand(input, size)


def expanded(value: Tensor, shape: Any) -> Tensor:
    return value if tuple(value.shape) == tuple(shape) else expand(value, tuple(shape))
