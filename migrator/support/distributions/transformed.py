"""Distributions that are another one, transformed."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Tensor, native
from ..backend.common.grad_modes import no_grad
from ..core.creation import full_like, ones_like, zeros_like
from ..nn.functional.activations import logsigmoid
from ..numerics.special_functions import digamma, lgamma
from ..operators.arithmetic import pow
from ..operators.gathering import where
from ..operators.reductions import logsumexp
from ..operators.rounding import clamp
from .base import (
    Family,
    Independent,
    _sum_rightmost,
    broadcast_all,
    clamp_probs,
    kl_divergence,
    probs_to_logits,
    unit_noise,
)
from .bijections import AbsTransform, ExpTransform, SigmoidTransform, StickBreakingTransform
from .constraints import (
    constraints_greater_than_eq,
    constraints_nonnegative,
    constraints_positive,
    constraints_real,
    constraints_real_vector,
    constraints_simplex,
    constraints_unit_interval,
)
from .discrete import OverClasses, Trials, probs_or_logits
from .gamma import Exponential, Gamma
from .location import Cauchy, Gumbel, Normal, Uniform
from .transforms import AffineTransform, ComposeTransform, PowerTransform, Transform, with_event_dim


class TransformedDistribution(Family):
    """A distribution pushed through transforms. Paddle's needs its own transforms, and OneFlow has none."""

    arg_constraints: Any = {}

    def __init__(self, base_distribution: Any, transforms: Any, validate_args: bool | None = None) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(
            isinstance(t, Transform) for t in self.transforms
        ):
            raise ValueError("transforms must be a Transform or a list of Transforms")
        whole, base = ComposeTransform(self.transforms), base_distribution
        base_event, needed = len(base.event_shape), whole.domain.event_dim
        base_shape = (*base.batch_shape, *base.event_shape)
        if len(base_shape) < needed:
            raise ValueError(f"The transforms need {needed} axes, and the base has the shape {base_shape}.")
        shape = tuple(whole.forward_shape(base_shape))
        widened = tuple(whole.inverse_shape(shape))
        if widened != base_shape:
            base = base.expand(widened[: len(widened) - base_event])
        self.base_dist = Independent(base, needed - base_event) if needed > base_event else base
        cut = len(shape) - whole.codomain.event_dim - max(base_event - needed, 0)
        super().__init__(shape[:cut], shape[cut:], validate_args)

    has_rsample: Any = property(lambda self: self.base_dist.has_rsample)

    @property
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return with_event_dim(self.transforms[-1].codomain, len(self._event_shape))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        with no_grad():
            return ComposeTransform(self.transforms)(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        stretch, event_dim = 0.0, len(self._event_shape)
        for transform in reversed(self.transforms):
            before = transform.inv(value)
            event_dim += transform.domain.event_dim - transform.codomain.event_dim
            jacobian = transform.log_abs_det_jacobian(before, value)
            stretch, value = (
                _sum_rightmost(jacobian, event_dim - transform.domain.event_dim) + stretch,
                before,
            )
        extra = event_dim - len(self.base_dist.event_shape)
        return _sum_rightmost(self.base_dist.log_prob(value), extra) - stretch

    def _oriented(self, quantile: Tensor) -> Tensor:
        sign = ComposeTransform(self.transforms).sign
        return quantile if isinstance(sign, int) and sign == 1 else (quantile - 0.5) * sign + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.icdf(self._oriented(value)))

    def _kl_to(self, q: Any) -> Tensor | None:
        if isinstance(q, TransformedDistribution) and self.transforms == q.transforms:
            return kl_divergence(self.base_dist, q.base_dist)
        return None


class LogNormal(TransformedDistribution):
    """The exponential of a normal variable."""

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    loc = property(lambda self: self.base_dist.loc)
    scale = property(lambda self: self.base_dist.scale)
    mean = property(lambda self: native.exp(self.loc + self.base_dist.variance / 2))
    mode = property(lambda self: native.exp(self.loc - self.base_dist.variance))
    variance = property(lambda self: native.expm1(self.base_dist.variance) * self.mean * self.mean)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class LogisticNormal(TransformedDistribution):
    """A normal vector mapped onto the simplex."""

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(
            base if base.batch_shape else base.expand([1]), StickBreakingTransform(), validate_args
        )

    loc = property(lambda self: self.base_dist.base_dist.loc)
    scale = property(lambda self: self.base_dist.base_dist.scale)


class _Folded(TransformedDistribution):
    """The absolute value of a variable that is symmetric about zero."""

    support = constraints_nonnegative
    _unfolded: Any

    def __init__(self, scale: Any, validate_args: bool | None = None) -> None:
        super().__init__(self._unfolded(0, scale, validate_args), AbsTransform(), validate_args)

    scale = property(lambda self: self.base_dist.scale)
    mode = property(lambda self: zeros_like(self.scale))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.scale)
        return where(value >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return 2 * self.base_dist.cdf(self._checked(value, self.scale)) - 1

    def icdf(self, prob: Tensor) -> Tensor:
        return self.base_dist.icdf((prob + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Folded):
    """The absolute value of a centred normal variable."""

    _unfolded = Normal
    mean = property(lambda self: self.scale * math.sqrt(2 / math.pi))
    variance = property(lambda self: self.scale * self.scale * (1 - 2 / math.pi))


class HalfCauchy(_Folded):
    """The absolute value of a centred Cauchy variable."""

    _unfolded = Cauchy
    mean = variance = property(lambda self: full_like(self.scale, math.inf))


class Weibull(TransformedDistribution):
    """The Weibull distribution, which the targets lack."""

    arg_constraints = {"scale": constraints_positive, "concentration": constraints_positive}
    support = constraints_positive

    def __init__(self, scale: Any, concentration: Any, validate_args: bool | None = None) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        steps = [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]
        super().__init__(Exponential(ones_like(self.scale), False), steps, validate_args)

    mean = property(lambda self: self.scale * native.exp(lgamma(1 + 1 / self.concentration)))
    mode = property(lambda self: self.scale * pow(1 - 1 / self.concentration, 1 / self.concentration))
    variance = property(lambda d: d.scale**2 * native.exp(lgamma(1 + 2 / d.concentration)) - d.mean**2)

    def entropy(self) -> Tensor:
        return Gumbel._EULER * (1 - 1 / self.concentration) + native.log(self.scale / self.concentration) + 1


class Pareto(TransformedDistribution):
    """The Pareto distribution, which the targets lack."""

    arg_constraints = {"alpha": constraints_positive, "scale": constraints_positive}

    def __init__(self, scale: Any, alpha: Any, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, False), steps, validate_args)

    support = property(lambda self: constraints_greater_than_eq(self.scale))
    mean = property(lambda self: self.alpha * self.scale / clamp(self.alpha - 1, min=0))
    mode = property(lambda self: self.scale)
    variance = property(lambda self: self.mean * self.mean / (self.alpha * clamp(self.alpha - 2, min=0)))

    def entropy(self) -> Tensor:
        return native.log(self.scale / self.alpha) + 1 + 1 / self.alpha


class InverseGamma(TransformedDistribution):
    """The reciprocal of a gamma variable."""

    def __init__(self, concentration: Any, rate: Any, validate_args: bool | None = None) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(full_like(base.rate, -1)), validate_args)

    concentration = property(lambda self: self.base_dist.concentration)
    rate = property(lambda self: self.base_dist.rate)
    mean = property(lambda self: self.rate / clamp(self.concentration - 1, min=0))
    mode = property(lambda self: self.rate / (self.concentration + 1))
    variance = property(lambda self: self.mean * self.mean / clamp(self.concentration - 2, min=0))

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + 2 * (native.log(self.rate) - digamma(self.concentration))


class Kumaraswamy(TransformedDistribution):
    """The Kumaraswamy distribution, which the targets lack."""

    arg_constraints = {"concentration1": constraints_positive, "concentration0": constraints_positive}
    support = constraints_unit_interval

    def __init__(self, concentration1: Any, concentration0: Any, validate_args: bool | None = None) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(Uniform(zeros_like(a), ones_like(a), False), steps, validate_args)

    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self.mean * self.mean)

    def _moment(self, order: int) -> Tensor:
        a, b = 1 + order / self.concentration1, self.concentration0
        return b * native.exp(lgamma(a) + lgamma(b) - lgamma(a + b))

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * (digamma(b + 1) + Gumbel._EULER) - native.log(a * b)


class LogitRelaxedBernoulli(Trials):
    """The log odds of a `RelaxedBernoulli` variable."""

    support = constraints_real
    has_rsample = True

    def __init__(self, temperature: Any, probs: Any = None, logits: Any = None, validate_args: Any = None):
        self._set_parameters(validate_args, **probs_or_logits(probs, logits))
        self.temperature = temperature

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = unit_noise(self._extended_shape(sample_shape), self.probs)
        return (probs_to_logits(noise, True) + probs_to_logits(self.probs, True)) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        gap = self.logits - self._checked(value, self.logits) * self.temperature
        return native.log(broadcast_all(gap, self.temperature)[1]) + logsigmoid(gap) + logsigmoid(-gap)


class ExpRelaxedCategorical(OverClasses):
    """The logarithm of a `RelaxedOneHotCategorical` variable."""

    support = constraints_real_vector
    has_rsample = True

    def __init__(self, temperature: Any, probs: Any = None, logits: Any = None, validate_args: Any = None):
        super().__init__(probs, logits, validate_args)
        self.temperature = temperature

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        noise = clamp_probs(unit_noise(self._extended_shape(sample_shape), self.logits))
        scores = (self.logits - native.log(-native.log(noise))) / self.temperature
        return scores - logsumexp(scores, -1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        count = self._event_shape[0]
        scores = self.logits - self._checked(value, self.logits) * self.temperature
        density = (scores - logsumexp(scores, -1, keepdim=True)).sum(-1)
        return (
            density
            + (count - 1) * native.log(broadcast_all(density, self.temperature)[1])
            + math.lgamma(count)
        )


class _Relaxed(TransformedDistribution):
    _parts: Any

    def __init__(self, temperature: Any, probs: Any = None, logits: Any = None, validate_args: Any = None):
        base, transform = self._parts
        super().__init__(base(temperature, probs, logits, validate_args), transform(), validate_args)

    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)


class RelaxedBernoulli(_Relaxed):
    """A Bernoulli variable softened by a temperature, which the targets lack."""

    _parts = LogitRelaxedBernoulli, SigmoidTransform


class RelaxedOneHotCategorical(_Relaxed):
    """The Gumbel-softmax distribution, which the targets lack."""

    _parts = ExpRelaxedCategorical, ExpTransform
    support = constraints_simplex
