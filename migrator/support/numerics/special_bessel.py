"""Bessel functions and orthogonal polynomials."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from ..autograd.formula_gradients import via_numpy
from ..backend import Tensor, native
from ..core.dispatch import alias, op
from ..core.dtypes import as_float
from ..operators.gathering import where
from .special_functions import float_pair, in_double, with_slope
from .special_series import (
    host_airy,
    host_bessel_j,
    host_bessel_y,
    host_polynomial,
    host_scaled_bessel_i,
    host_scaled_bessel_k,
)


def _bessel_i(order: int, scaled: bool, x: Tensor) -> Tensor:
    result = via_numpy(functools.partial(host_scaled_bessel_i, order), x)
    return result if scaled else result * native.exp(x.abs())


def _over_argument(value: Tensor, x: Tensor) -> Tensor:
    """I1(x) / x, which is a half at zero."""
    return where(x == 0, 0.5, value / where(x == 0, 1.0, x))


@op
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of order 0. OneFlow has none."""
    return with_slope(functools.partial(_bessel_i, 0, False), lambda x, y: special_i1(x), input)


@op
def special_i1(input: Tensor) -> Tensor:
    """The modified Bessel function of order 1. OneFlow has none."""
    return with_slope(
        functools.partial(_bessel_i, 1, False), lambda x, y: i0(x) - _over_argument(y, x), input
    )


@op
def special_i0e(input: Tensor) -> Tensor:
    """`exp(-abs(x)) * i0(x)`. OneFlow has none."""
    return with_slope(
        functools.partial(_bessel_i, 0, True), lambda x, y: special_i1e(x) - native.sign(x) * y, input
    )


@op
def special_i1e(input: Tensor) -> Tensor:
    """`exp(-abs(x)) * i1(x)`. OneFlow has none."""

    def slope(x: Tensor, y: Tensor) -> Tensor:
        return special_i0e(x) - native.sign(x) * y - _over_argument(y, x)

    return with_slope(functools.partial(_bessel_i, 1, True), slope, input)


def _without_gradient(name: str, on_host: Callable[..., Any]) -> Callable[..., Tensor]:
    def function(input: Tensor) -> Tensor:
        """The targets lack this function. As in PyTorch, it has no gradient."""
        return in_double(functools.partial(via_numpy, on_host), as_float(input).detach())

    return alias(f"special_{name}", function)


special_airy_ai = _without_gradient("airy_ai", host_airy)
special_bessel_j0 = _without_gradient("bessel_j0", lambda x: host_bessel_j(0, x))
special_bessel_j1 = _without_gradient("bessel_j1", lambda x: host_bessel_j(1, x))
special_bessel_y0 = _without_gradient("bessel_y0", lambda x: host_bessel_y(0, x))
special_bessel_y1 = _without_gradient("bessel_y1", lambda x: host_bessel_y(1, x))
special_modified_bessel_i0 = _without_gradient(
    "modified_bessel_i0", lambda x: host_scaled_bessel_i(0, x) * np.exp(abs(x))
)
special_modified_bessel_i1 = _without_gradient(
    "modified_bessel_i1", lambda x: host_scaled_bessel_i(1, x) * np.exp(abs(x))
)
special_modified_bessel_k0 = _without_gradient(
    "modified_bessel_k0", lambda x: host_scaled_bessel_k(0, x) * np.exp(-x)
)
special_modified_bessel_k1 = _without_gradient(
    "modified_bessel_k1", lambda x: host_scaled_bessel_k(1, x) * np.exp(-x)
)
special_scaled_modified_bessel_k0 = _without_gradient(
    "scaled_modified_bessel_k0", lambda x: host_scaled_bessel_k(0, x)
)
special_scaled_modified_bessel_k1 = _without_gradient(
    "scaled_modified_bessel_k1", lambda x: host_scaled_bessel_k(1, x)
)
special_spherical_bessel_j0 = _without_gradient(
    "spherical_bessel_j0", lambda x: np.where(np.isinf(x), 0, np.sinc(x / np.pi))
)


def _polynomial_family(name: str, slope: int, offset: int, step: Any = None) -> Callable[..., Tensor]:
    """A family whose member of degree 1 is `slope * x + offset`. The default recurrence is Chebyshev's."""

    def on_host(x: Any, n: Any) -> Any:
        x = 2 * x - 1 if name.startswith("shifted") else x
        return host_polynomial(x, n, slope * x + offset, step or (lambda k, x, p, q: 2 * x * p - q))

    def function(x: Any, n: Any) -> Tensor:
        """The targets lack this family of polynomials. As in PyTorch, it has no gradient."""
        return in_double(functools.partial(via_numpy, on_host), *(part.detach() for part in float_pair(x, n)))

    return alias(f"special_{name}", function)


special_chebyshev_polynomial_t = _polynomial_family("chebyshev_polynomial_t", 1, 0)
special_chebyshev_polynomial_u = _polynomial_family("chebyshev_polynomial_u", 2, 0)
special_chebyshev_polynomial_v = _polynomial_family("chebyshev_polynomial_v", 2, -1)
special_chebyshev_polynomial_w = _polynomial_family("chebyshev_polynomial_w", 2, 1)
special_shifted_chebyshev_polynomial_t = _polynomial_family("shifted_chebyshev_polynomial_t", 1, 0)
special_shifted_chebyshev_polynomial_u = _polynomial_family("shifted_chebyshev_polynomial_u", 2, 0)
special_shifted_chebyshev_polynomial_v = _polynomial_family("shifted_chebyshev_polynomial_v", 2, -1)
special_shifted_chebyshev_polynomial_w = _polynomial_family("shifted_chebyshev_polynomial_w", 2, 1)
special_hermite_polynomial_h = _polynomial_family(
    "hermite_polynomial_h", 2, 0, lambda k, x, p, q: 2 * (x * p - k * q)
)
special_hermite_polynomial_he = _polynomial_family(
    "hermite_polynomial_he", 1, 0, lambda k, x, p, q: x * p - k * q
)
special_laguerre_polynomial_l = _polynomial_family(
    "laguerre_polynomial_l", -1, 1, lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1)
)
special_legendre_polynomial_p = _polynomial_family(
    "legendre_polynomial_p", 1, 0, lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)
)
