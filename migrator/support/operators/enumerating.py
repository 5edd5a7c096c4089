"""Operators that list repetitions, combinations and coordinates."""

from __future__ import annotations

import itertools
import math
from typing import Any

from ..backend import TENSOR_TYPES, Tensor, cast, native, place_of
from ..core.dispatch import op
from ..core.from_data import tensor
from .arithmetic import floor_divide, remainder
from .cumulative import cumsum
from .gathering import counting, index_select, take
from .joining import stack
from .operands import axis_index, constant_result, shape_with, whole_numbers
from .shapes import expand, flatten, meshgrid, reshape, unsqueeze
from .sorting import searchsorted


@op
def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """PyTorch's `repeat_interleave` takes any dtype, counts of 0, and the counts alone."""
    if repeats is None:
        ends = cumsum(input, 0)
        total = int(ends[-1].item()) if ends.shape[0] else 0
        return cast(searchsorted(ends, counting(ends, total), right=True), input.dtype)
    if dim is None or not input.ndim:
        input, dim = flatten(input), 0
    axis = axis_index(dim, input.ndim)
    if isinstance(repeats, TENSOR_TYPES):
        return index_select(input, axis, repeat_interleave(expand(repeats, input.shape[axis])))
    spread = unsqueeze(input, axis + 1)
    copies = expand(spread, shape_with(spread, axis + 1, int(repeats))).clone()
    return reshape(copies, shape_with(input, axis, input.shape[axis] * int(repeats)))


def unravel_index(indices: Tensor, shape: Any) -> tuple[Tensor, ...]:
    """Turn places in a flat tensor into one index for each axis."""
    sizes, places = whole_numbers((shape,)), cast(indices, native.int64)
    return tuple(
        remainder(floor_divide(places, math.prod(sizes[at + 1 :])), size) for at, size in enumerate(sizes)
    )


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every choice of one element from each tensor, one a row."""
    return tensors[0] if len(tensors) == 1 else stack([flatten(grid) for grid in meshgrid(*tensors)], 1)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every choice of `r` elements, one a row."""
    if not r:
        return constant_result(input, [0])
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    places = tensor(list(choose(range(input.shape[0]), r)), dtype=native.int64, device=place_of(input))
    return take(input, reshape(places, places.shape[0], r))
