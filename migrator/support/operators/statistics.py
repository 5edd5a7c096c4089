"""Spread, middle values and norms."""

from __future__ import annotations

import math
from typing import Any

from ..backend import Tensor, cast, native, place_of
from ..backend.common.grad_modes import needs_grad
from ..backend.common.sizes import element_count, is_void
from ..core.conversion import is_complex
from ..core.dispatch import op
from ..core.dtypes import as_float
from ..core.from_data import tensor
from .arithmetic import floor_divide, lerp, mul, sub, true_divide
from .comparison import isfinite, isnan, logical_not, logical_or
from .conjugates import conj, real
from .diagonals import diagonal
from .elementwise import sqrt
from .gathering import gather, masked_fill, where
from .operands import axis_list, constant_result, kernel_ready
from .products import matmul
from .reductions import any, mean, picked, reduced_shape, sum
from .rounding import abs, clamp, square
from .shapes import atleast_1d, flatten, movedim, reshape, squeeze, t, unsqueeze
from .sorting import argsort, sort


def root_of_spread(variance: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0."""
    flat = kernel_ready(variance) == 0
    return masked_fill(sqrt(masked_fill(variance, flat, 1)), flat, 0)


@op
def var_mean(
    input: Tensor, dim: Any = None, unbiased: Any = None, keepdim: bool = False, *, correction: Any = None
) -> tuple[Tensor, Tensor]:
    """PyTorch's variance takes `correction`, and `unbiased` in the place of `dim`."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    wide, axes = kernel_ready(input), axis_list(dim, input.ndim)
    centre = mean(wide, axes, True)
    distance = abs(wide - centre) if is_complex(wide) else wide - centre
    freedom = element_count(input, axes) - correction
    variance = sum(square(distance), axes, keepdim) * (1 / freedom if freedom > 0 else math.inf)
    centre = centre if keepdim else reshape(centre, variance.shape)
    return (variance, centre) if wide is input else (cast(variance, input.dtype), cast(centre, input.dtype))


@op
def std_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """`std` together with `mean`."""
    variance, centre = var_mean(kernel_ready(input), *args, **kwargs)
    spread = root_of_spread(variance)
    return (
        (spread, centre)
        if centre.dtype == input.dtype
        else (cast(spread, input.dtype), cast(centre, input.dtype))
    )


@op
def var(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch's `var` takes `correction`, and `unbiased` in the place of `dim`."""
    return var_mean(input, *args, **kwargs)[0]


@op
def std(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch's `std` takes `correction`, and has a gradient of 0 where all elements are equal."""
    return std_mean(input, *args, **kwargs)[0]


def _middle(name: str, input: Tensor, dim: Any, keepdim: bool) -> Any:
    if dim is None:
        if is_void(input):
            return constant_result(input, [], math.nan)
        return _shared_among_ties(input, _middle(name, flatten(input), 0, False).values)
    missing = isnan(input)
    present = sum(logical_not(missing), dim, True)
    place = clamp(floor_divide(present - 1, 2), 0)
    if name == "median":  # the first NaN, which sorts behind all that is present
        place = where(any(missing, dim, True), present, place)
    return picked(name, input, dim, gather(argsort(input, dim), dim, place), keepdim)


def _shared_among_ties(input: Tensor, value: Tensor) -> Tensor:
    """Spread the gradient of a picked value over all elements that equal it."""
    if not needs_grad(input):
        return value
    ties = native.logical_and(input == value, isfinite(input))
    return value.detach() + true_divide(sum(where(ties, input - input.detach(), 0)), clamp(sum(ties), 1))


@op
def median(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """PyTorch's `median` is the lower of two middle values, and comes with indices along an axis."""
    return _middle("median", input, dim, keepdim)


@op
def nanmedian(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """`median` that passes over NaN."""
    return _middle("nanmedian", input, dim, keepdim)


def _quantiles(input: Tensor, q: Any, dim: Any, keepdim: bool, interpolation: str, skip_nan: bool) -> Tensor:
    shares = (
        cast(q, input.dtype)
        if isinstance(q, Tensor)
        else tensor(q, dtype=input.dtype, device=place_of(input))
    )
    if is_void(input) or any(logical_or(shares < 0, shares > 1)).item():
        raise RuntimeError("quantile() needs a non-empty tensor, and q in the range [0, 1]")
    ordered = sort(flatten(input) if dim is None else movedim(atleast_1d(input), dim, -1)).values
    missing, length = isnan(ordered), ordered.shape[-1]
    rank = atleast_1d(shares) * cast(clamp(length - 1 - sum(missing, -1, True), 0), input.dtype)
    if not skip_nan:
        rank = masked_fill(rank, any(missing, -1, True), length - 1)

    def at(rounding: Any) -> Tensor:
        return gather(ordered, -1, cast(rounding(rank.detach()), native.int64))

    roundings = {"lower": native.floor, "higher": native.ceil, "nearest": native.round}
    if interpolation in roundings:
        result = at(roundings[interpolation])
    elif interpolation in ("linear", "midpoint"):
        weight = rank - native.floor(rank.detach()) if interpolation == "linear" else 0.5
        result = lerp(at(native.floor), at(native.ceil), weight)
    else:
        raise RuntimeError("quantile() interpolation must be linear, lower, higher, midpoint or nearest")
    shape = reduced_shape(input, axis_list(dim, input.ndim), keepdim)
    return reshape(movedim(result, -1, 0), [*shares.shape, *shape])


@op
def quantile(
    input: Tensor, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """PyTorch's `quantile` takes a tensor as `q`, and has five kinds of interpolation."""
    return _quantiles(input, q, dim, keepdim, interpolation, False)


@op
def nanquantile(
    input: Tensor, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """`quantile` that passes over NaN."""
    return _quantiles(input, q, dim, keepdim, interpolation, True)


@op
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariance matrix of the rows."""
    rows = as_float(input if input.ndim == 2 else reshape(input, 1, element_count(input)))
    weights = constant_result(rows.detach(), [rows.shape[1]], 1)
    for given in (fweights, aweights):
        weights = weights if given is None else mul(weights, cast(given, weights.dtype))
    total = sum(weights)
    centred = rows - sum(rows * weights, 1, True) / total
    taken = (
        correction if aweights is None or not correction else sum(mul(weights, aweights)) * correction / total
    )
    return squeeze(
        true_divide(matmul(centred, conj(t(centred * weights))), clamp(real(sub(total, taken)), 0))
    )


@op
def corrcoef(input: Tensor) -> Tensor:
    """The correlation matrix of the rows."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = sqrt(diagonal(covariance))
    return clamp(covariance / unsqueeze(spread, 1) / spread, -1, 1)
