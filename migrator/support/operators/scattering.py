"""Writing elements by index or by mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..backend import TENSOR_TYPES, Tensor, native, place_of
from ..backend.common.sizes import element_count
from ..core.creation import full, zeros
from ..core.dispatch import op
from .arithmetic import mul
from .comparison import truth
from .gathering import along_axis, counting, from_the_front, masked_fill, nonzero
from .joining import narrow
from .operands import axis_index, constant_result
from .scatter_kernel import scatter_along
from .scatter_reduce import scatter_reduce
from .shapes import atleast_1d, broadcast_tensors, expand, flatten, reshape, unsqueeze


@op
def scatter(
    input: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None, reduce: str | None = None
) -> Tensor:
    """PyTorch's `scatter` takes any dtype, a number as the source, and `reduce`."""
    source = value if src is None else src
    if not isinstance(source, TENSOR_TYPES):
        source = full(list(index.shape), source, dtype=input.dtype, device=place_of(input))
    elif not source.ndim:
        source = expand(source, index.shape)
    if reduce == "multiply":
        return scatter_reduce(input, dim, index, source, "prod")
    if reduce not in (None, "add"):
        raise RuntimeError("reduce argument must be either add or multiply.")
    return scatter_along(input, dim, index, source, reduce == "add")


def _index_for_each(index: Tensor, dim: int, source: Tensor) -> Tensor:
    """Turn the 1-D index of the `index_*` operators into the index that `scatter` takes."""
    shape = atleast_1d(source).shape
    return expand(along_axis(index, axis_index(dim, len(shape)), len(shape)), shape)


@op
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    """Add slices at indices, which may repeat."""
    scaled = source if alpha == 1 else mul(source, alpha)
    return scatter_along(input, dim, _index_for_each(index, dim, source), scaled, True)


@op
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Replace the slices at indices."""
    return scatter_along(input, dim, _index_for_each(index, dim, source), source, False)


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
    axis = axis_index(dim, input.ndim)
    size = atleast_1d(input).shape[axis]
    chosen = scatter(
        zeros(size, dtype=native.int32, device=place_of(input)), 0, from_the_front(index, size), 1
    )
    return masked_fill(input, along_axis(chosen, axis, input.ndim), value)


@op
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write into a tensor as if it were flat."""
    places = from_the_front(flatten(index), element_count(input))
    return reshape(scatter_along(flatten(input), 0, places, flatten(source), accumulate), input.shape)


@op
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """Assign, or add, at one index tensor for each leading axis."""
    lines: list[Tensor] = []
    for index in indices:
        lines += nonzero(index, as_tuple=True) if index.dtype in (native.bool, native.uint8) else [index]
    shape = list(input.shape)
    leading, rest = shape[: len(lines)], shape[len(lines) :]
    rows = constant_result(input, [], dtype=native.int64)
    for line, size in zip(lines, leading):
        rows = rows * size + from_the_front(line, size)
    source = reshape(expand(values, [*rows.shape, *rest]), element_count(rows), math.prod(rest))
    table = reshape(input, math.prod(leading), math.prod(rest))
    return reshape(scatter_along(table, 0, _index_for_each(rows, 0, source), source, accumulate), shape)


@op
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Fill the masked places with the elements of `source`, in order."""
    input, mask = broadcast_tensors(input, truth(mask))
    places = flatten(nonzero(flatten(mask)))
    if places.shape[0] > element_count(source):
        raise RuntimeError("masked_scatter: the source has fewer elements than the mask has ones")
    return put(input, places, narrow(flatten(source), 0, 0, places.shape[0]))


@op
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A copy in which one slice is replaced."""
    span = range(input.shape[dim])[start:end:step]
    return index_copy(input, dim, counting(input, len(span)) * span.step + span.start, src)


@op
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy in which the slice at one index is replaced."""
    start = range(input.shape[dim])[index]
    return slice_scatter(input, unsqueeze(src, axis_index(dim, input.ndim)), dim, start, start + 1)
