"""Special functions on NumPy arrays of float64, for those that the targets have no kernel for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

# B(2k) / (2k) for the Bernoulli numbers B.
BERNOULLI_TERMS = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)


def host_zeta(x: Any, q: Any) -> Any:
    """Hurwitz's zeta function: the first terms, and Euler and Maclaurin's estimate of the rest."""
    count = 15 + int(min(-q.min(initial=0, where=np.isfinite(q)), 1e4))
    edge = q + count
    total = sum((q + k) ** -x for k in range(count)) + edge ** (1 - x) / (x - 1) + 0.5 * edge**-x
    rising = x * edge ** (-x - 1)
    for k, weight in enumerate(BERNOULLI_TERMS, 1):
        total = total + weight * rising
        rising = rising * (x + 2 * k - 1) * (x + 2 * k) / (2 * k * (2 * k + 1) * edge * edge)
    pole = (x == 1) | ((x > 1) & (q <= 0) & (q == np.floor(q)))
    return np.where(pole, np.inf, np.where((x < 1) | (edge < 10), np.nan, total))


def host_incomplete_gamma(a: Any, x: Any, upper: bool) -> Any:
    """The regularised incomplete gamma functions: a series below a + 1, and a continued fraction above."""
    log_gamma = np.vectorize(math.lgamma, otypes=[float])(np.where(a > 0, a, 1))
    front = np.exp(a * np.log(x) - x - log_gamma)
    count = 90 + int(10 * math.sqrt(a.max(initial=0, where=np.isfinite(a))))
    series, fraction = np.ones_like(front), np.zeros_like(front)
    for k in range(count, 0, -1):
        series = 1 + series * x / (a + k)
        fraction = k * (k - a) / (x - a + 2 * k + 1 - fraction)
    below, above = front * series / a, front / (x - a + 1 - fraction)
    result = np.where(x < a + 1, 1 - below if upper else below, above if upper else 1 - above)
    result = np.where((a == 0) | (x == np.inf), float(not upper), np.where(a == np.inf, float(upper), result))
    return np.where(~((a >= 0) & (x >= 0)) | ((a == x) & np.isin(a, (0, np.inf))), np.nan, result)


def _bessel_terms(order: float, x: Any, sign: int) -> list[Any]:
    """The power series of J (sign -1) or I (sign 1), term by term. It is accurate up to x = 12."""
    terms = [(x / 2) ** order / math.gamma(order + 1)]
    for k in range(1, 40):
        terms.append(terms[-1] * sign * (x / 2) ** 2 / (k * (k + order)))
    return terms


def _hankel_sum(order: float, z: Any) -> Any:
    """The asymptotic series that all Bessel functions share."""
    total = term = np.ones_like(z)
    for k in range(1, 24):
        term = term * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * z)
        total = total + term
    return total


def _hankel_wave(order: float, x: Any) -> Any:
    """J + iY for large x."""
    return (
        np.sqrt(2 / (np.pi * x)) * np.exp(1j * (x - (order / 2 + 0.25) * np.pi)) * _hankel_sum(order, -1j * x)
    )


def host_bessel_j(order: float, x: Any) -> Any:
    size = np.abs(x)
    result = np.where(size > 12, _hankel_wave(order, size).real, sum(_bessel_terms(order, size, -1)))
    return result * np.sign(x) if order == 1 else result


def host_bessel_y(order: int, x: Any) -> Any:
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, 42))]) - np.euler_gamma
    terms = enumerate(_bessel_terms(order, x, -1))
    near = sum(term * (2 * np.log(x / 2) - harmonic[k] - harmonic[k + order]) for k, term in terms)
    return np.where(
        x > 12, _hankel_wave(order, x).imag, np.where(x == 0, -np.inf, (near - 2 * order / x) / np.pi)
    )


def host_scaled_bessel_i(order: int, x: Any) -> Any:
    size = np.abs(x)
    far = _hankel_sum(order, -size) / np.sqrt(2 * np.pi * size)
    result = np.where(size > 12, far, sum(_bessel_terms(order, size, 1)) * np.exp(-size))
    return result * np.sign(x) if order else result


def host_scaled_bessel_k(order: float, x: Any) -> Any:
    """exp(x) K(x), by the trapezoid rule on its integral over cosh."""
    step = np.arccosh(1 + 45 / x) / 200
    total = 0.5 + sum(
        np.exp(-2 * x * np.sinh(k * step / 2) ** 2) * np.cosh(order * k * step) for k in range(1, 201)
    )
    return np.where(
        x == 0, np.inf, np.where(x > 12, _hankel_sum(order, x) * np.sqrt(np.pi / (2 * x)), total * step)
    )


def host_airy(x: Any) -> Any:
    size = np.abs(x)
    z = 2 / 3 * size**1.5
    falling = np.sqrt(size / 3) / np.pi * host_scaled_bessel_k(1 / 3, z) * np.exp(-z)
    waving = np.sqrt(size) / 3 * (host_bessel_j(1 / 3, z) + host_bessel_j(-1 / 3, z))
    return np.where(size < 1e-12, 3 ** (-2 / 3) / math.gamma(2 / 3), np.where(x > 0, falling, waving))


def host_polynomial(x: Any, n: Any, first: Any, step: Any) -> Any:
    """Run a three-term recurrence that starts with 1 and `first`. A negative degree gives 0."""
    degree, before, current = np.trunc(n), np.ones_like(x), first
    result = np.where(degree == 0, before, 0.0)
    for k in range(1, int(degree.max(initial=0, where=np.isfinite(degree))) + 1):
        result = np.where(degree == k, current, result)
        before, current = current, step(k, x, current, before)
    return result
