"""The gamma distribution and those that are built from it."""

from __future__ import annotations

import math
from typing import Any

from ..autograd.formula_gradients import with_gradient
from ..backend import Tensor, cast, native, place_of
from ..core.creation import full_like, zeros_like
from ..core.dtypes import finfo
from ..core.sampling import randn
from ..nn.functional.embedding import one_hot
from ..numerics.special_functions import digamma, igamma, igammac, lgamma
from ..operators.arithmetic import xlogy
from ..operators.gathering import where
from ..operators.joining import stack
from ..operators.rounding import clamp
from ..operators.shapes import expanded
from .base import ExponentialFamily, Family, broadcast_all, unit_noise
from .constraints import (
    constraints_independent,
    constraints_nonnegative,
    constraints_positive,
    constraints_simplex,
    constraints_unit_interval,
)


def _draw_gamma(concentration: Tensor) -> Tensor:
    """Marsaglia and Tsang's method, on a shape raised by one so that it holds below one too."""
    alpha = cast(concentration, native.float64)
    d = alpha + 2 / 3
    draws = full_like(alpha, -1.0)
    while bool((draws < 0).any()):
        x = randn(tuple(alpha.shape), dtype=alpha.dtype, device=place_of(alpha))
        v = clamp(1 + x / native.sqrt(9 * d), min=0)
        v = v * v * v
        rejected = native.log(unit_noise(alpha.shape, alpha)) >= 0.5 * x * x + d * (1 - v + native.log(v))
        draws = where(rejected, draws, d * v)
    draws = draws * native.exp(native.log(unit_noise(alpha.shape, alpha)) / alpha)
    return clamp(cast(draws, concentration.dtype), min=finfo(concentration.dtype).tiny)


def _gamma_draw_gradient(grad: Tensor, concentration: Tensor, draws: Tensor) -> Tensor:
    """Differentiate implicitly: a draw moves so that its quantile stays."""
    alpha, x = cast(concentration.detach(), native.float64), cast(draws.detach(), native.float64)
    step = 1e-5 * where(alpha < 1, alpha, native.sqrt(alpha))
    lower = igamma(alpha - step, x) - igamma(alpha + step, x)
    upper = igammac(alpha + step, x) - igammac(alpha - step, x)
    density = native.exp((alpha - 1) * native.log(x) - x - lgamma(alpha))
    return grad * cast(where(x < alpha, lower, upper) / (2 * step * density), grad.dtype)


def draw_standard_gamma(concentration: Tensor) -> Tensor:
    return with_gradient(_draw_gamma, _gamma_draw_gradient, concentration)


class Gamma(ExponentialFamily):
    """The gamma distribution, with reparameterised samples."""

    arg_constraints = {"concentration": constraints_positive, "rate": constraints_positive}
    support = constraints_nonnegative
    has_rsample = True
    concentration: Tensor
    rate: Tensor

    def __init__(self, concentration: Any, rate: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, concentration=concentration, rate=rate)

    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: clamp((self.concentration - 1) / self.rate, min=0))
    variance = property(lambda self: self.mean / self.rate)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        draws = draw_standard_gamma(expanded(self.concentration, self._extended_shape(sample_shape)))
        return clamp(draws / self.rate, min=finfo(draws.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        alpha, value = self.concentration, self._checked(value, self.rate)
        return xlogy(alpha, self.rate) + xlogy(alpha - 1, value) - self.rate * value - lgamma(alpha)

    def cdf(self, value: Tensor) -> Tensor:
        return igamma(self.concentration, self.rate * self._checked(value, self.rate))

    def entropy(self) -> Tensor:
        alpha = self.concentration
        return alpha - native.log(self.rate) + lgamma(alpha) + (1 - alpha) * digamma(alpha)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Gamma):
            return None
        a, b = self.concentration, q.concentration
        shape_part = (a - b) * digamma(a) - lgamma(a) + lgamma(b)
        return shape_part + b * native.log(self.rate / q.rate) + a * (q.rate / self.rate - 1)


class Chi2(Gamma):
    """The chi-squared distribution, with reparameterised samples."""

    def __init__(self, df: Any, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)

    df = property(lambda self: self.concentration * 2)


class Exponential(ExponentialFamily):
    """The exponential distribution, with PyTorch's shapes and gradients."""

    arg_constraints = {"rate": constraints_positive}
    support = constraints_nonnegative
    has_rsample = True
    rate: Tensor

    def __init__(self, rate: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, rate=rate)

    mean = property(lambda self: 1 / self.rate)
    mode = property(lambda self: zeros_like(self.rate))
    variance = property(lambda self: 1 / (self.rate * self.rate))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.icdf(unit_noise(self._extended_shape(sample_shape), self.rate))

    def log_prob(self, value: Tensor) -> Tensor:
        return native.log(self.rate) - self.rate * self._checked(value, self.rate)

    def cdf(self, value: Tensor) -> Tensor:
        return -native.expm1(-self.rate * self._checked(value, self.rate))

    def icdf(self, value: Tensor) -> Tensor:
        return -native.log1p(-value) / self.rate

    def entropy(self) -> Tensor:
        return 1 - native.log(self.rate)

    def _kl_to(self, q: Any) -> Tensor | None:
        if isinstance(q, Gamma):
            return Gamma(1.0, self.rate, False)._kl_to(q)
        return self._kl_to(Gamma(1.0, q.rate, False)) if isinstance(q, Exponential) else None

    def _kl_from(self, p: Any) -> Tensor | None:
        return p._kl_to(Gamma(1.0, self.rate, False)) if isinstance(p, Gamma) else None


class Dirichlet(ExponentialFamily):
    """The Dirichlet distribution, with reparameterised samples."""

    arg_constraints = {"concentration": constraints_independent(constraints_positive, 1)}
    support = constraints_simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration, shape = concentration, tuple(concentration.shape)
        super().__init__(shape[:-1], shape[-1:], validate_args)

    _total = property(lambda self: self.concentration.sum(-1, keepdim=True))
    mean = property(lambda self: self.concentration / self._total)
    variance = property(lambda self: self.mean * (1 - self.mean) / (self._total + 1))

    @property
    def mode(self) -> Tensor:
        excess = clamp(self.concentration - 1, min=0)
        corner = cast(one_hot(native.argmax(excess, -1), excess.shape[-1]), excess.dtype)
        flat = (self.concentration < 1).all(-1, keepdim=True)
        return where(flat, corner, excess / excess.sum(-1, keepdim=True))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        # In float32, small concentrations would give rows of equal, underflowed draws.
        alpha, limits = self.concentration, finfo(self.concentration.dtype)
        draws = draw_standard_gamma(expanded(cast(alpha, native.float64), self._extended_shape(sample_shape)))
        return clamp(cast(draws / draws.sum(-1, keepdim=True), alpha.dtype), limits.tiny, 1 - limits.eps / 2)

    def _log_beta(self) -> Tensor:
        return lgamma(self.concentration).sum(-1) - lgamma(self.concentration.sum(-1))

    def _mean_log(self) -> Tensor:
        return digamma(self.concentration) - digamma(self._total)

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            xlogy(self.concentration - 1, self._checked(value, self.concentration)).sum(-1) - self._log_beta()
        )

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Dirichlet):
            return None
        gap = self.concentration - q.concentration
        return q._log_beta() - self._log_beta() + (gap * self._mean_log()).sum(-1)


class Beta(ExponentialFamily):
    """The beta distribution, with reparameterised samples."""

    arg_constraints = {"concentration1": constraints_positive, "concentration0": constraints_positive}
    support = constraints_unit_interval
    has_rsample = True
    concentration1: Tensor
    concentration0: Tensor

    def __init__(self, concentration1: Any, concentration0: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, concentration1=concentration1, concentration0=concentration0)
        self._dirichlet = Dirichlet(stack([self.concentration1, self.concentration0], -1), False)

    mean = property(lambda self: self._dirichlet.mean[..., 0])
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.concentration1)
        return self._dirichlet.log_prob(stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    def _kl_to(self, q: Any) -> Tensor | None:
        return self._dirichlet._kl_to(q._dirichlet) if isinstance(q, Beta) else None


class FisherSnedecor(Family):
    """The F distribution, which the targets lack."""

    arg_constraints = {"df1": constraints_positive, "df2": constraints_positive}
    support = constraints_positive
    has_rsample = True
    df1: Tensor
    df2: Tensor

    def __init__(self, df1: Any, df2: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, df1=df1, df2=df2)

    mean = property(lambda self: where(self.df2 > 2, self.df2 / (self.df2 - 2), math.nan))
    mode = property(lambda d: where(d.df1 > 2, (d.df1 - 2) / d.df1 * d.df2 / (d.df2 + 2), math.nan))

    @property
    def variance(self) -> Tensor:
        spread = 2 * (self.df1 + self.df2 - 2) / (self.df1 * (self.df2 - 4))
        return where(self.df2 > 4, self.mean * self.mean * spread, math.nan)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        above, below = (Gamma(0.5 * df, df, False).rsample(sample_shape) for df in (self.df1, self.df2))
        return above / below

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, value = broadcast_all(0.5 * self.df1, 0.5 * self.df2, self._checked(value, self.df1))
        density = a * native.log(a / b) + (a - 1) * native.log(value) - (a + b) * native.log1p(a / b * value)
        return density + lgamma(a + b) - lgamma(a) - lgamma(b)
