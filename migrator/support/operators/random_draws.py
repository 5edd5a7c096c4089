"""Draws from common distributions, made from the four sources in `sampling`."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, cast, fail_on_device, native, on_accelerator, place_of, to_numpy
from ..backend.common.grad_modes import needs_grad
from ..core.creation import finish_creation
from ..core.dispatch import op
from ..core.dtypes import dtype_kind, finfo, iinfo
from ..core.from_data import tensor
from ..core.promotion import promote
from ..core.sampling import rand, rand_like, randint, randint_like, randn, randn_like
from ..core.writes import assign
from ..unsafe.errors import refuse
from .sorting import searchsorted, topk


def _working_dtype(input: Tensor) -> Any:
    return input.dtype if dtype_kind(input.dtype) == 3 or input.dtype is native.float64 else native.float32


def _uniform_like(input: Tensor, generator: Any) -> Tensor:
    return rand_like(input, dtype=_working_dtype(input), generator=generator)


def _fine_uniform_like(input: Tensor, generator: Any) -> Tensor:
    """PyTorch makes some draws from float64 for any dtype, which matters to the stream of a generator."""
    dtype = _working_dtype(input) if generator is None else native.float64
    return rand_like(input, dtype=dtype, generator=generator)


def _exponential_like(input: Tensor, generator: Any) -> Tensor:
    """Never zero, so that it can be divided by."""
    draws = finfo(native.float32).tiny - native.log1p(-_fine_uniform_like(input, generator))
    return cast(draws, _working_dtype(input))


@op
def uniform_(input: Tensor, low: Any = 0.0, to: Any = 1.0, *, generator: Any = None, **named: Any) -> Tensor:
    """Takes a generator, and fills views."""
    low = float(named.get("from", low))
    if low > to:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={low} > to={to}")
    return assign(input, _uniform_like(input, generator) * (float(to) - low) + low)


@op
def normal_(input: Tensor, mean: Any = 0.0, std: Any = 1.0, *, generator: Any = None) -> Tensor:
    """Takes a generator, and fills views."""
    if std < 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    return assign(
        input, randn_like(input, dtype=_working_dtype(input), generator=generator) * float(std) + float(mean)
    )


@op
def log_normal_(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Any = None) -> Tensor:
    """Takes a generator, and fills views."""
    return assign(
        input, (randn_like(input, dtype=_working_dtype(input), generator=generator) * std + mean).exp()
    )


@op
def exponential_(input: Tensor, lambd: float = 1.0, *, generator: Any = None) -> Tensor:
    """Takes a generator, and fills views."""
    return assign(input, _exponential_like(input, generator) / float(lambd))


@op
def geometric_(input: Tensor, p: float, *, generator: Any = None) -> Tensor:
    """Counts trials from 1, in whole numbers."""
    return assign(input, (_exponential_like(input, generator) / -math.log1p(-p)).floor() + 1)


@op
def cauchy_(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Any = None) -> Tensor:
    """Takes a generator, and fills views."""
    return assign(input, ((_fine_uniform_like(input, generator) - 0.5) * math.pi).tan() * sigma + median)


@op
def random_(input: Tensor, *bounds: Any, to: Any = None, generator: Any = None, **named: Any) -> Tensor:
    """Without bounds, draws from all whole numbers that the dtype holds exactly."""
    given = [*bounds, *named.values(), *([] if to is None else [to])]
    low, high = given if len(given) == 2 else (0, given[0] if given else None)
    if high is None and dtype_kind(input.dtype) == 2:
        high = int(2 / finfo(input.dtype).eps) + 1
    elif high is None:
        high = 2 if input.dtype is native.bool else iinfo(input.dtype).max + 1
    return assign(input, randint_like(input, low, high, dtype=native.int64, generator=generator))


@op
def bernoulli(input: Tensor, p: Any = None, *, generator: Any = None) -> Tensor:
    """Takes a generator, and the probability as a number or as a tensor."""
    chance = input if p is None else p
    draws = (_uniform_like if isinstance(chance, TENSOR_TYPES) else _fine_uniform_like)(input, generator)
    if isinstance(chance, TENSOR_TYPES):
        chance = cast(chance.detach(), draws.dtype)
    elif not 0 <= chance <= 1:
        raise RuntimeError(f"bernoulli expects p to be in [0, 1], but got p={chance}")
    return cast(draws < chance, input.dtype)


@op
def bernoulli_(input: Tensor, p: Any = 0.5, *, generator: Any = None) -> Tensor:
    """Takes a generator, and the probability as a number or as a tensor."""
    return assign(input, bernoulli(input, p, generator=generator))


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Any = None,
    out: Any = None,
    **options: Any,
) -> Tensor:
    """Takes numbers with a size, or tensors, which are broadcast and get no gradient."""
    if size is not None:
        result = randn(size, generator=generator, **{**options, "requires_grad": False}) * float(std) + float(
            mean
        )
    else:
        mean, std = (part.detach() for part in promote(mean, std))
        result = randn_like(mean + std, generator=generator) * std + mean
    return finish_creation(result, options.get("requires_grad", False), out)


@op
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """Takes a generator and weights that do not sum to one, and never picks a weight of zero first."""
    weights = cast(input.detach(), _working_dtype(input))
    if weights.ndim not in (1, 2) or num_samples <= 0:
        raise RuntimeError("multinomial needs weights of 1 or 2 dimensions, and at least one sample")
    totals = weights.sum(-1, keepdim=True)
    usable = native.logical_and(weights.min() >= 0, native.logical_and(totals > 0, totals < math.inf).all())
    error = RuntimeError("probability tensor contains either `inf`, `nan` or element < 0, or sums to zero")
    if on_accelerator(weights):
        fail_on_device(native.logical_not(usable), error)
    elif not usable.item():
        raise error
    if replacement and num_samples > 1:
        edges = cast(weights, native.float64).cumsum(-1)
        draws = rand(
            *weights.shape[:-1], num_samples, generator=generator, dtype=edges.dtype, device=place_of(edges)
        )
        return searchsorted(edges, draws * edges[..., -1:], right=True)
    if num_samples > weights.shape[-1]:
        raise RuntimeError("cannot sample more categories than there are without replacement")
    # Each category has an exponential waiting time, with its weight as the rate. The earliest win.
    return topk(weights / totals / _exponential_like(weights, generator), num_samples)[1]


def _drawn_by_numpy(draw: Callable[..., np.ndarray], generator: Any, *parameters: Tensor) -> Tensor:
    """Draw with NumPy, from a stream that the generator seeds."""
    stream = np.random.default_rng(randint(0, 2**31 - 1, (4,), generator=generator).tolist())
    values = draw(stream, *(to_numpy(parameter).astype("float64") for parameter in parameters))
    return tensor(np.asarray(values), dtype=parameters[0].dtype, device=place_of(parameters[0]))


def poisson(input: Tensor, generator: Any = None) -> Tensor:
    """Takes a generator."""
    return _drawn_by_numpy(lambda stream, rate: stream.poisson(rate), generator, input)


def binomial(count: Tensor, prob: Tensor, generator: Any = None) -> Tensor:
    """Takes a generator, and keeps the dtype."""
    return _drawn_by_numpy(lambda stream, n, p: stream.binomial(n.astype("int64"), p), generator, count, prob)


def standard_gamma(input: Tensor, generator: Any = None) -> Tensor:
    """Draws without a gradient."""
    if needs_grad(input):
        refuse("this draw has no gradient; use distributions.Gamma(...).rsample()")
    return (
        _drawn_by_numpy(lambda stream, shape: stream.gamma(shape), generator, input) + finfo(input.dtype).tiny
    )


def sample_dirichlet(input: Tensor, generator: Any = None) -> Tensor:
    """Draws without a gradient."""
    draws = standard_gamma(input.detach(), generator)
    return draws / draws.sum(-1, keepdim=True)
