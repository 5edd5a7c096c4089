"""Making sparse tensors, and `torch.sparse`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, cast, native, place_of, to_numpy
from ..core.creation import zeros
from ..core.dispatch import op
from ..core.from_data import as_tensor
from ..core.tensor_members import requires_grad_
from ..nn.functional.activations import log_softmax
from ..operators.arithmetic import add, mul
from ..operators.gathering import index_select
from ..operators.operands import axis_index
from ..operators.products import mm
from ..unsafe.errors import refuse
from .tensor import SparseTensor, summed_into


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> SparseTensor:
    """Build a sparse tensor. Indices outside the size are an error, as the targets would crash."""
    if values is None:
        size = indices if size is None else size
        indices, values, is_coalesced = np.zeros((len(size), 0), np.int64), zeros(0, dtype=dtype), True
    values = as_tensor(values, dtype=dtype, device=device)
    indices = as_tensor(indices, dtype=native.int64, device=place_of(values))
    if indices.ndim != 2 or tuple(values.shape)[:1] != (indices.shape[1],):
        raise RuntimeError(f"Indices of {tuple(indices.shape)} do not fit values of {tuple(values.shape)}.")
    places = to_numpy(indices)
    needed = (*(places.max(1, initial=-1) + 1), *tuple(values.shape)[1:])
    size = needed if size is None else tuple(size)
    if len(size) != len(needed) or places.min(initial=0) < 0 or any(a > b for a, b in zip(needed, size)):
        raise RuntimeError(f"The indices and values do not fit a sparse tensor of size {size}.")
    if requires_grad and not values.requires_grad:
        values = requires_grad_(values.detach())
    return SparseTensor(indices, values, size, bool(is_coalesced) or indices.shape[1] < 2)


def _typed_sparse(dtype: Any, args: Any, size: Any = None, device: Any = None) -> SparseTensor:
    if args and isinstance(args[0], Tensor):
        return sparse_coo_tensor(args[0], args[1], args[2] if len(args) > 2 else size, device=device)
    shape = args[0] if args and isinstance(args[0], (tuple, list)) else args or (0,)
    return sparse_coo_tensor(size=shape, dtype=dtype, device=device)


def sparse_FloatTensor(*args: Any, **options: Any) -> SparseTensor:
    """The typed constructor of sparse tensors. The values, where given, keep their dtype."""
    return _typed_sparse(native.float32, args, **options)


def sparse_DoubleTensor(*args: Any, **options: Any) -> SparseTensor:
    """The typed constructor of sparse tensors. The values, where given, keep their dtype."""
    return _typed_sparse(native.float64, args, **options)


def sparse_LongTensor(*args: Any, **options: Any) -> SparseTensor:
    """The typed constructor of sparse tensors. The values, where given, keep their dtype."""
    return _typed_sparse(native.int64, args, **options)


@op
def to_sparse(input: Tensor, sparse_dim: int | None = None) -> SparseTensor:
    """Keep a tensor's non-zero entries, with gradients."""
    if not input.ndim:
        refuse("A 0-d tensor cannot be made sparse here; keep it dense.")
    nonzero = (to_numpy(input) != 0).any(tuple(range(sparse_dim or input.ndim, input.ndim)))
    indices = array_beside(np.argwhere(nonzero).T, input)
    rows = input.reshape([nonzero.size, *tuple(input.shape)[nonzero.ndim :]])
    return SparseTensor(
        indices, index_select(rows, 0, array_beside(np.flatnonzero(nonzero), input)), input.shape, True
    )


@op
def to_dense(input: Tensor) -> Tensor:
    """A dense tensor is its own dense form."""
    return input


@op
def sparse_mask(input: Tensor, mask: SparseTensor) -> SparseTensor:
    """A dense tensor's entries at the places of a sparse one."""
    return mask._with_values(mask._entries_of(input))


def sparse_mm(sparse: Any, dense: Any) -> Any:
    """A matrix product with a sparse factor, in memory that grows with its non-zero entries."""
    return mm(sparse, dense)


def sparse_addmm(mat: Tensor, mat1: Any, mat2: Tensor, *, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    """`beta * mat + alpha * (mat1 @ mat2)` with a sparse factor."""
    return add(mul(mat, beta), sparse_mm(mat1, mat2), alpha=alpha)


def sparse_sum(input: SparseTensor, dim: Any = None, dtype: Any = None) -> Any:
    """Sum a sparse tensor. The result is dense when no sparse axis is left."""
    return input.sum(dim, dtype=dtype)


def sparse_log_softmax(input: SparseTensor, dim: int, *, dtype: Any = None) -> SparseTensor:
    """The logarithm of a softmax over the stored entries."""
    source, axis = input.coalesce(), axis_index(dim, input.ndim)
    values = source.values() if dtype is None else cast(source.values(), dtype)
    if axis >= source.sparse_dim():
        return source._with_values(log_softmax(values, axis - source.sparse_dim() + 1))
    keys, groups = np.unique(np.delete(to_numpy(source.indices()), axis, 0), return_inverse=True, axis=1)
    peaks, groups = np.full((keys.shape[1], *tuple(values.shape)[1:]), -np.inf), groups.ravel()
    np.maximum.at(peaks, groups, to_numpy(values))
    shifted, places = (
        values - array_beside(peaks[groups], values, values.dtype),
        array_beside(groups, values),
    )
    totals = summed_into(len(peaks), places, native.exp(shifted))
    return source._with_values(shifted - index_select(native.log(totals), 0, places))


def sparse_softmax(input: SparseTensor, dim: int, *, dtype: Any = None) -> SparseTensor:
    """A softmax over the stored entries."""
    logarithms = sparse_log_softmax(input, dim, dtype=dtype)
    return logarithms._with_values(native.exp(logarithms.values()))


def is_sparse(input: Tensor) -> bool:
    """An attribute, where Paddle has a method, which is always true."""
    return False
