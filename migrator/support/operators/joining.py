"""Joining tensors, and cutting them into views."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor, cast, kernel_narrow, kernel_split, native
from ..backend.common.features import SECOND_DERIVATIVES
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import is_void
from ..core.dispatch import op
from ..core.promotion import promote
from .operands import axis_index, constant_result, kernel_ready, shape_with, tied_to, whole_numbers
from .shapes import atleast_1d, atleast_2d, atleast_3d, squeeze, unsqueeze


def _joined(kernel: Callable[..., Tensor], tensors: Sequence[Tensor], axis: int) -> Tensor:
    if tensors[0].dtype == native.bfloat16:
        return cast(kernel([kernel_ready(tensor) for tensor in tensors], axis), native.bfloat16)
    try:
        return kernel(list(tensors), axis)
    except ValueError as error:  # PyTorch's class for sizes that do not fit
        raise RuntimeError(str(error)) from None


def of_one_dtype(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Promote for joining, where a 0-d tensor counts as much as any other."""
    if not len(tensors):
        raise ValueError("expected a non-empty list of Tensors")
    dtype = tensors[0].dtype
    for tensor in tensors:
        if tensor.dtype != dtype:
            dtype = promote(*(atleast_1d(one) for one in tensors))[0].dtype
            return [cast(one, dtype) for one in tensors]
    return tensors


@op
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """PyTorch's `cat` promotes dtypes, and passes over `tensor([])`."""
    tensors = of_one_dtype(tensors)
    parts = [tensor for tensor in tensors if not is_void(tensor)]
    if parts:
        joined = (
            _joined(native.concat, parts, axis_index(dim, parts[0].ndim)) if parts[1:] else parts[0].clone()
        )
        return joined if len(parts) == len(tensors) else tied_to(joined, *filter(is_void, tensors))
    parts = [tensor for tensor in tensors if tensor.ndim > 1]
    if not parts:
        return tensors[0].clone()
    axis = axis_index(dim, parts[0].ndim)
    return constant_result(parts[0], shape_with(parts[0], axis, sum(part.shape[axis] for part in parts)))


@op
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """PyTorch's `stack` promotes dtypes, and always copies."""
    tensors = of_one_dtype(tensors)
    axis = axis_index(dim, tensors[0].ndim + 1)
    if len(tensors) == 1 or is_void(tensors[0]):
        return cat([unsqueeze(tensor, axis) for tensor in tensors], axis)
    return _joined(native.stack, tensors, axis)


@op
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the second axis, or the only one."""
    return cat(atleast_1d(list(tensors)), 1 if tensors[0].ndim > 1 else 0)


@op
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as rows."""
    return cat(atleast_2d(list(tensors)), 0)


@op
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the third axis."""
    return cat(atleast_3d(list(tensors)), 2)


@op
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as columns."""
    return cat([tensor if tensor.ndim > 1 else unsqueeze(atleast_1d(tensor), 1) for tensor in tensors], 1)


@op
def narrow(input: Tensor, dim: int, start: Any, length: Any) -> Tensor:
    """PyTorch's `narrow` counts a negative start from the end."""
    axis, start, length = axis_index(dim, input.ndim), int(start), int(length)
    size = input.shape[axis]
    if not -size <= start <= size:
        raise IndexError(
            f"start out of range (expected to be in range of [{-size}, {size}], but got {start})"
        )
    start += size if start < 0 else 0
    if length < 0 or start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    if not length or is_void(input):
        return constant_result(input, shape_with(input, axis, length))
    return kernel_narrow(input, axis, start, length)


@op
def select(input: Tensor, dim: int, index: Any) -> Tensor:
    """The view at one index of an axis."""
    size = input.shape[axis_index(dim, input.ndim)]
    if not -size <= int(index) < size:
        raise IndexError(f"select(): index {index} out of range for tensor of size {list(input.shape)}")
    return squeeze(narrow(input, dim, index, 1), dim)


@op
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into views of the given sizes."""
    axis, sizes = axis_index(dim, input.ndim), whole_numbers((split_sizes,))
    if sum(sizes) != input.shape[axis]:
        raise RuntimeError(f"split_with_sizes expects {sizes} to sum exactly to {input.shape[axis]}")
    # Paddle cannot differentiate with respect to one of several results of a kernel.
    if needs_grad(input) and len(sizes) > 1 and all(sizes) and not (SECOND_DERIVATIVES or is_void(input)):
        return tuple(kernel_split(input, sizes, axis))
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(narrow(input, axis, start, size) for start, size in zip(starts, sizes))


@op
def split(
    tensor: Tensor, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """PyTorch's `split` takes the size of the pieces, not their number, and gives a tuple of views."""
    size = split_size_or_sections if split_size is None else split_size
    if hasattr(size, "__len__") and getattr(size, "ndim", 1) != 0:
        return split_with_sizes(tensor, list(size), dim)
    length, size = tensor.shape[axis_index(dim, tensor.ndim)], int(size)
    sizes = [min(size, length - start) for start in range(0, length, size)] if length else [0]
    return split_with_sizes(tensor, sizes, dim)


@op
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """PyTorch's `chunk` allows a shorter last piece, and gives a tuple of views."""
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    length = input.shape[axis_index(dim, input.ndim)]
    return split(input, -(-length // int(chunks)) if length else [0] * chunks, dim)


@op
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """PyTorch's `unbind` gives a tuple."""
    axis = axis_index(dim, input.ndim)
    if is_void(input):
        return tuple(select(input, axis, index) for index in range(input.shape[axis]))
    return tuple(native.unbind(input, axis))


@op
def tensor_split(
    input: Tensor, indices_or_sections: Any = None, dim: int = 0, **named: Any
) -> tuple[Tensor, ...]:
    """Cut at the given places, or into a number of pieces that differ by one at most."""
    (cuts,) = named.values() if named else (indices_or_sections,)
    cuts = cuts.tolist() if isinstance(cuts, TENSOR_TYPES) else cuts
    length = input.shape[axis_index(dim, input.ndim)]
    if not hasattr(cuts, "__len__"):
        size, longer = divmod(length, cuts)
        cuts = [piece * size + min(piece, longer) for piece in range(1, cuts)]
    spans = (range(length)[start:stop] for start, stop in zip([0, *cuts], [*cuts, length]))
    return tuple(narrow(input, dim, span.start, len(span)) for span in spans)


def _split_evenly(input: Tensor, cuts: Any, axis: int) -> tuple[Tensor, ...]:
    if isinstance(cuts, int) and input.shape[axis] % cuts:
        raise RuntimeError(f"the size {input.shape[axis]} of dimension {axis} is not divisible by {cuts}")
    return tensor_split(input, cuts, axis)


@op
def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Cut along the second axis, or the only one."""
    return _split_evenly(input, indices_or_sections, 1 if input.ndim > 1 else 0)


@op
def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Cut along the first axis."""
    return _split_evenly(input, indices_or_sections, 0)


@op
def dsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Cut along the third axis."""
    return _split_evenly(input, indices_or_sections, 2)
