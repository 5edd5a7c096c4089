"""Complex numbers for OneFlow, which has no complex dtype."""

from __future__ import annotations

import numbers
from typing import Any, Callable

from ..backend import Tensor, native, to_numpy
from ..backend.common.sizes import as_contiguous
from ..core.creation import full_like, zeros_like
from ..core.devices import device_of
from ..core.dtypes import as_float
from ..core.tensor_stand_in import TensorStandIn
from ..operators.arithmetic import add, atan2, div, mul, sub
from ..operators.gathering import flip, index_select, roll
from ..operators.joining import chunk, narrow, split, stack
from ..operators.products import matmul
from ..operators.reductions import mean, sum
from ..operators.shapes import (
    broadcast_tensors,
    expand,
    flatten,
    permute,
    repeat,
    reshape,
    squeeze,
    transpose,
    unsqueeze,
)
from ..unsafe.errors import refuse
from .linalg_norms import norm, power_from_zero


def _on_both_parts(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lift an operation that is linear over the real numbers."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        a, b = (function(part, *args, **kwargs) for part in self.parts)
        return tuple(map(ComplexPair, a, b)) if isinstance(a, tuple) else ComplexPair(a, b)

    return method


class ComplexPair(TensorStandIn):
    """A complex tensor as two real ones, with arithmetic, indexing and reshaping."""

    _advice = "on complex values, for OneFlow has no complex dtype; work on `.real` and `.imag`."
    is_sparse = False

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        self.real, self.imag = (real, imag) if real.shape == imag.shape else broadcast_tensors(real, imag)

    @staticmethod
    def of(value: Any, like: Any = None) -> Any:
        if isinstance(value, ComplexPair):
            return value
        if isinstance(value, numbers.Complex):
            return ComplexPair(full_like(like.real, value.real), full_like(like.real, value.imag))
        return ComplexPair(as_float(value), zeros_like(as_float(value)))

    parts = property(lambda self: [self.real, self.imag])
    shape = property(lambda self: self.real.shape)
    device = property(lambda self: device_of(self.real))
    requires_grad = property(lambda self: self.real.requires_grad or self.imag.requires_grad)
    dtype = property(lambda self: f"oneflow.complex{16 * self.real.element_size()}")

    __getitem__ = _on_both_parts(lambda part, key: part[key])
    __neg__ = neg = _on_both_parts(native.neg)
    clone = _on_both_parts(lambda part: part.clone())
    contiguous = _on_both_parts(lambda part: as_contiguous(part))
    resolve_conj = _on_both_parts(lambda part: part)
    detach = _on_both_parts(lambda part: part.detach())
    cpu = _on_both_parts(lambda part: part.cpu())
    view = reshape = _on_both_parts(reshape)
    chunk = _on_both_parts(chunk)
    expand = _on_both_parts(expand)
    flatten = _on_both_parts(flatten)
    flip = _on_both_parts(flip)
    index_select = _on_both_parts(index_select)
    mean = _on_both_parts(mean)
    narrow = _on_both_parts(narrow)
    permute = _on_both_parts(permute)
    repeat = _on_both_parts(repeat)
    roll = _on_both_parts(roll)
    split = _on_both_parts(split)
    squeeze = _on_both_parts(squeeze)
    sum = _on_both_parts(sum)
    transpose = _on_both_parts(transpose)
    unsqueeze = _on_both_parts(unsqueeze)

    def is_complex(self) -> bool:
        return True

    def view_as_real(self) -> Tensor:
        return stack(self.parts, -1)

    view_as_real_copy = view_as_real

    def numpy(self) -> Any:
        return to_numpy(self.real) + 1j * to_numpy(self.imag)

    def conj(self) -> Any:
        return ComplexPair(self.real, -self.imag)

    def abs(self) -> Tensor:
        return power_from_zero(self.real * self.real + self.imag * self.imag, 0.5)

    def angle(self) -> Tensor:
        return atan2(self.imag, self.real)

    def exp(self) -> Any:
        return ComplexPair(native.cos(self.imag), native.sin(self.imag)) * native.exp(self.real)

    def _bilinear(self, product: Callable[..., Tensor], other: Any) -> Any:
        if isinstance(other, (Tensor, numbers.Real)):
            return ComplexPair(product(self.real, other), product(self.imag, other))
        (a, b), (c, d) = self.parts, (other.real, other.imag)
        return ComplexPair(product(a, c) - product(b, d), product(a, d) + product(b, c))

    def __add__(self, other: Any) -> Any:
        return ComplexPair(*map(add, self.parts, self.of(other, self).parts))

    def __sub__(self, other: Any) -> Any:
        return ComplexPair(*map(sub, self.parts, self.of(other, self).parts))

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        return self._bilinear(mul, other)

    def __matmul__(self, other: Any) -> Any:
        return self._bilinear(matmul, other)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, (Tensor, numbers.Real)):
            return self._bilinear(div, other)
        other = self.of(other, self)
        return self * other.conj() / (other * other.conj()).real

    def __rtruediv__(self, other: Any) -> Any:
        return self.of(other, self) / self

    def __setitem__(self, key: Any, value: Any) -> None:
        refuse(f"Writing entries is not available {self._advice}")

    def __eq__(self, other: Any) -> Any:
        other = self.of(other, self)
        return native.logical_and(self.real == other.real, self.imag == other.imag)

    def __ne__(self, other: Any) -> Any:
        return native.logical_not(self == other)

    def __rmatmul__(self, other: Tensor) -> Any:
        return ComplexPair(matmul(other, self.real), matmul(other, self.imag))

    def norm(self, *args: Any, **kwargs: Any) -> Tensor:
        return norm(self.abs(), *args, **kwargs)

    __hash__ = object.__hash__
    __radd__ = add = __add__
    __rmul__ = mul = __mul__
    __abs__, sub, div, matmul = abs, __sub__, __truediv__, __matmul__
