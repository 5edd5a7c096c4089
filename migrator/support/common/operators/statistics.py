"""Spread, middle values and norms."""

from __future__ import annotations

import math
from typing import Any

from ...linked import (
    Tensor,
    abs,
    add,
    any,
    argsort,
    as_float,
    atleast_1d,
    cast,
    clamp,
    conj,
    diagonal,
    flatten,
    floor_divide,
    gather,
    gt,
    is_complex,
    is_floating_point,
    isfinite,
    isnan,
    lerp,
    linalg_cross,
    linalg_matrix_norm,
    linalg_vector_norm,
    logical_not,
    logical_or,
    masked_fill,
    matmul,
    mean,
    movedim,
    mul,
    native,
    needs_grad,
    op,
    real,
    reshape,
    sort,
    sqrt,
    square,
    squeeze,
    sub,
    sum,
    t,
    tensor,
    true_divide,
    unsqueeze,
    where,
)
from .operands import _axis, _axis_list, _constant_result, _element_count, _is_void, _kernel_ready, _run_wide
from .reductions import _picked, _reduced_shape


def _root_of_spread(variance: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0."""
    flat = _kernel_ready(variance) == 0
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
    wide, axes = _kernel_ready(input), _axis_list(dim, input.ndim)
    centre = mean(wide, axes, True)
    distance = abs(wide - centre) if is_complex(wide) else wide - centre
    freedom = _element_count(input, axes) - correction
    variance = sum(square(distance), axes, keepdim) * (1 / freedom if freedom > 0 else math.inf)
    centre = centre if keepdim else reshape(centre, variance.shape)
    return (variance, centre) if wide is input else (cast(variance, input.dtype), cast(centre, input.dtype))


@op
def std_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """`std` together with `mean`."""
    variance, centre = var_mean(_kernel_ready(input), *args, **kwargs)
    spread = _root_of_spread(variance)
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
        if _is_void(input):
            return _constant_result(input, [], math.nan)
        return _shared_among_ties(input, _middle(name, flatten(input), 0, False).values)
    missing = isnan(input)
    present = sum(logical_not(missing), dim, True)
    place = clamp(floor_divide(present - 1, 2), 0)
    if name == "median":  # the first NaN, which sorts behind all that is present
        place = where(any(missing, dim, True), present, place)
    return _picked(name, input, dim, gather(argsort(input, dim), dim, place), keepdim)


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
        cast(q, input.dtype) if isinstance(q, Tensor) else tensor(q, dtype=input.dtype, device=input.device)
    )
    if _is_void(input) or any(logical_or(shares < 0, shares > 1)).item():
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
    shape = _reduced_shape(input, _axis_list(dim, input.ndim), keepdim)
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
    rows = as_float(input if input.ndim == 2 else reshape(input, 1, _element_count(input)))
    weights = _constant_result(rows.detach(), [rows.shape[1]], 1)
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


@op
def norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """PyTorch's `norm` flattens the axes for every order but "nuc", and has a gradient of 0 at 0."""
    if p == "nuc":
        return linalg_matrix_norm(input, p, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    order = 2 if p is None or p == "fro" else float(p)
    if is_complex(input) or dtype is not None:
        return linalg_vector_norm(input, order, dim, keepdim, dtype=dtype)
    if not is_floating_point(input):
        raise RuntimeError(
            f"norm(): the input dtype should be floating point or complex, and is {input.dtype}"
        )
    return _run_wide(linalg_vector_norm, input, order, dim, keepdim)


@op
def dist(input: Tensor, other: Tensor, p: Any = 2) -> Tensor:
    """The norm of a difference."""
    return norm(sub(input, other), p)


@op
def renorm(input: Tensor, p: Any, dim: int, maxnorm: float) -> Tensor:
    """Shrink the slices along an axis whose norm is above `maxnorm`."""
    norms = norm(input, p, [axis for axis in range(input.ndim) if axis != _axis(dim, input.ndim)], True)
    return mul(input, where(gt(norms, maxnorm), true_divide(maxnorm, add(norms, 1e-7)), 1))


@op
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """PyTorch's `cross` takes the first axis of length 3 by default."""
    return linalg_cross(input, other, dim=list(input.shape).index(3) if dim is None else dim)
