"""Diagonals, triangles and other views that are defined by strides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from ..backend import Tensor, kernel_as_strided, kernel_become, native, place_of, storage_layout
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import as_contiguous, element_count, is_void
from ..core.dispatch import op, op_named
from ..core.dtypes import as_dtype
from ..core.from_data import tensor
from ..core.writes import assign, storage_positions
from .cumulative import cumprod
from .gathering import counting, flip, index_select, masked_fill, take
from .joining import cat, narrow, of_one_dtype
from .operands import axis_index, constant_result, run_wide, whole_numbers
from .reductions import sum
from .scattering import put
from .shapes import atleast_1d, atleast_2d, expand, flatten, movedim, reshape, unflatten, unsqueeze


@op
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """PyTorch's `diagonal` takes the axes in any order, and an offset beyond the edge."""
    if axis_index(dim1, input.ndim) == axis_index(dim2, input.ndim):
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    matrices = movedim(input, (dim1, dim2), (0, 1))  # OneFlow's gradient is right for these axes only
    rows, columns, *batch = matrices.shape
    length = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    if not length or is_void(input):
        return constant_result(input, [*batch, length])
    return native.diagonal(matrices, int(offset), 0, 1)


def _replaced_view(input: Tensor, view: Callable[[Tensor], Tensor], source: Tensor) -> Tensor:
    """A copy in which the elements that a view would show come from `source`."""
    return put(input, view(reshape(counting(input, element_count(input)), input.shape)), source)


@op
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy in which one diagonal is replaced."""
    return _replaced_view(input, lambda places: diagonal(places, offset, dim1, dim2), src)


@op
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices that have the last axis as their diagonal."""
    *batch, length = input.shape
    blank = constant_result(input.detach(), [*batch, length + abs(offset), length + abs(offset)])
    return as_contiguous(movedim(diagonal_scatter(blank, input, offset, -2, -1), (-2, -1), (dim1, dim2)))


@op
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix that has all elements as its diagonal."""
    return diag_embed(flatten(input), offset)


def _diagonal_copy(input: Tensor, offset: int) -> Tensor:
    return diagonal(input, offset).clone()


@op
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """PyTorch's `diag` takes any dtype, and an offset beyond the edge."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got {input.ndim}D")
    return diag_embed(input, diagonal) if input.ndim == 1 else _diagonal_copy(input, diagonal)


@op
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {input.ndim}")
    return sum(diagonal(input))


@op
def fill_diagonal_(input: Tensor, fill_value: Any, wrap: bool = False) -> Tensor:
    """Fill the main diagonal in place; `wrap` starts it again below the square of a tall matrix."""
    chosen = np.zeros(tuple(input.shape), bool)
    np.fill_diagonal(chosen, True, wrap)
    return assign(input, masked_fill(input, tensor(chosen, device=place_of(input)), fill_value))


@op
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The native `tril` lacks kernels for some dtypes."""
    return input.clone() if is_void(input) else run_wide(native.tril, input, int(diagonal))


@op
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The native `triu` lacks kernels for some dtypes."""
    return input.clone() if is_void(input) else run_wide(native.triu, input, int(diagonal))


def _index_pairs(pairs: Any, dtype: Any = None, device: Any = None, layout: Any = None) -> Tensor:
    return tensor(np.stack(pairs), dtype=as_dtype(dtype or int), device=device)


def tril_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of a lower triangle."""
    return _index_pairs(np.tril_indices(row, offset, col), **options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    """The rows and the columns of an upper triangle."""
    return _index_pairs(np.triu_indices(row, offset, col), **options)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix that has the tensors as blocks along its diagonal."""
    blocks = of_one_dtype(atleast_2d(list(tensors)))
    widths = [block.shape[1] for block in blocks]
    ends = np.cumsum(widths).tolist()
    bands = []
    for block, width, end in zip(blocks, widths, ends):
        left, right = (
            constant_result(block.detach(), [block.shape[0], gap]) for gap in (end - width, ends[-1] - end)
        )
        bands.append(cat([left, block, right], 1))
    return cat(bands)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The Vandermonde matrix."""
    width = x.shape[0] if N is None else N
    factors = cat([constant_result(x, [x.shape[0], 1], 1), expand(unsqueeze(x, 1), -1, width)], 1)
    powers = narrow(cumprod(factors, 1), 1, 0, width)
    return powers if increasing else flip(powers, 1)


@op_named("unfold")
def tensor_unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Sliding windows as a view. Paddle's loses the gradient of elements that overlap."""
    axis, line = axis_index(dimension, input.ndim), atleast_1d(input)
    if not 0 <= size <= line.shape[axis] or step <= 0:
        raise RuntimeError(f"windows of size {size} and step {step} do not fit size {line.shape[axis]}")
    if not input.ndim:
        return narrow(line, 0, 0, size)
    count = (input.shape[axis] - size) // step + 1
    if size and not is_void(input) and not (needs_grad(input) and size > step):
        return input.unfold(axis, int(size), int(step))
    places = storage_positions((count, size), (step, 1), 0, place_of(input))
    return movedim(unflatten(index_select(input, axis, places), axis, (count, size)), axis + 1, -1)


def _memory_and_places(
    input: Tensor, size: Any, stride: Any, offset: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    """A copy of the memory up to the end of both layouts, and the places of both in it."""
    strides, start = storage_layout(input)
    own = storage_positions(input.shape, strides, start, place_of(input))
    wanted = storage_positions(size, stride, start if offset is None else offset, place_of(input))
    extent = int(cat([own, wanted]).max().item()) + 1
    return put(kernel_as_strided(input.detach(), [extent], [1], 0), own, input), own, wanted


@op
def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: Any = None
) -> Tensor:
    """PyTorch's `as_strided` counts the offset in elements, and adds up the gradients of overlaps."""
    shape, steps = whole_numbers((size,)), whole_numbers((stride,))
    if 0 in shape:
        return constant_result(input, shape)
    if needs_grad(input):
        memory, _, wanted = _memory_and_places(input, shape, steps, storage_offset)
        return reshape(take(memory, wanted), shape)
    offset = storage_layout(input)[1] if storage_offset is None else int(storage_offset)
    return kernel_as_strided(input, shape, steps, offset)


@op
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: Any = None
) -> Tensor:
    """A copy in which the elements of a strided view are replaced."""
    memory, own, wanted = _memory_and_places(input, size, stride, storage_offset)
    result = put(memory.detach(), wanted, src)
    if needs_grad(input):  # PyTorch sends `input` the gradient of the replaced elements, not of the kept ones
        result = put(result, wanted, take(memory - memory.detach(), wanted), accumulate=True)
    return reshape(take(result, own), input.shape)


@op
def as_strided_(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: Any = None
) -> Tensor:
    """`as_strided` that changes the tensor's own layout."""
    return kernel_become(input, as_strided(input, size, stride, storage_offset))
