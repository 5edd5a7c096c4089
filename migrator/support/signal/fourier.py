"""`torch.fft`, on each target's `fourier` kernel."""

from __future__ import annotations

import operator
from typing import Any, Callable

import numpy as np

from ..backend import Tensor
from ..core.dispatch import alias, op
from ..core.dtypes import as_float, get_default_dtype
from ..core.from_data import tensor
from ..core.writes import fill_out
from ..operators.gathering import roll
from ..operators.operands import axis_index
from .fourier_kernels import OPPOSITE_NORM, fourier, is_complex_value


def _transform_axes(kind: str, input: Any, sizes: Any, dims: Any, norm: str | None) -> Any:
    """Check the arguments of a transform, fill in its defaults, and run it."""
    norm = norm or "backward"
    if norm not in OPPOSITE_NORM:
        raise RuntimeError(f'Invalid normalization mode: "{norm}"')
    if kind in ("rfft", "ihfft") and is_complex_value(input):
        raise RuntimeError(f"{kind} expects a real input tensor.")
    if dims is None:
        dims = range(input.ndim) if sizes is None else range(-len(sizes), 0)
    dims = [axis_index(dim, input.ndim) for dim in ([dims] if isinstance(dims, int) else dims)]
    sizes = [-1] * len(dims) if sizes is None else [sizes] if isinstance(sizes, int) else list(sizes)
    if len(set(dims)) != len(dims) or len(sizes) != len(dims):
        raise RuntimeError("The axes of a transform must be distinct, and as many as its sizes.")
    if kind in ("irfft", "hfft") and sizes[-1] == -1:
        sizes[-1] = 2 * (input.shape[dims[-1]] - 1)
    sizes = [input.shape[dim] if size == -1 else operator.index(size) for size, dim in zip(sizes, dims)]
    if min(sizes, default=1) < 1:
        raise RuntimeError(f"Invalid number of data points ({min(sizes)}) specified")
    if not is_complex_value(input):
        input = as_float(input)
    if kind == "hfft":
        return fourier(
            "irfft", input.conj() if is_complex_value(input) else input, sizes, dims, OPPOSITE_NORM[norm]
        )
    if kind == "ihfft":
        return fourier("rfft", input, sizes, dims, OPPOSITE_NORM[norm]).conj()
    return fourier(kind, input, sizes, dims, norm)


def _transform_1d(kind: str) -> Callable[..., Any]:
    def function(input: Any, n: int | None = None, dim: int = -1, norm: str | None = None) -> Any:
        """A Fourier transform with PyTorch's argument names. OneFlow has none."""
        return _transform_axes(kind, input, None if n is None else [n], [dim], norm)

    return alias(f"fft_{kind}", function)


def _transform_nd(kind: str, suffix: str) -> Callable[..., Any]:
    default = (-2, -1) if suffix == "2" else None

    def function(input: Any, s: Any = None, dim: Any = default, norm: str | None = None) -> Any:
        """A Fourier transform with PyTorch's argument names. OneFlow has none."""
        return _transform_axes(kind, input, s, dim, norm)

    return alias(f"fft_{kind}{suffix}", function)


fft_fft = _transform_1d("fft")
fft_fft2 = _transform_nd("fft", "2")
fft_fftn = _transform_nd("fft", "n")
fft_ifft = _transform_1d("ifft")
fft_ifft2 = _transform_nd("ifft", "2")
fft_ifftn = _transform_nd("ifft", "n")
fft_rfft = _transform_1d("rfft")
fft_rfft2 = _transform_nd("rfft", "2")
fft_rfftn = _transform_nd("rfft", "n")
fft_irfft = _transform_1d("irfft")
fft_irfft2 = _transform_nd("irfft", "2")
fft_irfftn = _transform_nd("irfft", "n")
fft_hfft = _transform_1d("hfft")
fft_hfft2 = _transform_nd("hfft", "2")
fft_hfftn = _transform_nd("hfft", "n")
fft_ihfft = _transform_1d("ihfft")
fft_ihfft2 = _transform_nd("ihfft", "2")
fft_ihfftn = _transform_nd("ihfft", "n")


def _frequencies(
    values: Any, *, out: Any = None, dtype: Any = None, layout: Any = None, **placement: Any
) -> Tensor:
    result = tensor(values, dtype=dtype or get_default_dtype(), **placement)
    return result if out is None else fill_out(out, result)


def fft_fftfreq(n: int, d: float = 1.0, **placement: Any) -> Tensor:
    """The frequencies of a transform's entries. OneFlow has none."""
    return _frequencies(np.fft.fftfreq(n, d) if n else [], **placement)


def fft_rfftfreq(n: int, d: float = 1.0, **placement: Any) -> Tensor:
    """The frequencies of a real transform's entries. OneFlow has none."""
    return _frequencies(np.fft.rfftfreq(n, d), **placement)


def _shift_by_half(input: Any, dim: Any, direction: int) -> Any:
    dims = list(range(input.ndim)) if dim is None else [dim] if isinstance(dim, int) else list(dim)
    return (
        roll(input, [direction * (input.shape[axis] // 2) for axis in dims], dims) if dims else input.clone()
    )


@op
def fft_fftshift(input: Any, dim: Any = None) -> Any:
    """Move the zero frequency to the centre. OneFlow has none."""
    return _shift_by_half(input, dim, 1)


@op
def fft_ifftshift(input: Any, dim: Any = None) -> Any:
    """Undo `fftshift`. OneFlow has none."""
    return _shift_by_half(input, dim, -1)
