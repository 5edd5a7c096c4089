"""Invertible maps with their Jacobians, and the maps onto constrained sets."""

from __future__ import annotations

import copy
import math
from typing import Any

from ..backend import TENSOR_TYPES, Size, Tensor, native, place_of
from ..core.creation import zeros, zeros_like
from ..operators.arithmetic import pow
from ..operators.joining import cat, split, stack, unbind
from ..operators.shapes import broadcast_shapes
from ..unsafe.errors import refuse
from .base import _sum_rightmost, broadcast_all
from .constraints import (
    constraints_cat,
    constraints_independent,
    constraints_positive,
    constraints_real,
    constraints_stack,
)


class Transform:
    """PyTorch's base class for maps between random variables. Paddle's has other method names."""

    bijective = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = (None, None)

    @property
    def event_dim(self) -> int:
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("Please use either .domain.event_dim or .codomain.event_dim")
        return self.domain.event_dim

    @property
    def inv(self) -> Any:
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> Any:
        if cache_size == self._cache_size:
            return self
        cached = copy.copy(self)
        Transform.__init__(cached, cache_size)
        return cached

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        return self._cached_x_y[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        return self._cached_x_y[0]

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def forward_shape(self, shape: Any) -> Any:
        return shape

    def inverse_shape(self, shape: Any) -> Any:
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class BuiltTransform(Transform):
    """A transform that equals another of its class with the same settings."""

    bijective = True
    sign: Any = 1
    domain: Any = constraints_real

    def __eq__(self, other: Any) -> bool:
        def same(a: Any, b: Any) -> bool:
            tensors = isinstance(a, TENSOR_TYPES) or isinstance(b, TENSOR_TYPES)
            return bool((a == b).all()) if tensors else a == b

        settings = [name for name in vars(self) if not name.startswith("_cache")]
        return type(self) is type(other) and all(same(vars(self)[key], vars(other)[key]) for key in settings)

    __hash__ = Transform.__hash__


class _InverseTransform(BuiltTransform):
    def __init__(self, transform: Any) -> None:
        super().__init__()
        self._inv, self.bijective = transform, transform.bijective

    domain = property(lambda self: self._inv.codomain)
    codomain = property(lambda self: self._inv.domain)
    sign = property(lambda self: self._inv.sign)
    inv = property(lambda self: self._inv)

    def with_cache(self, cache_size: int = 1) -> Any:
        return self._inv.with_cache(cache_size).inv

    def _call(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Any) -> Any:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Any) -> Any:
        return self._inv.forward_shape(shape)


def with_event_dim(constraint: Any, event_dim: int) -> Any:
    extra = event_dim - constraint.event_dim
    return constraints_independent(constraint, extra) if extra else constraint


class ComposeTransform(BuiltTransform):
    """Several transforms, one after another."""

    def __init__(self, parts: Any, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts

    bijective: Any = property(lambda self: all(part.bijective for part in self.parts))
    sign = property(lambda self: math.prod(part.sign for part in self.parts))
    inv = property(lambda self: ComposeTransform([part.inv for part in reversed(self.parts)]))
    codomain = property(lambda self: self.inv.domain)

    @property
    def domain(self) -> Any:
        event_dim = 0
        for part in reversed(self.parts):
            event_dim = part.domain.event_dim + max(event_dim - part.codomain.event_dim, 0)
        return with_event_dim(self.parts[0].domain, event_dim) if self.parts else constraints_real

    def with_cache(self, cache_size: int = 1) -> Any:
        return ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total, event_dim = None, self.domain.event_dim
        for position, part in enumerate(self.parts, 1):
            after = y if position == len(self.parts) else part(x)
            term = _sum_rightmost(part.log_abs_det_jacobian(x, after), event_dim - part.domain.event_dim)
            total, x = term if total is None else total + term, after
            event_dim += part.codomain.event_dim - part.domain.event_dim
        return zeros_like(x) if total is None else total

    def forward_shape(self, shape: Any) -> Any:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Any) -> Any:
        return self.inv.forward_shape(shape)


identity_transform = ComposeTransform([])


class IndependentTransform(ComposeTransform):
    """A transform whose last batch axes count as one event."""

    def __init__(self, base_transform: Any, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = self.parts[0], reinterpreted_batch_ndims

    domain = property(lambda t: constraints_independent(t.base_transform.domain, t.reinterpreted_batch_ndims))
    inv = property(lambda self: IndependentTransform(self.base_transform.inv, self.reinterpreted_batch_ndims))

    def with_cache(self, cache_size: int = 1) -> Any:
        return IndependentTransform(self.base_transform, self.reinterpreted_batch_ndims, cache_size)


class StackTransform(BuiltTransform):
    """One transform for each slice along an axis."""

    def __init__(self, tseq: Any, dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim

    bijective: Any = property(lambda self: all(part.bijective for part in self.transforms))
    domain = property(lambda self: self._constraint([part.domain for part in self.transforms]))
    codomain = property(lambda self: self._constraint([part.codomain for part in self.transforms]))

    def _constraint(self, parts: list[Any]) -> Any:
        return constraints_stack(parts, self.dim)

    def _each(self, functions: list[Any], *values: Tensor) -> Tensor:
        pieces = zip(functions, *(unbind(value, self.dim) for value in values))
        return stack([function(*arguments) for function, *arguments in pieces], self.dim)

    def _call(self, x: Tensor) -> Tensor:
        return self._each(self.transforms, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._each([part.inv for part in self.transforms], y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._each([part.log_abs_det_jacobian for part in self.transforms], x, y)


class CatTransform(StackTransform):
    """One transform for each run of entries along an axis."""

    def __init__(self, tseq: Any, dim: int = 0, lengths: Any = None, cache_size: int = 0) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        if any(part.event_dim for part in self.transforms):
            refuse("CatTransform joins only elementwise transforms here; apply the parts one by one.")

    def _constraint(self, parts: list[Any]) -> Any:
        return constraints_cat(parts, self.dim, self.lengths)

    def _each(self, functions: list[Any], *values: Tensor) -> Tensor:
        pieces = zip(functions, *(split(value, self.lengths, self.dim) for value in values))
        return cat([function(*arguments) for function, *arguments in pieces], self.dim)


def _slope_sign(slope: Any) -> Any:
    return native.sign(slope) if isinstance(slope, TENSOR_TYPES) else int(slope > 0) - int(slope < 0)


class AffineTransform(BuiltTransform):
    """`loc + scale * x`, for numbers as well as tensors."""

    def __init__(self, loc: Any, scale: Any, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    domain = codomain = property(lambda self: with_event_dim(constraints_real, self._event_dim))
    sign = property(lambda self: _slope_sign(self.scale))

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(native.log(broadcast_all(x, self.scale)[1].abs()), self._event_dim)

    def forward_shape(self, shape: Any) -> Any:
        return broadcast_shapes(
            shape, *(tuple(getattr(part, "shape", ())) for part in (self.loc, self.scale))
        )

    inverse_shape = forward_shape


class PowerTransform(BuiltTransform):
    """`x ** exponent`."""

    domain = codomain = constraints_positive

    def __init__(self, exponent: Any, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    sign = property(lambda self: _slope_sign(self.exponent))

    def _call(self, x: Tensor) -> Tensor:
        return pow(x, self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return pow(y, 1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return native.log((self.exponent * y / x).abs())

    def forward_shape(self, shape: Any) -> Any:
        return broadcast_shapes(shape, tuple(self.exponent.shape))

    inverse_shape = forward_shape


class ReshapeTransform(BuiltTransform):
    """Give the event another shape."""

    def __init__(self, in_shape: Any, out_shape: Any, cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError("in_shape, out_shape have different numbers of elements")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)

    domain = property(lambda self: constraints_independent(constraints_real, len(self.in_shape)))
    codomain = property(lambda self: constraints_independent(constraints_real, len(self.out_shape)))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(list(self.forward_shape(x.shape)))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(list(self.inverse_shape(y.shape)))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return zeros(tuple(x.shape)[: x.ndim - len(self.in_shape)], dtype=x.dtype, device=place_of(x))

    def forward_shape(self, shape: Any) -> Any:
        return Size((*tuple(shape)[: len(shape) - len(self.in_shape)], *self.out_shape))

    def inverse_shape(self, shape: Any) -> Any:
        return Size((*tuple(shape)[: len(shape) - len(self.out_shape)], *self.in_shape))
