"""Writing elements by index or by mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...linked import (
    TENSOR_TYPES,
    Tensor,
    _kernel_scatter,
    atleast_1d,
    broadcast_tensors,
    cast,
    expand,
    flatten,
    full,
    masked_fill,
    mul,
    narrow,
    native,
    nonzero,
    op,
    reshape,
    scatter_reduce,
    unsqueeze,
    zeros,
)
from .comparison import _truth
from .gathering import _along_axis, _counting, _from_the_front, _require_within
from .operands import _axis, _constant_result, _element_count, _is_void, _kernel_ready, _run_wide, _tied_to


def _cut_to(source: Tensor, shape: Sequence[int]) -> Tensor:
    for axis, size in enumerate(shape):
        if source.shape[axis] != size:
            source = narrow(source, axis, 0, size)
    return source


def _scattered(input: Tensor, dim: int, index: Tensor, source: Tensor, add: bool) -> Tensor:
    axis = _axis(dim, input.ndim)
    if _is_void(index):
        return _tied_to(input.clone(), source)
    index = atleast_1d(index)
    _require_within(index, input.shape[axis] if input.ndim else 1)
    source = _kernel_ready(_cut_to(atleast_1d(cast(source, input.dtype)), index.shape))
    result = _run_wide(_kernel_scatter, atleast_1d(input), axis, index, source, add)
    return result if input.ndim else reshape(result, [])


@op
def scatter(
    input: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None, reduce: str | None = None
) -> Tensor:
    """PyTorch's `scatter` takes any dtype, a number as the source, and `reduce`."""
    source = value if src is None else src
    if not isinstance(source, TENSOR_TYPES):
        source = full(list(index.shape), source, dtype=input.dtype, device=input.device)
    elif not source.ndim:
        source = expand(source, index.shape)
    if reduce == "multiply":
        return scatter_reduce(input, dim, index, source, "prod")
    if reduce not in (None, "add"):
        raise RuntimeError("reduce argument must be either add or multiply.")
    return _scattered(input, dim, index, source, reduce == "add")


@op
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """PyTorch's `scatter_add` takes any dtype, a larger source, and 0-d and empty tensors."""
    return _scattered(input, dim, index, src, True)


def _index_for_each(index: Tensor, dim: int, source: Tensor) -> Tensor:
    """Turn the 1-D index of the `index_*` operators into the index that `scatter` takes."""
    shape = atleast_1d(source).shape
    return expand(_along_axis(index, _axis(dim, len(shape)), len(shape)), shape)


@op
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    """Add slices at indices, which may repeat."""
    scaled = source if alpha == 1 else mul(source, alpha)
    return _scattered(input, dim, _index_for_each(index, dim, source), scaled, True)


@op
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Replace the slices at indices."""
    return _scattered(input, dim, _index_for_each(index, dim, source), source, False)


@op
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter_reduce` for whole slices."""
    places = _index_for_each(index, dim, source)
    return scatter_reduce(input, dim, places, source, reduce, include_self=include_self)


@op
def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """Fill the slices at indices with one value."""
    axis = _axis(dim, input.ndim)
    size = atleast_1d(input).shape[axis]
    chosen = scatter(zeros(size, dtype=native.int32, device=input.device), 0, _from_the_front(index, size), 1)
    return masked_fill(input, _along_axis(chosen, axis, input.ndim), value)


@op
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write into a tensor as if it were flat."""
    places = _from_the_front(flatten(index), _element_count(input))
    return reshape(_scattered(flatten(input), 0, places, flatten(source), accumulate), input.shape)


@op
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """Assign, or add, at one index tensor for each leading axis."""
    lines: list[Tensor] = []
    for index in indices:
        lines += nonzero(index, as_tuple=True) if index.dtype in (native.bool, native.uint8) else [index]
    shape = list(input.shape)
    leading, rest = shape[: len(lines)], shape[len(lines) :]
    rows = _constant_result(input, [], dtype=native.int64)
    for line, size in zip(lines, leading):
        rows = rows * size + _from_the_front(line, size)
    source = reshape(expand(values, [*rows.shape, *rest]), _element_count(rows), math.prod(rest))
    table = reshape(input, math.prod(leading), math.prod(rest))
    return reshape(_scattered(table, 0, _index_for_each(rows, 0, source), source, accumulate), shape)


@op
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Fill the masked places with the elements of `source`, in order."""
    input, mask = broadcast_tensors(input, _truth(mask))
    places = flatten(nonzero(flatten(mask)))
    if places.shape[0] > _element_count(source):
        raise RuntimeError("masked_scatter: the source has fewer elements than the mask has ones")
    return put(input, places, narrow(flatten(source), 0, 0, places.shape[0]))


@op
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A copy in which one slice is replaced."""
    span = range(input.shape[dim])[start:end:step]
    return index_copy(input, dim, _counting(input, len(span)) * span.step + span.start, src)


@op
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy in which the slice at one index is replaced."""
    start = range(input.shape[dim])[index]
    return slice_scatter(input, unsqueeze(src, _axis(dim, input.ndim)), dim, start, start + 1)
