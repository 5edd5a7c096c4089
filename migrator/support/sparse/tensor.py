"""Sparse tensors in coordinate format."""

from __future__ import annotations

import math
import numbers
from typing import Any, Callable

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import HOST, Size, Tensor, cast, moved, native, on_accelerator, place_of, to_numpy
from ..core.conversion import is_floating_point, to
from ..core.creation import zeros
from ..core.devices import device_of
from ..core.switches import _Constant
from ..core.tensor_members import requires_grad_
from ..core.tensor_stand_in import TensorStandIn
from ..operators.arithmetic import add, div, mul, pow
from ..operators.gathering import index_select
from ..operators.joining import cat
from ..operators.operands import axis_index, axis_list
from ..operators.reductions import sum
from ..operators.scattering import index_add
from ..operators.shapes import reshape
from ..unsafe.errors import refuse

sparse_coo = _Constant("torch.sparse_coo")


def summed_into(count: int, places: Tensor, rows: Tensor) -> Tensor:
    return index_add(
        zeros((count, *tuple(rows.shape)[1:]), dtype=rows.dtype, device=place_of(rows)), 0, places, rows
    )


def _on_values(function: Callable[..., Tensor], linear: bool = True) -> Callable[..., Any]:
    """Lift an elementwise operation that keeps zeros. A non-linear one needs duplicates added up."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        source = self if linear else self.coalesce()
        return source._with_values(function(source._entries, *args, **kwargs))

    return method


class SparseTensor(TensorStandIn):
    """A sparse tensor as dense indices and values. OneFlow has none, and Paddle's lacks most operations."""

    _advice = "on sparse tensors; call `.to_dense()` first."
    is_sparse = True

    def __init__(self, indices: Tensor, values: Tensor, shape: Any, coalesced: bool = False) -> None:
        self._coordinates, self._entries, self._coalesced = indices, values, coalesced
        self.shape = Size(int(size) for size in shape)

    dtype = property(lambda self: self._entries.dtype)
    device = property(lambda self: device_of(self._entries))
    is_cuda = property(lambda self: on_accelerator(self._entries))
    requires_grad = property(lambda self: self._entries.requires_grad)
    data = property(lambda self: self.detach())
    T = property(lambda self: self.t())
    layout = property(lambda self: sparse_coo)
    grad = property(lambda self: refuse("A sparse tensor has no `.grad` here; read that of its values."))

    def _with_values(self, values: Tensor) -> SparseTensor:
        return SparseTensor(to(self._coordinates, place_of(values)), values, self.shape, self._coalesced)

    def _indices(self) -> Tensor:
        return self._coordinates

    def _values(self) -> Tensor:
        return self._entries.detach()

    def _nnz(self) -> int:
        return self._entries.shape[0]

    def _require_coalesced(self) -> None:
        if not self._coalesced:
            raise RuntimeError("Cannot get the parts of an uncoalesced tensor, please call .coalesce() first")

    def indices(self) -> Tensor:
        self._require_coalesced()
        return self._coordinates

    def values(self) -> Tensor:
        self._require_coalesced()
        return self._entries

    def is_coalesced(self) -> bool:
        return self._coalesced

    def sparse_dim(self) -> int:
        return self._coordinates.shape[0]

    def dense_dim(self) -> int:
        return self._entries.ndim - 1

    def is_floating_point(self) -> bool:
        return is_floating_point(self._entries)

    def coalesce(self) -> SparseTensor:
        if self._coalesced:
            return self
        coordinates, shape = to_numpy(self._coordinates), tuple(self.shape)[: self.sparse_dim()]
        _, first, places = np.unique(np.ravel_multi_index(coordinates, shape), True, True)
        values = summed_into(len(first), array_beside(places, self._entries), self._entries)
        return SparseTensor(array_beside(coordinates[:, first], values), values, self.shape, True)

    def _flat_places(self) -> Tensor:
        places = self._coordinates[0]
        for axis in range(1, self.sparse_dim()):
            places = places * self.shape[axis] + self._coordinates[axis]
        return places

    def to_dense(self) -> Tensor:
        count = math.prod(tuple(self.shape)[: self.sparse_dim()])
        return reshape(summed_into(count, self._flat_places(), self._entries), self.shape)

    def to_sparse(self, *args: Any) -> SparseTensor:
        return self

    def _entries_of(self, dense: Tensor) -> Tensor:
        """Read a dense tensor, broadcast to this shape, at the stored places."""
        shape = (1,) * (self.ndim - dense.ndim) + tuple(dense.shape)
        if len(shape) > self.ndim or any(size not in (1, own) for size, own in zip(shape, self.shape)):
            refuse("A sparse tensor cannot be broadcast here; call `.to_dense()` first.")
        count = self.sparse_dim()
        varying = array_beside([[int(size > 1)] for size in shape[:count]], dense)
        places = SparseTensor(self._coordinates * varying, self._entries, shape)._flat_places()
        return index_select(reshape(dense, (-1, *shape[count:])), 0, places)

    def transpose(self, dim0: int, dim1: int) -> SparseTensor:
        order, a, b = list(range(self.ndim)), axis_index(dim0, self.ndim), axis_index(dim1, self.ndim)
        if max(a, b) >= self.sparse_dim():
            raise RuntimeError("Only the sparse axes of a sparse tensor can be transposed.")
        order[a], order[b] = b, a
        indices = index_select(self._coordinates, 0, array_beside(order[: self.sparse_dim()], self._entries))
        return SparseTensor(indices, self._entries, [self.shape[axis] for axis in order])

    def t(self) -> SparseTensor:
        return self.transpose(0, -1)

    def sum(self, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
        if dim is None:
            return sum(self._entries, dtype=dtype)
        if keepdim:
            refuse("A sparse sum has no keepdim here; call `.to_dense()` on the result and unsqueeze it.")
        axes, count = axis_list(dim, self.ndim), self.sparse_dim()
        values = self._entries if dtype is None else cast(self._entries, dtype)
        if axes[-1] >= count:
            values = sum(values, [axis - count + 1 for axis in axes if axis >= count])
        kept = [axis for axis in range(count) if axis not in axes]
        if not kept:
            return sum(values, 0)
        indices = index_select(self._coordinates, 0, array_beside(kept, values))
        return SparseTensor(
            indices, values, [n for axis, n in enumerate(self.shape) if axis not in axes]
        ).coalesce()

    def mm(self, mat2: Any) -> Any:
        if self.ndim != 2 or self.dense_dim() or mat2.ndim != 2 or self.shape[1] != mat2.shape[0]:
            raise RuntimeError(f"Cannot multiply matrices of {tuple(self.shape)} and {tuple(mat2.shape)}.")
        if isinstance(mat2, SparseTensor):
            return self._sparse_product(mat2.coalesce())
        terms = mul(index_select(mat2, 0, self._coordinates[1]), self._entries.unsqueeze(-1))
        return summed_into(self.shape[0], self._coordinates[0], terms)

    def _sparse_product(self, other: SparseTensor) -> SparseTensor:
        """Pair each entry with the run of entries in the other matrix's matching row."""
        (rows, inner), (other_rows, columns) = to_numpy(self._coordinates), to_numpy(other._coordinates)
        starts = np.searchsorted(other_rows, inner)
        counts = np.searchsorted(other_rows, inner, "right") - starts
        left = np.repeat(np.arange(len(inner)), counts)
        right = np.arange(len(left)) + (starts + counts - np.cumsum(counts))[left]
        a, b = (index_select(m._entries, 0, array_beside(at, m)) for m, at in ((self, left), (other, right)))
        indices = array_beside([rows[left], columns[right]], self)
        return SparseTensor(indices, mul(a, b), (self.shape[0], other.shape[1])).coalesce()

    def mv(self, vec: Tensor) -> Tensor:
        return self.mm(vec.unsqueeze(-1)).squeeze(-1)

    def bmm(self, mat2: Tensor) -> Tensor:
        (batch, rows, inner), at = self.shape, self._coordinates
        indices = native.stack([at[0] * rows + at[1], at[0] * inner + at[2]])
        blocks = SparseTensor(indices, self._entries, (batch * rows, batch * inner))
        return reshape(blocks.mm(reshape(mat2, (-1, mat2.shape[-1]))), (batch, rows, -1))

    def matmul(self, other: Any) -> Any:
        if self.ndim == 2 and other.ndim > 2:
            columns = other.transpose(0, -2)
            product = self.mm(reshape(columns, (columns.shape[0], -1)))
            return reshape(product, (-1, *tuple(columns.shape)[1:])).transpose(0, -2)
        return self.bmm(other) if self.ndim == 3 else self.mv(other) if other.ndim == 1 else self.mm(other)

    def __rmatmul__(self, other: Tensor) -> Tensor:
        rows = reshape(other, (-1, other.shape[-1]))
        return reshape(self.t().mm(rows.transpose(0, 1)).transpose(0, 1), (*tuple(other.shape)[:-1], -1))

    def add(self, other: Any, *, alpha: Any = 1) -> SparseTensor:
        if not isinstance(other, SparseTensor) or tuple(other.shape) != tuple(self.shape):
            raise RuntimeError("A sparse tensor adds only one of its shape. Use add(dense, sparse) instead.")
        values = cat([self._entries, mul(other._entries, alpha)])
        return SparseTensor(cat([self._coordinates, other._coordinates], 1), values, self.shape).coalesce()

    def sub(self, other: Any, *, alpha: Any = 1) -> SparseTensor:
        return self.add(other, alpha=-alpha)

    def __radd__(self, other: Tensor) -> Tensor:
        return add(other, self.to_dense())

    def __rsub__(self, other: Tensor) -> Tensor:
        return add(other, -self.to_dense())

    def mul(self, other: Any) -> SparseTensor:
        if not isinstance(other, SparseTensor):
            factor = other if isinstance(other, numbers.Number) or not other.ndim else self._entries_of(other)
            return self._with_values(mul(self._entries, factor))
        a, b = self.coalesce(), other.coalesce()
        _, *shared_places = np.intersect1d(to_numpy(a._flat_places()), to_numpy(b._flat_places()), True, True)
        in_a, in_b = (array_beside(places, self) for places in shared_places)
        values = mul(index_select(a._entries, 0, in_a), index_select(b._entries, 0, in_b))
        return SparseTensor(index_select(a._coordinates, 1, in_a), values, self.shape, True)

    def div(self, other: Any) -> SparseTensor:
        if getattr(other, "ndim", 0):
            raise RuntimeError("Sparse division requires a scalar or zero-dim dense tensor divisor.")
        return self._with_values(div(self._entries, other))

    def requires_grad_(self, requires_grad: bool = True) -> SparseTensor:
        requires_grad_(self._entries, requires_grad)
        return self

    def __getitem__(self, key: Any) -> Any:
        refuse(f"Indexing is not available {self._advice}")

    def __repr__(self) -> str:
        parts = f"indices={to_numpy(self._coordinates)}, values={to_numpy(self._entries)}"
        return f"tensor({parts}, size={tuple(self.shape)}, nnz={self._nnz()}, layout=torch.sparse_coo)"

    __add__, __sub__, __truediv__, __matmul__, spmm = add, sub, div, matmul, mm
    __mul__ = __rmul__ = mul
    __neg__ = neg = _on_values(lambda values: -values)
    __pow__ = pow = _on_values(pow, linear=False)
    abs = _on_values(native.abs, linear=False)
    sqrt = _on_values(native.sqrt, linear=False)
    clone = _on_values(lambda values: values.clone())
    detach = _on_values(lambda values: values.detach())
    cpu = _on_values(lambda values: moved(values, HOST))
    cuda = _on_values(lambda values, device="cuda", non_blocking=False: to(values, device))
    float = _on_values(lambda values: cast(values, native.float32))
    double = _on_values(lambda values: cast(values, native.float64))
    long = _on_values(lambda values: cast(values, native.int64))
    type_as = _on_values(lambda values, other: cast(values, other.dtype))
    to = _on_values(to)
