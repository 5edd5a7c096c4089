"""Reading elements by index or by mask, and reordering them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..backend import (
    TENSOR_TYPES,
    Tensor,
    cast,
    fail_on_device,
    is_readable,
    kernel_gather,
    kernel_index_select,
    kernel_masked_fill,
    kernel_nonzero,
    native,
    on_accelerator,
    place_of,
    to_numpy,
)
from ..backend.common.dtype_groups import FULL_FLOATS
from ..backend.common.features import uses
from ..backend.common.registry import optional
from ..backend.common.sizes import element_count, is_void
from ..core.creation import full
from ..core.dispatch import op, op_named
from ..core.promotion import promote
from ..core.ranges import arange
from .comparison import truth
from .joining import cat, narrow, unbind
from .operands import (
    axis_index,
    constant_result,
    has_at_most_one,
    kernel_ready,
    run_wide,
    shape_with,
    tied_to,
    whole_numbers,
)
from .shapes import atleast_1d, broadcast_shapes, broadcast_tensors, expand, flatten, reshape, transpose


def counting(like: Tensor, count: int) -> Tensor:
    """0, 1, ... as int64, on the device of `like`."""
    return arange(count, dtype=native.int64, device=place_of(like))


def along_axis(line: Tensor, axis: int, rank: int) -> Tensor:
    """Shape a 1-D tensor so that it broadcasts along one axis."""
    return reshape(line, [element_count(line) if at == axis else 1 for at in range(rank)])


def from_the_front(index: Tensor, size: int) -> Tensor:
    index = cast(index, native.int64)
    return index + cast(index < 0, native.int64) * size


def require_within(index: Tensor, size: int, error: type[Exception] = RuntimeError) -> None:
    """Raise as PyTorch does on the CPU. The native kernels end the process, or read other memory."""
    if is_readable(index):
        places = to_numpy(index)
        for place in (places.min(), places.max()):
            if not 0 <= place < size:
                raise error(f"index {place} is out of bounds for a dimension with size {size}")
    elif on_accelerator(index):
        outside = native.logical_or(index < 0, index >= size)
        fail_on_device(outside, error(f"an index is out of bounds for a dimension with size {size}"))


@op
def where(condition: Tensor, input: Any = None, other: Any = None, *, self: Any = None) -> Any:
    """PyTorch's `where` promotes dtypes, and takes numbers and uint8 conditions."""
    input = input if self is None else self
    if input is None:
        return optional(nonzero, uses("where"))(condition, as_tuple=True)
    mask, (chosen, rest) = truth(condition), promote(input, other)
    if is_void(mask) or is_void(chosen) or is_void(rest):
        shape = broadcast_shapes(mask.shape, chosen.shape, rest.shape)
        return tied_to(constant_result(chosen, shape), rest)
    return cast(native.where(mask, kernel_ready(chosen), kernel_ready(rest)), chosen.dtype)


@op_named("where")
def tensor_where(input: Tensor, condition: Tensor, other: Any) -> Tensor:
    """The method `where` has the tensor in front of the condition."""
    return where(condition, input, other)


@op
def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """PyTorch's `masked_fill` takes any dtype, uint8 masks and a tensor as the value."""
    if isinstance(value, TENSOR_TYPES):
        return where(mask, cast(value, input.dtype), input)
    # On a plug-in without a kernel of its own, Paddle's leaves the result on the CPU. Exporters lack it.
    if (
        input.dtype in FULL_FLOATS
        and input.ndim
        and is_readable(input)
        and not (is_void(input) or is_void(mask))
    ):
        return kernel_masked_fill(input, truth(mask), float(value))
    return where(mask, full([], value, dtype=input.dtype, device=place_of(input)), input)


@op
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """PyTorch's `nonzero` takes 0-d and empty tensors, and gives 1-D indices with `as_tuple`."""
    mask = atleast_1d(truth(input))
    if is_void(mask):
        found = constant_result(mask, [0, mask.ndim], dtype=native.int64)
    else:
        found = kernel_nonzero(mask)
    return unbind(found, 1) if as_tuple else narrow(found, 1, 0, input.ndim)


@op
def argwhere(input: Tensor) -> Tensor:
    """The indices of the elements that are not 0, one a row."""
    return nonzero(input)


@op
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """`nonzero`, cut or filled to `size` rows."""
    found = nonzero(input)
    return narrow(cat([found, constant_result(found, [size, input.ndim], fill_value)]), 0, 0, size)


@op
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """PyTorch's `masked_select` broadcasts both ways, and takes uint8 masks."""
    input, mask = broadcast_tensors(input, mask)
    return index_select(flatten(input), 0, flatten(nonzero(flatten(mask))))


@op
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """PyTorch's `gather` takes any dtype, and 0-d and empty tensors."""
    axis = axis_index(dim, input.ndim)
    if is_void(index):
        return constant_result(input, index.shape)
    if not input.ndim or not index.ndim:
        return reshape(gather(atleast_1d(input), 0, atleast_1d(index)), index.shape)
    require_within(index, input.shape[axis])
    return run_wide(kernel_gather, input, axis, index)


@op
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """PyTorch's `index_select` takes any dtype, and 0-d and empty tensors."""
    axis, index = axis_index(dim, input.ndim), atleast_1d(index)
    if not input.ndim:
        return input.clone()
    if is_void(index) or is_void(input):
        return constant_result(input, shape_with(input, axis, index.shape[0]))
    require_within(index, input.shape[axis], IndexError)
    return run_wide(kernel_index_select, input, axis, index)


@op
def take(input: Tensor, index: Tensor) -> Tensor:
    """Index a tensor as if it were flat."""
    places = from_the_front(flatten(index), element_count(input))
    return reshape(index_select(flatten(input), 0, places), index.shape)


@op
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather` that broadcasts the other axes."""
    if dim is None:
        return take(input, flatten(indices))
    axis = axis_index(dim, input.ndim)
    shape = list(broadcast_shapes(shape_with(input, axis, 1), shape_with(indices, axis, 1)))
    shape[axis] = -1
    return gather(expand(input, shape), axis, expand(from_the_front(indices, input.shape[axis]), shape))


@op
def flip(input: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    """PyTorch's `flip` takes the axes one by one or as a sequence."""
    chosen = [axis_index(one, input.ndim) for one in whole_numbers(axes if dims is None else (dims,))]
    if not chosen or has_at_most_one(input):
        return input.clone()
    return run_wide(native.flip, input, chosen)


@op
def fliplr(input: Tensor) -> Tensor:
    """Reverse the second axis."""
    return flip(input, 1)


@op
def flipud(input: Tensor) -> Tensor:
    """Reverse the first axis."""
    return flip(input, 0)


@op
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by quarters, from the first of `dims` towards the second."""
    first, second = dims
    flipped = flip(input, [[], [second], [first, second], [first]][k % 4])
    return transpose(flipped, first, second) if k % 2 else flipped


@op
def roll(input: Tensor, shifts: Any, dims: Any = ()) -> Tensor:
    """PyTorch's `roll` takes any dtype, and 0-d and empty tensors."""
    steps, axes = whole_numbers((shifts,)), whole_numbers((() if dims is None else dims,))
    if not axes:
        return reshape(roll(flatten(input), steps, 0), input.shape)
    if len(steps) != len(axes):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(steps)}, dims:{len(axes)}")
    if not isinstance(input, Tensor):  # traced: sizes may be unknown
        return native.roll(input, steps, axes)
    if has_at_most_one(input):
        return input.clone()
    totals: dict[int, int] = {}
    for step, dim in zip(steps, axes):
        axis = axis_index(dim, input.ndim)
        totals[axis] = (totals.get(axis, 0) + step) % input.shape[axis]
    return run_wide(native.roll, input, list(totals.values()), list(totals))
