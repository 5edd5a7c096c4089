"""Window functions. Paddle's have other defaults and dtypes, and OneFlow has only Hann's."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..backend import Tensor
from ..core.dtypes import get_default_dtype
from ..core.from_data import tensor


def _window(
    shape: Callable[[Any, float], Any],
    length: int,
    symmetric: bool,
    dtype: Any = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Sample `shape(distance from the centre, half the width)`."""
    if length < 0:
        raise RuntimeError(f"A window needs a length of at least 0, not {length}.")
    half = (length - bool(symmetric)) / 2
    values = np.ones(length) if length <= 1 else shape(np.arange(length) - half, half)
    return tensor(values, dtype=dtype or get_default_dtype(), device=device, requires_grad=requires_grad)


def windows_general_cosine(M: int, *, a: Any, sym: bool = True, **placement: Any) -> Tensor:
    """A weighted sum of cosines."""
    return _window(
        lambda n, half: sum(w * np.cos(k * np.pi * n / half) for k, w in enumerate(a)), M, sym, **placement
    )


def windows_general_hamming(M: int, *, alpha: float = 0.54, **options: Any) -> Tensor:
    """A raised cosine."""
    return windows_general_cosine(M, a=(alpha, 1 - alpha), **options)


def windows_hamming(M: int, **options: Any) -> Tensor:
    """Hamming's window, symmetric by default."""
    return windows_general_hamming(M, **options)


def windows_hann(M: int, **options: Any) -> Tensor:
    """Hann's window, symmetric by default."""
    return windows_general_hamming(M, alpha=0.5, **options)


def windows_blackman(M: int, **options: Any) -> Tensor:
    """Blackman's window, symmetric by default."""
    return windows_general_cosine(M, a=(0.42, 0.5, 0.08), **options)


def windows_nuttall(M: int, **options: Any) -> Tensor:
    """Nuttall's four-term window."""
    return windows_general_cosine(M, a=(0.3635819, 0.4891775, 0.1365995, 0.0106411), **options)


def windows_bartlett(M: int, *, sym: bool = True, **placement: Any) -> Tensor:
    """A triangle, symmetric by default."""
    return _window(lambda n, half: 1 - abs(n) / half, M, sym, **placement)


def windows_cosine(M: int, *, sym: bool = True, **placement: Any) -> Tensor:
    """Half a period of a cosine."""
    return _window(lambda n, half: np.cos(np.pi * n / (2 * half + 1)), M, sym, **placement)


def windows_gaussian(M: int, *, std: float = 1.0, sym: bool = True, **placement: Any) -> Tensor:
    """A Gaussian bell."""
    return _window(lambda n, half: np.exp(-0.5 * (n / std) ** 2), M, sym, **placement)


def windows_exponential(
    M: int, *, center: Any = None, tau: float = 1.0, sym: bool = True, **placement: Any
) -> Tensor:
    """A two-sided exponential decay."""
    return _window(
        lambda n, half: np.exp(-abs(n if center is None else n + half - center) / tau), M, sym, **placement
    )


def windows_kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **placement: Any) -> Tensor:
    """Kaiser's window, symmetric by default."""
    return _window(
        lambda n, half: np.i0(beta * np.sqrt(1 - (n / half) ** 2)) / np.i0(beta), M, sym, **placement
    )


def hann_window(window_length: int, periodic: bool = True, **placement: Any) -> Tensor:
    """Hann's window, periodic by default."""
    return windows_hann(window_length, sym=not periodic, **placement)


def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, **placement: Any
) -> Tensor:
    """Hamming's window, periodic by default."""
    return windows_general_cosine(window_length, a=(alpha, beta), sym=not periodic, **placement)


def blackman_window(window_length: int, periodic: bool = True, **placement: Any) -> Tensor:
    """Blackman's window, periodic by default."""
    return windows_blackman(window_length, sym=not periodic, **placement)


def bartlett_window(window_length: int, periodic: bool = True, **placement: Any) -> Tensor:
    """A triangle, periodic by default."""
    return windows_bartlett(window_length, sym=not periodic, **placement)


def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, **placement: Any) -> Tensor:
    """Kaiser's window, periodic by default."""
    return windows_kaiser(window_length, beta=beta, sym=not periodic, **placement)
