"""Distributions on the real line or an interval of it."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Tensor, native, place_of
from ..backend.common.grad_modes import no_grad
from ..core.creation import full_like
from ..core.sampling import rand, randn
from ..numerics.special_bessel import special_i0e, special_i1e
from ..numerics.special_functions import digamma, erfinv, lgamma
from ..operators.arithmetic import remainder
from ..operators.elementwise import erf
from ..operators.gathering import where
from ..operators.random_draws import normal
from ..operators.rounding import clamp
from ..operators.shapes import expanded
from .base import ExponentialFamily, Family, unit_noise
from .constraints import constraints_dependent, constraints_interval, constraints_positive, constraints_real
from .gamma import draw_standard_gamma


class _LocationScale(Family):
    arg_constraints = {"loc": constraints_real, "scale": constraints_positive}
    support = constraints_real
    has_rsample = True
    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, loc=loc, scale=scale)

    mean = property(lambda self: self.loc)
    mode = property(lambda self: self.loc)

    def _standardized(self, value: Tensor) -> Tensor:
        return (self._checked(value, self.loc) - self.loc) / self.scale

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.icdf(unit_noise(self._extended_shape(sample_shape), self.loc))


class Normal(_LocationScale, ExponentialFamily):
    """The normal distribution. Paddle's `sample` keeps the gradient, and OneFlow has none."""

    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale * self.scale)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        with no_grad():
            return normal(expanded(self.loc, shape), expanded(self.scale, shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype, device=place_of(self.loc))
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return -0.5 * z * z - native.log(self.scale) - 0.5 * math.log(2 * math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (1 + erf(self._standardized(value) / math.sqrt(2)))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * erfinv(2 * value - 1) * math.sqrt(2)

    def entropy(self) -> Tensor:
        return native.log(self.scale) + 0.5 * math.log(2 * math.pi * math.e)

    def _kl_to(self, q: Any) -> Tensor | None:
        if isinstance(q, Normal):
            ratio, gap = self.scale / q.scale, (self.loc - q.loc) / q.scale
            return 0.5 * (ratio * ratio + gap * gap - 1) - native.log(ratio)
        return None

    def _kl_from(self, p: Any) -> Tensor | None:
        """The cross entropy to a normal needs only the other side's first two moments."""
        if not isinstance(p, Family) or tuple(p.event_shape) or p.support.is_discrete:
            return None
        gap = p.mean - self.loc
        return self.entropy() - 0.5 + (p.variance + gap * gap) / (2 * self.variance) - p.entropy()


class Laplace(_LocationScale):
    """The Laplace distribution, with PyTorch's shapes and gradients."""

    variance = property(lambda self: 2 * self.scale * self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).abs() - native.log(2 * self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return 0.5 - 0.5 * native.sign(z.detach()) * native.expm1(-z.abs())

    def icdf(self, value: Tensor) -> Tensor:
        tail = clamp(value, max=0.5) * clamp(1 - value, max=0.5) * 4  # twice the mass of the nearer tail
        return self.loc - self.scale * native.sign(value.detach() - 0.5) * native.log(tail)

    def entropy(self) -> Tensor:
        return 1 + native.log(2 * self.scale)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Laplace):
            return None
        ratio, gap = self.scale / q.scale, (self.loc - q.loc).abs()
        return ratio * native.exp(-gap / self.scale) + gap / q.scale - native.log(ratio) - 1

    def _kl_from(self, p: Any) -> Tensor | None:
        if not isinstance(p, Normal):
            return None
        z = (p.loc - self.loc) / p.scale
        distance = math.sqrt(2 / math.pi) * native.exp(-0.5 * z * z) + z * native.erf(z / math.sqrt(2))
        return native.log(2 * self.scale) + distance * p.scale / self.scale - p.entropy()


class Cauchy(_LocationScale):
    """The Cauchy distribution, with PyTorch's shapes and gradients."""

    mean = property(lambda self: full_like(self.loc, math.nan))
    variance = property(lambda self: full_like(self.loc, math.inf))

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return -native.log1p(z * z) - native.log(self.scale) - math.log(math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        return native.atan(self._standardized(value)) / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * native.tan(math.pi * (value - 0.5))

    def entropy(self) -> Tensor:
        return native.log(self.scale) + math.log(4 * math.pi)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Cauchy):
            return None
        spread, gap = self.scale + q.scale, self.loc - q.loc
        return native.log((spread * spread + gap * gap) / (4 * self.scale * q.scale))


class Gumbel(_LocationScale):
    """The Gumbel distribution, with PyTorch's shapes and gradients."""

    _EULER = 0.5772156649015329

    mean = property(lambda self: self.loc + self.scale * self._EULER)
    variance = property(lambda self: self.scale * self.scale * (math.pi**2 / 6))

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return -z - native.exp(-z) - native.log(self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        return native.exp(-native.exp(-self._standardized(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * native.log(-native.log(value))

    def entropy(self) -> Tensor:
        return native.log(self.scale) + 1 + self._EULER

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Gumbel):
            return None
        ratio, gap = self.scale / q.scale, (self.loc - q.loc) / q.scale
        return gap + (ratio - 1) * self._EULER + native.exp(lgamma(1 + ratio) - gap) - native.log(ratio) - 1


class StudentT(_LocationScale):
    """Student's t distribution, with reparameterised samples."""

    arg_constraints = {"df": constraints_positive, **_LocationScale.arg_constraints}
    df: Tensor

    def __init__(self, df: Any, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, df=df, loc=loc, scale=scale)

    mean = property(lambda self: where(self.df > 1, self.loc, math.nan))

    @property
    def variance(self) -> Tensor:
        finite = self.scale * self.scale * self.df / where(self.df > 2, self.df - 2, 1.0)
        return where(self.df > 2, finite, where(self.df > 1, full_like(self.df, math.inf), math.nan))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        noise = randn(shape, dtype=self.df.dtype, device=place_of(self.df))
        chi_square = 2 * draw_standard_gamma(expanded(0.5 * self.df, shape))
        return self.loc + self.scale * noise * native.rsqrt(chi_square / self.df)

    def _log_width(self) -> Tensor:
        beta = lgamma(0.5 * self.df) - lgamma(0.5 * (self.df + 1))
        return native.log(self.scale) + 0.5 * native.log(math.pi * self.df) + beta

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return -0.5 * (self.df + 1) * native.log1p(z * z / self.df) - self._log_width()

    def entropy(self) -> Tensor:
        half = 0.5 * (self.df + 1)
        return self._log_width() + half * (digamma(half) - digamma(0.5 * self.df))


class Uniform(Family):
    """The uniform distribution. Paddle's leaves out the lower bound."""

    arg_constraints = {"low": constraints_dependent, "high": constraints_dependent}
    has_rsample = True
    low: Tensor
    high: Tensor

    def __init__(self, low: Any, high: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, low=low, high=high)
        if self._validate_args:
            self._require(constraints_positive, self.high - self.low, "high - low")

    support = property(lambda self: constraints_interval(self.low, self.high))
    mean = property(lambda self: (self.low + self.high) / 2)
    mode = property(lambda self: self.high * math.nan)
    variance = property(lambda self: (self.high - self.low) * (self.high - self.low) / 12)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.icdf(
            rand(self._extended_shape(sample_shape), dtype=self.low.dtype, device=place_of(self.low))
        )

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.low)
        return where(native.logical_and(value >= self.low, value < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return clamp((self._checked(value, self.low) - self.low) / (self.high - self.low), 0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return native.log(self.high - self.low)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Uniform):
            return None
        covered = native.logical_and(q.low <= self.low, q.high >= self.high)
        return where(covered, q.entropy() - self.entropy(), math.inf)


class VonMises(Family):
    """The circular normal distribution, which the targets lack."""

    arg_constraints = {"loc": constraints_real, "concentration": constraints_positive}
    support = constraints_real
    loc: Tensor
    concentration: Tensor

    def __init__(self, loc: Any, concentration: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, loc=loc, concentration=concentration)

    mean = property(lambda self: self.loc)
    mode = property(lambda self: self.loc)
    variance = property(lambda self: 1 - special_i1e(self.concentration) / special_i0e(self.concentration))

    def log_prob(self, value: Tensor) -> Tensor:
        closeness = native.cos(self._checked(value, self.loc) - self.loc) - 1
        return self.concentration * closeness - native.log(2 * math.pi * special_i0e(self.concentration))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Best and Fisher's rejection method."""
        shape = self._extended_shape(sample_shape)
        kappa = self.concentration.detach().double()
        r = (1 + native.sqrt(1 + 4 * kappa * kappa)) / (2 * kappa)
        cosine = full_like(expanded(kappa, shape), math.nan)
        while bool(native.isnan(cosine).any()):
            z = native.cos(math.pi * unit_noise(shape, kappa))
            proposal = (1 + r * z) / (r + z)
            c = kappa * (r - proposal)
            rejected = native.log(c / unit_noise(shape, kappa)) + 1 < c
            cosine = where(rejected, cosine, clamp(where(native.isnan(c), z, proposal), -1, 1))
        angle = native.sign(unit_noise(shape, kappa) - 0.5) * native.acos(cosine)
        return remainder(angle.to(self.loc.dtype) + self.loc.detach() + math.pi, 2 * math.pi) - math.pi
