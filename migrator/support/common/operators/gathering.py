"""Reading elements by index or by mask, and reordering them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ...linked import (
    TENSOR_TYPES,
    Tensor,
    _has_at_most_one,
    _is_readable,
    _kernel_gather,
    _kernel_index_select,
    _kernel_nonzero,
    arange,
    atleast_1d,
    broadcast_shapes,
    broadcast_tensors,
    cast,
    cat,
    cumsum,
    expand,
    flatten,
    floor_divide,
    full,
    meshgrid,
    narrow,
    native,
    op,
    op_named,
    promote,
    remainder,
    reshape,
    searchsorted,
    stack,
    tensor,
    to_numpy,
    transpose,
    unbind,
    unsqueeze,
)
from .comparison import _truth
from .operands import (
    _FULL_FLOATS,
    _axis,
    _constant_result,
    _element_count,
    _is_void,
    _kernel_ready,
    _run_wide,
    _shape_with,
    _whole_numbers,
)


def _counting(like: Tensor, count: int) -> Tensor:
    """0, 1, ... as int64, on the device of `like`."""
    return arange(count, dtype=native.int64, device=like.device)


def _along_axis(line: Tensor, axis: int, rank: int) -> Tensor:
    """Shape a 1-D tensor so that it broadcasts along one axis."""
    return reshape(line, [_element_count(line) if at == axis else 1 for at in range(rank)])


def _from_the_front(index: Tensor, size: int) -> Tensor:
    index = cast(index, native.int64)
    return index + cast(index < 0, native.int64) * size


def _require_within(index: Tensor, size: int, error: type[Exception] = RuntimeError) -> None:
    """Raise as PyTorch does on the CPU. The native kernels end the process, or read other memory."""
    if _is_readable(index):
        places = to_numpy(index)
        for place in (places.min(), places.max()):
            if not 0 <= place < size:
                raise error(f"index {place} is out of bounds for a dimension with size {size}")


@op
def where(condition: Tensor, input: Any = None, other: Any = None, *, self: Any = None) -> Any:
    """PyTorch's `where` promotes dtypes, and takes numbers and uint8 conditions."""
    input = input if self is None else self
    if input is None:
        return nonzero(condition, as_tuple=True)
    mask, (chosen, rest) = _truth(condition), promote(input, other)
    if _is_void(mask) or _is_void(chosen) or _is_void(rest):
        return _constant_result(chosen, broadcast_shapes(mask.shape, chosen.shape, rest.shape))
    return cast(native.where(mask, _kernel_ready(chosen), _kernel_ready(rest)), chosen.dtype)


@op_named("where")
def tensor_where(input: Tensor, condition: Tensor, other: Any) -> Tensor:
    """The method `where` has the tensor in front of the condition."""
    return where(condition, input, other)


@op
def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """PyTorch's `masked_fill` takes any dtype, uint8 masks and a tensor as the value."""
    if isinstance(value, TENSOR_TYPES):
        return where(mask, cast(value, input.dtype), input)
    if input.dtype in _FULL_FLOATS and input.ndim and not _is_void(input) and not _is_void(mask):
        return native.masked_fill(input, _truth(mask), float(value))
    return where(mask, full([], value, dtype=input.dtype, device=input.device), input)


@op
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """PyTorch's `nonzero` takes 0-d and empty tensors, and gives 1-D indices with `as_tuple`."""
    mask = atleast_1d(_truth(input))
    if _is_void(mask):
        found = _constant_result(mask, [0, mask.ndim], dtype=native.int64)
    else:
        found = _kernel_nonzero(mask)
    return unbind(found, 1) if as_tuple else narrow(found, 1, 0, input.ndim)


@op
def argwhere(input: Tensor) -> Tensor:
    """The indices of the elements that are not 0, one a row."""
    return nonzero(input)


@op
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """`nonzero`, cut or filled to `size` rows."""
    found = nonzero(input)
    return narrow(cat([found, _constant_result(found, [size, input.ndim], fill_value)]), 0, 0, size)


@op
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """PyTorch's `masked_select` broadcasts both ways, and takes uint8 masks."""
    input, mask = broadcast_tensors(input, mask)
    return index_select(flatten(input), 0, flatten(nonzero(flatten(mask))))


@op
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """PyTorch's `gather` takes any dtype, and 0-d and empty tensors."""
    axis = _axis(dim, input.ndim)
    if _is_void(index):
        return _constant_result(input, index.shape)
    if not input.ndim or not index.ndim:
        return reshape(gather(atleast_1d(input), 0, atleast_1d(index)), index.shape)
    _require_within(index, input.shape[axis])
    return _run_wide(_kernel_gather, input, axis, index)


@op
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """PyTorch's `index_select` takes any dtype, and 0-d and empty tensors."""
    axis, index = _axis(dim, input.ndim), atleast_1d(index)
    if not input.ndim:
        return input.clone()
    if _is_void(index) or _is_void(input):
        return _constant_result(input, _shape_with(input, axis, index.shape[0]))
    _require_within(index, input.shape[axis], IndexError)
    return _run_wide(_kernel_index_select, input, axis, index)


@op
def take(input: Tensor, index: Tensor) -> Tensor:
    """Index a tensor as if it were flat."""
    places = _from_the_front(flatten(index), _element_count(input))
    return reshape(index_select(flatten(input), 0, places), index.shape)


@op
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather` that broadcasts the other axes."""
    if dim is None:
        return take(input, flatten(indices))
    axis = _axis(dim, input.ndim)
    shape = list(broadcast_shapes(_shape_with(input, axis, 1), _shape_with(indices, axis, 1)))
    shape[axis] = -1
    return gather(expand(input, shape), axis, expand(_from_the_front(indices, input.shape[axis]), shape))


@op
def flip(input: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    """PyTorch's `flip` takes the axes one by one or as a sequence."""
    chosen = [_axis(one, input.ndim) for one in _whole_numbers(axes if dims is None else (dims,))]
    if not chosen or _has_at_most_one(input):
        return input.clone()
    return _run_wide(native.flip, input, chosen)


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
    steps, axes = _whole_numbers((shifts,)), _whole_numbers((() if dims is None else dims,))
    if not axes:
        return reshape(roll(flatten(input), steps, 0), input.shape)
    if len(steps) != len(axes):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(steps)}, dims:{len(axes)}")
    if not isinstance(input, Tensor):  # traced: sizes may be unknown
        return native.roll(input, steps, axes)
    if _has_at_most_one(input):
        return input.clone()
    totals: dict[int, int] = {}
    for step, dim in zip(steps, axes):
        axis = _axis(dim, input.ndim)
        totals[axis] = (totals.get(axis, 0) + step) % input.shape[axis]
    return _run_wide(native.roll, input, list(totals.values()), list(totals))


@op
def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """PyTorch's `repeat_interleave` takes any dtype, counts of 0, and the counts alone."""
    if repeats is None:
        ends = cumsum(input, 0)
        total = int(ends[-1].item()) if ends.shape[0] else 0
        return cast(searchsorted(ends, _counting(ends, total), right=True), input.dtype)
    if dim is None or not input.ndim:
        input, dim = flatten(input), 0
    axis = _axis(dim, input.ndim)
    if isinstance(repeats, TENSOR_TYPES):
        return index_select(input, axis, repeat_interleave(expand(repeats, input.shape[axis])))
    spread = unsqueeze(input, axis + 1)
    copies = expand(spread, _shape_with(spread, axis + 1, int(repeats))).clone()
    return reshape(copies, _shape_with(input, axis, input.shape[axis] * int(repeats)))


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every choice of one element from each tensor, one a row."""
    return tensors[0] if len(tensors) == 1 else stack([flatten(grid) for grid in meshgrid(*tensors)], 1)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every choice of `r` elements, one a row."""
    if not r:
        return _constant_result(input, [0])
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    places = tensor(list(choose(range(input.shape[0]), r)), dtype=native.int64, device=input.device)
    return take(input, reshape(places, places.shape[0], r))


def unravel_index(indices: Tensor, shape: Any) -> tuple[Tensor, ...]:
    """Turn places in a flat tensor into one index for each axis."""
    sizes, places = _whole_numbers((shape,)), cast(indices, native.int64)
    return tuple(
        remainder(floor_divide(places, math.prod(sizes[at + 1 :])), size) for at, size in enumerate(sizes)
    )
