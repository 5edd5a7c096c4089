"""Multivariate normal distributions and mixtures."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Size, Tensor, native, place_of
from ..core.sampling import randn
from ..nn.functional.activations import log_softmax
from ..numerics.linalg_solvers import linalg_cholesky, linalg_inv, linalg_solve_triangular
from ..operators.diagonals import diag_embed, diagonal
from ..operators.gathering import gather
from ..operators.products import matmul
from ..operators.reductions import logsumexp
from ..operators.shapes import broadcast_shapes, expanded
from .base import Family, lazy_property
from .constraints import (
    constraints_independent,
    constraints_lower_cholesky,
    constraints_positive,
    constraints_positive_definite,
    constraints_real,
    constraints_real_vector,
)
from .discrete import Categorical


def _gram(matrix: Tensor) -> Tensor:
    return matmul(matrix, matrix.transpose(-1, -2))


def _batch_mv(matrix: Tensor, vector: Tensor) -> Tensor:
    return matmul(matrix, vector.unsqueeze(-1)).squeeze(-1)


class _Gaussian(Family):
    """A normal distribution over vectors, given the unbroadcast Cholesky factor of its covariance."""

    support = constraints_real_vector
    has_rsample = True
    loc: Tensor
    _unbroadcasted_scale_tril: Any

    mean = property(lambda self: self.loc)
    mode = property(lambda self: self.loc)
    variance = property(lambda self: diagonal(self.covariance_matrix, 0, -2, -1))

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return expanded(matrix, (*self._batch_shape, *self._event_shape, *self._event_shape))

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(_gram(self._unbroadcasted_scale_tril))

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._for_batch(_gram(linalg_inv(self._unbroadcasted_scale_tril).transpose(-1, -2)))

    def _log_volume(self) -> Tensor:
        return native.log(diagonal(self._unbroadcasted_scale_tril, 0, -2, -1)).sum(-1)

    def _whitened_square(self, columns: Tensor) -> Tensor:
        """The squared Mahalanobis lengths of the columns, added up."""
        factor = self._unbroadcasted_scale_tril
        if factor.ndim == 2 and columns.ndim > 2:  # one solve for the whole batch
            rows = columns.transpose(-1, -2)
            flat = rows.reshape([-1, factor.shape[0]]).transpose(0, 1)
            white = linalg_solve_triangular(factor, flat, upper=False).transpose(0, 1).reshape(rows.shape)
        else:
            white = linalg_solve_triangular(factor, columns, upper=False)
        return (white * white).sum(-1).sum(-1)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype, device=place_of(self.loc))
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._whitened_square((self._checked(value, self.loc) - self.loc).unsqueeze(-1))
        return -0.5 * (distance + self._event_shape[0] * math.log(2 * math.pi)) - self._log_volume()

    def entropy(self) -> Tensor:
        per_axis = 0.5 * math.log(2 * math.pi * math.e)
        return expanded(self._log_volume() + per_axis * self._event_shape[0], self._batch_shape)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, _Gaussian):
            return None
        if tuple(self._event_shape) != tuple(q._event_shape):
            raise ValueError("The KL divergence needs two normal distributions of one event shape.")
        spread = q._whitened_square(self._unbroadcasted_scale_tril)
        distance = q._whitened_square((self.loc - q.loc).unsqueeze(-1))
        return q._log_volume() - self._log_volume() + 0.5 * (spread + distance - self._event_shape[0])


class MultivariateNormal(_Gaussian):
    """The multivariate normal distribution, with PyTorch's shapes and gradients."""

    arg_constraints = {
        "loc": constraints_real_vector,
        "covariance_matrix": constraints_positive_definite,
        "precision_matrix": constraints_positive_definite,
        "scale_tril": constraints_lower_cholesky,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = zip(list(self.arg_constraints)[1:], (covariance_matrix, precision_matrix, scale_tril))
        given = [(name, matrix) for name, matrix in forms if matrix is not None]
        if len(given) != 1:
            raise ValueError("Give exactly one of covariance_matrix, precision_matrix and scale_tril.")
        name, matrix = given[0]
        if loc.ndim < 1 or matrix.ndim < 2:
            raise ValueError(f"loc needs at least one axis, and {name} two.")
        batch, size = broadcast_shapes(tuple(loc.shape)[:-1], tuple(matrix.shape)[:-2]), loc.shape[-1]
        self.loc = expanded(loc, (*batch, size))
        setattr(self, name, expanded(matrix, (*batch, *tuple(matrix.shape)[-2:])))
        super().__init__(batch, (size,), validate_args)
        if scale_tril is None:
            scale_tril = linalg_cholesky(matrix if precision_matrix is None else linalg_inv(matrix))
        self._unbroadcasted_scale_tril = scale_tril


class LowRankMultivariateNormal(_Gaussian):
    """A normal distribution whose covariance is a low-rank matrix plus a diagonal."""

    arg_constraints = {
        "loc": constraints_real_vector,
        "cov_factor": constraints_independent(constraints_real, 2),
        "cov_diag": constraints_independent(constraints_positive, 1),
    }

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: Any = None) -> None:
        shape = tuple(broadcast_shapes(tuple(loc.shape), tuple(cov_factor.shape)[:-1], tuple(cov_diag.shape)))
        self.loc, self.cov_diag = expanded(loc, shape), expanded(cov_diag, shape)
        self.cov_factor = expanded(cov_factor, (*shape, cov_factor.shape[-1]))
        super().__init__(shape[:-1], shape[-1:], validate_args)

    variance = property(lambda self: (self.cov_factor * self.cov_factor).sum(-1) + self.cov_diag)

    @lazy_property
    def _unbroadcasted_scale_tril(self) -> Tensor:
        return linalg_cholesky(_gram(self.cov_factor) + diag_embed(self.cov_diag))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        shape, like = (
            self._extended_shape(sample_shape),
            {"dtype": self.loc.dtype, "device": place_of(self.loc)},
        )
        shared = _batch_mv(self.cov_factor, randn((*shape[:-1], self.cov_factor.shape[-1]), **like))
        return self.loc + shared + native.sqrt(self.cov_diag) * randn(shape, **like)


class MixtureSameFamily(Family):
    """A mixture of the distributions along the last batch axis, which the targets lack."""

    arg_constraints: Any = {}

    def __init__(self, mixture_distribution: Any, component_distribution: Any, validate_args: Any = None):
        if not isinstance(mixture_distribution, Categorical):
            raise ValueError("The mixture distribution must be a Categorical.")
        *batch, count = component_distribution.batch_shape
        if mixture_distribution._num_events != count:
            raise ValueError(f"There are {mixture_distribution._num_events} weights for {count} components.")
        self.mixture_distribution, self.component_distribution = mixture_distribution, component_distribution
        self._axis = -1 - len(component_distribution.event_shape)
        super().__init__(batch, component_distribution.event_shape, validate_args)

    support = property(lambda self: self.component_distribution.support)
    mean = property(lambda self: self._averaged(self.component_distribution.mean))

    def _averaged(self, values: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        return (weights.reshape([*weights.shape, *[1] * len(self._event_shape)]) * values).sum(self._axis)

    @property
    def variance(self) -> Tensor:
        gap = self.component_distribution.mean - self.mean.unsqueeze(self._axis)
        return self._averaged(self.component_distribution.variance + gap * gap)

    def expand(self, batch_shape: Any, _instance: Any = None) -> Any:
        new = super().expand(batch_shape, _instance)
        new.mixture_distribution = self.mixture_distribution.expand(batch_shape)
        count = self.mixture_distribution._num_events
        new.component_distribution = self.component_distribution.expand(Size((*batch_shape, count)))
        return new

    def sample(self, sample_shape: Any = ()) -> Tensor:
        chosen = self.mixture_distribution.expand(self._batch_shape).sample(sample_shape)
        index = chosen.reshape([*chosen.shape, *[1] * -self._axis])
        index = expanded(index, (*chosen.shape, 1, *self._event_shape))
        return gather(self.component_distribution.sample(sample_shape), self._axis, index).squeeze(self._axis)

    def log_prob(self, x: Tensor) -> Tensor:
        weights = log_softmax(self.mixture_distribution.logits, -1)
        return logsumexp(self.component_distribution.log_prob(x.unsqueeze(self._axis)) + weights, -1)

    def cdf(self, x: Tensor) -> Tensor:
        return self._averaged(self.component_distribution.cdf(x.unsqueeze(self._axis)))
