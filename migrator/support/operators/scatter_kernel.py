"""Writing or adding values at indices along one axis."""

from __future__ import annotations

from collections.abc import Sequence

from ..backend import Tensor, cast, kernel_scatter
from ..backend.common.sizes import is_void
from ..core.dispatch import op
from .gathering import require_within
from .joining import narrow
from .operands import axis_index, kernel_ready, run_wide, tied_to
from .shapes import atleast_1d, reshape


def cut_to(source: Tensor, shape: Sequence[int]) -> Tensor:
    for axis, size in enumerate(shape):
        if source.shape[axis] != size:
            source = narrow(source, axis, 0, size)
    return source


def scatter_along(input: Tensor, dim: int, index: Tensor, source: Tensor, add: bool) -> Tensor:
    axis = axis_index(dim, input.ndim)
    if is_void(index):
        return tied_to(input.clone(), source)
    index = atleast_1d(index)
    require_within(index, input.shape[axis] if input.ndim else 1)
    source = kernel_ready(cut_to(atleast_1d(cast(source, input.dtype)), index.shape))
    result = run_wide(kernel_scatter, atleast_1d(input), axis, index, source, add)
    return result if input.ndim else reshape(result, [])


@op
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """PyTorch's `scatter_add` takes any dtype, a larger source, and 0-d and empty tensors."""
    return scatter_along(input, dim, index, src, True)
