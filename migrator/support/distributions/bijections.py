"""The fixed transforms onto constrained sets, and the choice of one for a constraint."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Size, Tensor, native, place_of
from ..core.creation import zeros_like
from ..core.dtypes import finfo
from ..core.ranges import arange
from ..nn.functional.activations import logsigmoid, softmax, softplus
from ..operators.cumulative import cumsum
from ..operators.diagonals import diag_embed, diagonal, tril
from ..operators.joining import cat
from ..operators.rounding import clamp
from ..unsafe.errors import refuse
from .constraints import (
    constraints_independent,
    constraints_interval,
    constraints_lower_cholesky,
    constraints_positive,
    constraints_real,
    constraints_real_vector,
    constraints_simplex,
    constraints_unit_interval,
)
from .transforms import (
    AffineTransform,
    BuiltTransform,
    ComposeTransform,
    IndependentTransform,
    identity_transform,
)


class ExpTransform(BuiltTransform):
    """`exp(x)`."""

    codomain = constraints_positive
    _call = staticmethod(native.exp)
    _inverse = staticmethod(native.log)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


def _inside_unit_interval(value: Tensor) -> Tensor:
    limits = finfo(value.dtype)
    return clamp(value, limits.tiny, 1 - limits.eps)


class SigmoidTransform(BuiltTransform):
    """`sigmoid(x)`, kept away from 0 and 1."""

    codomain = constraints_unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit_interval(native.nn.functional.sigmoid(x))

    def _inverse(self, y: Tensor) -> Tensor:
        y = _inside_unit_interval(y)
        return native.log(y) - native.log1p(-y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


class TanhTransform(BuiltTransform):
    """`tanh(x)`."""

    codomain = constraints_interval(-1.0, 1.0)
    _call = staticmethod(native.tanh)
    _inverse = staticmethod(native.atanh)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(2 * x) + logsigmoid(-2 * x) + math.log(4)  # tanh is a stretched sigmoid


class SoftplusTransform(BuiltTransform):
    """`log(1 + exp(x))`."""

    codomain = constraints_positive
    _call: Any = staticmethod(softplus)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + native.log(-native.expm1(-y))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x)


class AbsTransform(BuiltTransform):
    """`abs(x)`."""

    bijective = False
    codomain = constraints_positive
    _call = staticmethod(native.abs)

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class SoftmaxTransform(BuiltTransform):
    """A softmax over the last axis."""

    bijective = False
    domain, codomain = constraints_real_vector, constraints_simplex
    _inverse = staticmethod(native.log)

    def _call(self, x: Tensor) -> Tensor:
        return softmax(x, -1)


class StickBreakingTransform(BuiltTransform):
    """A bijection onto the simplex: each entry takes a share of what the earlier ones left."""

    domain, codomain = constraints_real_vector, constraints_simplex

    def _log_pieces_left(self, x: Tensor) -> Tensor:
        return native.log(arange(x.shape[-1], 0, -1, dtype=x.dtype, device=place_of(x)))

    def _call(self, x: Tensor) -> Tensor:
        odds, nothing = x - self._log_pieces_left(x), zeros_like(x[..., :1])
        share, left = logsigmoid(odds), cumsum(logsigmoid(-odds), -1)
        return native.exp(cat([share, nothing], -1) + cat([nothing, left], -1))

    def _inverse(self, y: Tensor) -> Tensor:
        taken = y[..., :-1]
        left = clamp(1 - cumsum(taken, -1), min=finfo(y.dtype).tiny)
        return native.log(taken) - native.log(left) + self._log_pieces_left(taken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (logsigmoid(self._log_pieces_left(x) - x) + native.log(y[..., :-1])).sum(-1)

    def forward_shape(self, shape: Any) -> Any:
        return Size((*tuple(shape)[:-1], shape[-1] + 1))

    def inverse_shape(self, shape: Any) -> Any:
        return Size((*tuple(shape)[:-1], shape[-1] - 1))


class LowerCholeskyTransform(BuiltTransform):
    """A map onto lower triangular matrices with a positive diagonal."""

    bijective = False
    domain, codomain = constraints_independent(constraints_real, 2), constraints_lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return tril(x, -1) + diag_embed(native.exp(diagonal(x, 0, -2, -1)))

    def _inverse(self, y: Tensor) -> Tensor:
        return tril(y, -1) + diag_embed(native.log(diagonal(y, 0, -2, -1)))


class CumulativeDistributionTransform(BuiltTransform):
    """A distribution's `cdf` as a transform."""

    codomain = constraints_unit_interval
    domain = property(lambda self: self.distribution.support)

    def __init__(self, distribution: Any, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)


def _transform_onto(constraint: Any, special: dict[Any, Any]) -> Any:
    if isinstance(constraint, constraints_independent):
        base = _transform_onto(constraint.base_constraint, special)
        return IndependentTransform(base, constraint.reinterpreted_batch_ndims)
    if constraint is constraints_real:
        return identity_transform
    if constraint in special:
        return special[constraint]()
    low, high = getattr(constraint, "lower_bound", None), getattr(constraint, "upper_bound", None)
    if constraint.is_discrete or (low is None and high is None):
        refuse(f"There is no transform onto {constraint!r}; write it out.")
    if low is None or high is None:
        return ComposeTransform([ExpTransform(), AffineTransform(*((high, -1) if low is None else (low, 1)))])
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def biject_to(constraint: Any) -> Any:
    """A bijection from unconstrained numbers onto a constraint's set."""
    return _transform_onto(constraint, {constraints_simplex: StickBreakingTransform})


def transform_to(constraint: Any) -> Any:
    """A map from unconstrained numbers onto a constraint's set."""
    special = {constraints_simplex: SoftmaxTransform, constraints_lower_cholesky: LowerCholeskyTransform}
    return _transform_onto(constraint, special)
