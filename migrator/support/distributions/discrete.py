"""Distributions over classes and counts."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Size, Tensor, cast, native, place_of
from ..backend.common.grad_modes import no_grad
from ..core.creation import full_like, zeros, zeros_like
from ..core.dtypes import as_float, finfo
from ..core.ranges import arange, eye
from ..nn.functional.activations import logsigmoid
from ..nn.functional.embedding import one_hot
from ..numerics.special_functions import lgamma
from ..operators.arithmetic import xlogy
from ..operators.gathering import gather, where
from ..operators.random_draws import bernoulli, binomial, multinomial, poisson
from ..operators.reductions import logsumexp
from ..operators.rounding import clamp
from ..operators.scatter_kernel import scatter_add
from ..operators.shapes import broadcast_shapes, expanded
from .base import ExponentialFamily, Family, lazy_property, logits_to_probs, probs_to_logits, unit_noise
from .constraints import (
    constraints_boolean,
    constraints_half_open_interval,
    constraints_integer_interval,
    constraints_multinomial,
    constraints_nonnegative,
    constraints_nonnegative_integer,
    constraints_one_hot,
    constraints_real,
    constraints_real_vector,
    constraints_simplex,
    constraints_unit_interval,
)
from .gamma import draw_standard_gamma


def probs_or_logits(probs: Any, logits: Any) -> dict[str, Any]:
    if (probs is None) == (logits is None):
        raise ValueError("Either `probs` or `logits` must be specified, but not both.")
    return {"logits": logits} if probs is None else {"probs": probs}


def _enumerated(values: Tensor, batch_shape: Any, expand: bool) -> Tensor:
    """Put the batch axes after the first axis of a distribution's values."""
    count, *event = values.shape
    values = values.reshape([count, *[1] * len(batch_shape), *event])
    return expanded(values, (count, *batch_shape, *event)) if expand else values


class Trials(Family):
    """A family with a chance of success, given as `probs` or as `logits`."""

    arg_constraints: Any = {"probs": constraints_unit_interval, "logits": constraints_real}
    param_shape = property(lambda self: self._batch_shape)

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, **probs_or_logits(probs, logits))

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, is_binary=True)

    def _log_chance(self, successes: Any, failures: Any) -> Tensor:
        return successes * logsigmoid(self.logits) + failures * logsigmoid(-self.logits)

    def _kl_of_one_trial(self, q: Any) -> Tensor:
        result = self._log_chance(self.probs, 1 - self.probs) - q._log_chance(self.probs, 1 - self.probs)
        certain = native.logical_or(q.probs == 0, q.probs == 1)
        return where(native.logical_and(certain, self.probs != q.probs), math.inf, result)


class Bernoulli(Trials, ExponentialFamily):
    """The Bernoulli distribution. Paddle's takes no logits."""

    support = constraints_boolean
    has_enumerate_support = True

    mean = property(lambda self: self.probs)
    mode = property(lambda self: where(self.probs == 0.5, math.nan, native.round(self.probs.detach())))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        with no_grad():
            return bernoulli(expanded(self.probs, self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.logits)
        return self._log_chance(value, 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return _enumerated(
            arange(2, dtype=self.probs.dtype, device=place_of(self.probs)), self._batch_shape, expand
        )

    def _kl_to(self, q: Any) -> Tensor | None:
        return self._kl_of_one_trial(q) if isinstance(q, Bernoulli) else None


class Geometric(Trials):
    """The number of failures before a success."""

    support = constraints_nonnegative_integer

    mean = property(lambda self: 1 / self.probs - 1)
    mode = property(lambda self: zeros_like(self.probs))
    variance = property(lambda self: self.mean / self.probs)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        noise = unit_noise(self._extended_shape(sample_shape), self.probs)
        return native.floor(native.log(noise) / native.log1p(-self.probs.detach()))

    def log_prob(self, value: Tensor) -> Tensor:
        return xlogy(self._checked(value, self.probs), 1 - self.probs) + native.log(self.probs)

    def entropy(self) -> Tensor:
        return -self._log_chance(1, self.mean)

    def _kl_to(self, q: Any) -> Tensor | None:
        return self._kl_of_one_trial(q) / self.probs if isinstance(q, Geometric) else None


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints_nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True
    total_count: Tensor

    def __init__(
        self, total_count: Any = 1, probs: Any = None, logits: Any = None, validate_args: Any = None
    ):
        self._set_parameters(validate_args, **probs_or_logits(probs, logits), total_count=total_count)

    support = property(lambda self: constraints_integer_interval(0, self.total_count))
    mean = property(lambda self: self.total_count * self.probs)
    mode = property(lambda d: native.minimum(native.floor((d.total_count + 1) * d.probs), d.total_count))
    variance = property(lambda self: self.mean * (1 - self.probs))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return binomial(expanded(self.total_count.detach(), shape), expanded(self.probs.detach(), shape))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.total_count)
        failures = self.total_count - value
        orders = lgamma(self.total_count + 1) - lgamma(value + 1) - lgamma(failures + 1)
        return orders + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(False))
        return -(native.exp(log_probs) * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        count = self.total_count.max().item()
        if self.total_count.min().item() != count:
            raise NotImplementedError("The values can be listed only where all total counts are equal.")
        values = arange(int(count) + 1, dtype=self.probs.dtype, device=place_of(self.probs))
        return _enumerated(values, self._batch_shape, expand)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Binomial) or bool((self.total_count < q.total_count).any()):
            return None
        return where(self.total_count > q.total_count, math.inf, self.total_count * self._kl_of_one_trial(q))


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints_nonnegative,
        "probs": constraints_half_open_interval(0.0, 1.0),
        "logits": constraints_real,
    }
    support = constraints_nonnegative_integer
    total_count: Tensor

    def __init__(self, total_count: Any, probs: Any = None, logits: Any = None, validate_args: Any = None):
        self._set_parameters(validate_args, **probs_or_logits(probs, logits), total_count=total_count)

    mean = property(lambda self: self.total_count * native.exp(self.logits))
    mode = property(lambda self: clamp(native.floor((self.total_count - 1) * native.exp(self.logits)), min=0))
    variance = property(lambda self: self.mean * (1 + native.exp(self.logits)))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        rate = draw_standard_gamma(expanded(self.total_count.detach(), self._extended_shape(sample_shape)))
        return poisson(rate * native.exp(self.logits.detach()))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.total_count)
        orders = lgamma(self.total_count + value) - lgamma(value + 1) - lgamma(self.total_count)
        return where(self.total_count + value == 0, 0.0, orders) + self._log_chance(value, self.total_count)


class Poisson(ExponentialFamily):
    """The Poisson distribution, with PyTorch's shapes and gradients."""

    arg_constraints = {"rate": constraints_nonnegative}
    support = constraints_nonnegative_integer
    rate: Tensor

    def __init__(self, rate: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, rate=rate)

    mean = property(lambda self: self.rate)
    mode = property(lambda self: native.floor(self.rate))
    variance = property(lambda self: self.rate)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return poisson(expanded(self.rate.detach(), self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.rate)
        return xlogy(value, self.rate) - self.rate - lgamma(value + 1)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Poisson):
            return None
        return self.rate * native.log(self.rate / q.rate) + q.rate - self.rate


class Categorical(Family):
    """A distribution over classes. Paddle's reads its argument now as probabilities and now as logits."""

    arg_constraints = {"probs": constraints_simplex, "logits": constraints_real_vector}
    has_enumerate_support = True

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        ((name, given),) = probs_or_logits(probs, logits).items()
        if given.ndim < 1:
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        if probs is None:
            self.logits = logits - logsumexp(logits, -1, keepdim=True)
        else:
            probs = as_float(probs)
            self.probs = probs / probs.sum(-1, keepdim=True)
        self._num_events = given.shape[-1]
        super().__init__(tuple(given.shape)[:-1], (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs)

    support = property(lambda self: constraints_integer_interval(0, self._num_events - 1))
    param_shape = property(lambda self: Size((*self._batch_shape, self._num_events)))
    mean = property(lambda self: full_like(self.probs[..., 0], math.nan))
    mode = property(lambda self: native.argmax(self.probs, -1))
    variance = mean

    def sample(self, sample_shape: Any = ()) -> Tensor:
        draws = multinomial(
            self.probs.detach().reshape([-1, self._num_events]), math.prod(sample_shape), True
        )
        return draws.transpose(0, 1).reshape(list(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        shape = broadcast_shapes(tuple(value.shape), self._batch_shape)
        classes = expanded(cast(value, native.int64), shape).unsqueeze(-1)
        return gather(expanded(self.logits, (*shape, self._num_events)), -1, classes).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * clamp(self.logits, min=finfo(self.logits.dtype).min)).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return _enumerated(arange(self._num_events, device=place_of(self.probs)), self._batch_shape, expand)

    def _kl_to(self, q: Any) -> Tensor | None:
        if not isinstance(q, Categorical):
            return None
        terms = where(q.probs == 0, math.inf, self.probs * (self.logits - q.logits))
        return where(self.probs == 0, 0.0, terms).sum(-1)


class OverClasses(Family):
    """A distribution over vectors with one entry for each class of a `Categorical`."""

    arg_constraints: Any = {}

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self._categorical.batch_shape, (self._categorical._num_events,), validate_args)

    probs = property(lambda self: self._categorical.probs)
    logits = property(lambda self: self._categorical.logits)
    param_shape = property(lambda self: self._categorical.param_shape)


class OneHotCategorical(OverClasses):
    """A distribution over one-hot vectors, which the targets lack."""

    support = constraints_one_hot
    has_enumerate_support = True

    mean = property(lambda self: self.probs)
    mode = property(lambda self: self._encoded(self._categorical.mode))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def _encoded(self, classes: Tensor) -> Tensor:
        return cast(one_hot(classes, self._event_shape[0]), self.probs.dtype)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self._encoded(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._categorical.log_prob(native.argmax(self._checked(value.detach(), self.probs), -1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = eye(self._event_shape[0], dtype=self.probs.dtype, device=place_of(self.probs))
        return _enumerated(values, self._batch_shape, expand)

    def _kl_to(self, q: Any) -> Tensor | None:
        return self._categorical._kl_to(q._categorical) if isinstance(q, OneHotCategorical) else None


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """One-hot samples that carry the gradient of the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(OverClasses):
    """The counts of `total_count` draws of a class. Paddle's takes no logits."""

    def __init__(
        self, total_count: int = 1, probs: Any = None, logits: Any = None, validate_args: Any = None
    ):
        if not isinstance(total_count, int):
            raise NotImplementedError("inhomogeneous total_count is not supported")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    support = property(lambda self: constraints_multinomial(self.total_count))
    mean = property(lambda self: self.probs * self.total_count)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        draws = self._categorical.sample((self.total_count, *sample_shape))
        draws = draws.permute([*range(1, draws.ndim), 0])
        counts = zeros(self._extended_shape(sample_shape), dtype=self.probs.dtype, device=place_of(draws))
        return scatter_add(counts, -1, draws, full_like(draws, 1, dtype=counts.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.logits)
        logits = where(native.logical_and(value == 0, self.logits == -math.inf), 0.0, self.logits)
        return lgamma(value.sum(-1) + 1) - lgamma(value + 1).sum(-1) + (value * logits).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(False)
        orders = (native.exp(each.log_prob(counts)) * lgamma(counts + 1)).sum(0).sum(-1)
        return self.total_count * self._categorical.entropy() - math.lgamma(self.total_count + 1) + orders
