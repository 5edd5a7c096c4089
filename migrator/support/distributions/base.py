"""The base classes of the distributions, their helpers, and the dispatch of KL divergences."""

from __future__ import annotations

import copy
import math
import numbers
from typing import Any, Callable

from ..autograd.autograd import autograd_grad
from ..backend import TENSOR_TYPES, Size, Tensor, native, place_of
from ..backend.common.grad_modes import enable_grad, no_grad
from ..core.conversion import is_floating_point
from ..core.dtypes import finfo, get_default_dtype
from ..core.from_data import tensor
from ..core.promotion import promote
from ..core.sampling import rand, randn
from ..core.tensor_members import requires_grad_
from ..operators.gathering import where
from ..operators.reductions import logsumexp
from ..operators.rounding import clamp
from ..operators.shapes import broadcast_shapes, expanded
from ..unsafe.errors import refuse
from .constraints import constraints_independent, constraints_is_dependent


class lazy_property:
    """A property that is computed, with gradients, at its first use."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        with enable_grad():
            value = vars(instance)[self.wrapped.__name__] = self.wrapped(instance)
        return value


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Turn numbers into tensors like the first tensor, and broadcast them all."""
    if not all(isinstance(value, (*TENSOR_TYPES, numbers.Number)) for value in values):
        raise ValueError("Input arguments must all be instances of Number or Tensor.")
    first = next((value for value in values if isinstance(value, TENSOR_TYPES)), None)
    dtype, device = (get_default_dtype(), None) if first is None else (first.dtype, place_of(first))
    tensors = [v if isinstance(v, TENSOR_TYPES) else tensor(v, dtype=dtype, device=device) for v in values]
    shapes = {tuple(value.shape) for value in tensors}
    shape = shapes.pop() if len(shapes) == 1 else broadcast_shapes(*shapes)
    return tuple(expanded(value, shape) for value in tensors)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities away from 0 and 1."""
    eps = finfo(probs.dtype).eps
    return clamp(probs, eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Give the log odds of binary probabilities, or else the logarithms."""
    probs = clamp_probs(probs)
    return native.log(probs) - native.log1p(-probs) if is_binary else native.log(probs)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Undo `probs_to_logits`."""
    if is_binary:
        return native.nn.functional.sigmoid(logits)
    # Paddle's softmax and exp never reach 0, and a masked class must.
    shifted, limits = logits - logsumexp(logits, -1, keepdim=True), finfo(logits.dtype)
    return where(shifted < math.log(limits.tiny) + math.log(limits.eps), 0.0, native.exp(shifted))


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    for _ in range(dim):
        value = value.sum(-1)
    return value


def unit_noise(shape: Any, like: Tensor) -> Tensor:
    """Draw uniformly from the open unit interval."""
    limits = finfo(like.dtype)
    return clamp(rand(tuple(shape), dtype=like.dtype, device=place_of(like)), limits.tiny, 1 - limits.eps)


def _not_defined(self: Any, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError


class Distribution:
    """PyTorch's base class. Paddle's families differ in shapes and gradients, and OneFlow has almost none."""

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__

    arg_constraints: Any = property(_not_defined)
    support: Any = property(_not_defined)
    mean: Any = property(_not_defined)
    mode: Any = property(_not_defined)
    variance: Any = property(_not_defined)
    rsample: Any = _not_defined
    log_prob: Any = _not_defined
    cdf: Any = _not_defined
    icdf: Any = _not_defined
    entropy: Any = _not_defined
    enumerate_support: Any = _not_defined
    expand: Any = _not_defined

    def __init__(self, batch_shape: Any = (), event_shape: Any = (), validate_args: bool | None = None):
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()

    def _validate_parameters(self) -> None:
        try:
            expected = self.arg_constraints
        except NotImplementedError:
            return
        for name, constraint in expected.items():
            unused = name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)
            if not unused and not constraints_is_dependent(constraint):
                self._require(constraint, getattr(self, name), f"parameter {name}")

    def _require(self, constraint: Any, value: Any, what: str) -> None:
        checked = value.detach() if isinstance(value, TENSOR_TYPES) else tensor(value)
        if 0 not in tuple(checked.shape) and not bool(constraint.check(checked).all()):
            raise ValueError(
                f"Expected {what} of distribution {type(self).__name__} to satisfy the constraint "
                f"{constraint!r}, but found invalid values:\n{value}"
            )

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, TENSOR_TYPES):
            raise ValueError("The value argument to log_prob must be a Tensor")
        shape, event = tuple(value.shape), tuple(self._event_shape)
        sizes = zip(reversed(shape), reversed((*self._batch_shape, *event)))
        if shape[len(shape) - len(event) :] != event or any(a != b and 1 not in (a, b) for a, b in sizes):
            raise ValueError(
                f"A value of shape {shape} does not fit batch_shape {tuple(self._batch_shape)} "
                f"and event_shape {event}."
            )
        try:
            support = self.support
        except NotImplementedError:
            return
        self._require(support, value, "the value argument")

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        if value not in (True, False):
            raise ValueError("The default of validate_args is True or False.")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Any:
        return self._batch_shape

    @property
    def event_shape(self) -> Any:
        return self._event_shape

    @property
    def stddev(self) -> Tensor:
        return native.sqrt(self.variance)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        with no_grad():
            return self.rsample(sample_shape).detach()

    def sample_n(self, n: int) -> Tensor:
        return self.sample(Size((n,)))

    def perplexity(self) -> Tensor:
        return native.exp(self.entropy())

    def _extended_shape(self, sample_shape: Any = ()) -> Any:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: Any, _instance: Any = None) -> Any:
        if _instance is None and type(self).__init__ is not cls.__init__:
            raise NotImplementedError(
                f"{type(self).__name__} has its own __init__, so it needs its own expand."
            )
        return self.__new__(type(self)) if _instance is None else _instance

    def _kl_to(self, q: Any) -> Tensor | None:
        return None

    def _kl_from(self, p: Any) -> Tensor | None:
        return None

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{k}: {v if tuple(v.shape) in ((), (1,)) else Size(v.shape)}" for k, v in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"


class Family(Distribution):
    """A distribution whose tensors are the parameters in `arg_constraints`, which lets it expand itself."""

    def _set_parameters(self, validate_args: bool | None, **parameters: Any) -> None:
        values = broadcast_all(*parameters.values())
        if len({value.dtype for value in values}) > 1:
            values = promote(*values)
        vars(self).update(zip(parameters, values))
        Distribution.__init__(self, tuple(values[0].shape), validate_args=validate_args)

    def _checked(self, value: Tensor, like: Tensor) -> Tensor:
        """Validate a sample, and give it a dtype that the targets can combine with a parameter."""
        if self._validate_args:
            self._validate_sample(value)
        return (
            value if isinstance(value, TENSOR_TYPES) and is_floating_point(value) else promote(value, like)[0]
        )

    def expand(self, batch_shape: Any, _instance: Any = None) -> Any:
        new = copy.copy(self) if _instance is None else _instance
        for name, value in vars(self).items():
            if name in self.arg_constraints and isinstance(value, TENSOR_TYPES):
                value = expanded(value, (*batch_shape, *tuple(value.shape)[len(self._batch_shape) :]))
            elif name in ("base_dist", "_categorical", "_dirichlet"):
                value = value.expand((*batch_shape, *tuple(value.batch_shape)[len(self._batch_shape) :]))
            elif _instance is not None and name in vars(new):
                continue
            vars(new)[name] = value
        new._batch_shape = Size(batch_shape)
        return new


class ExponentialFamily(Family):
    """A base class that derives the entropy from the log normaliser."""

    _natural_params: Any = property(_not_defined)
    _mean_carrier_measure: Any = property(_not_defined)
    _log_normalizer: Any = _not_defined

    def entropy(self) -> Tensor:
        natural = [requires_grad_(parameter.detach()) for parameter in self._natural_params]
        normalizer = self._log_normalizer(*natural)
        result = normalizer - self._mean_carrier_measure
        for parameter, mean in zip(natural, autograd_grad(normalizer.sum(), natural, create_graph=True)):
            result = result - (parameter * mean).reshape([*self._batch_shape, -1]).sum(-1)
        return result


class Independent(Family):
    """Treat the last batch axes of a distribution as one event."""

    arg_constraints: Any = {}

    def __init__(self, base_distribution: Any, reinterpreted_batch_ndims: int, validate_args: Any = None):
        batch = tuple(base_distribution.batch_shape)
        if reinterpreted_batch_ndims > len(batch):
            raise ValueError(f"Cannot reinterpret {reinterpreted_batch_ndims} of {len(batch)} batch axes.")
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample
        kept = len(batch) - reinterpreted_batch_ndims
        super().__init__(batch[:kept], (*batch[kept:], *base_distribution.event_shape), validate_args)

    support = property(lambda d: constraints_independent(d.base_dist.support, d.reinterpreted_batch_ndims))
    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def _kl_to(self, q: Any) -> Tensor | None:
        if isinstance(q, Independent) and q.reinterpreted_batch_ndims == self.reinterpreted_batch_ndims:
            return _sum_rightmost(kl_divergence(self.base_dist, q.base_dist), self.reinterpreted_batch_ndims)
        return None

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"


class _Divergences:
    registered: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Any], Any]:
    """Give `kl_divergence` a formula for a pair of classes."""

    def register(function: Any) -> Any:
        _Divergences.registered[type_p, type_q] = function
        return function

    return register


def kl_divergence(p: Any, q: Any) -> Tensor:
    """The KL divergence, by the registered formula for the nearest classes, or else the families' own."""
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            formula = _Divergences.registered.get((type_p, type_q))
            if formula is not None:
                return formula(p, q)
            if "_kl_to" in vars(type_p) and "_kl_to" in vars(type_q):
                result = p._kl_to(q)
                if result is not None:
                    return result
    result = p._kl_to(q)
    result = q._kl_from(p) if result is None else result
    if result is None:
        refuse(f"No KL divergence from {type(p).__name__} to {type(q).__name__}; add one with register_kl.")
    return result


def _standard_normal(shape: Any, dtype: Any, device: Any) -> Tensor:
    """Standard normal noise, which user-written distributions import from PyTorch."""
    return randn(tuple(shape), dtype=dtype, device=device)
