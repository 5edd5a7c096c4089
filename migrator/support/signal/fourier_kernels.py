"""The Fourier kernel: Paddle's own, and on OneFlow, which has none, NumPy's on pairs of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..autograd.formula_gradients import via_numpy, with_gradient
from ..backend import ON_PADDLE, Tensor, native, place_of
from ..backend.common.sizes import as_contiguous
from ..core.conversion import is_complex
from ..core.from_data import tensor
from ..nn.functional.padding import pad
from ..numerics.complex_pair import ComplexPair


def is_complex_value(value: Any) -> bool:
    return is_complex(value) if ON_PADDLE else isinstance(value, ComplexPair)


def _transform_pair(inverse: bool, dims: list[int], norm: Any, real: Tensor, imag: Tensor) -> Any:
    def on_host(a: Any, b: Any) -> tuple[Any, Any]:
        result = (np.fft.ifftn if inverse else np.fft.fftn)(a + 1j * b, axes=dims, norm=norm)
        return result.real.astype(a.dtype), result.imag.astype(a.dtype)

    def adjoint(grad_real: Tensor, grad_imag: Tensor, *saved: Tensor) -> Any:
        return _transform_pair(not inverse, dims, OPPOSITE_NORM[norm], grad_real, grad_imag)

    return with_gradient(lambda a, b: via_numpy(on_host, a, b), adjoint, real, imag)


def _cut_or_padded(value: Tensor, dim: int, size: int) -> Tensor:
    missing = size - value.shape[dim]
    if missing < 0:
        return value.narrow(dim, 0, size)
    return pad(value, (0, 0) * (value.ndim - 1 - dim) + (0, missing)) if missing else value


def _fourier_of_pairs(kind: str, input: Any, sizes: list[int], dims: list[int], norm: str) -> Any:
    parts = ComplexPair.of(input).parts
    for dim, size in zip(dims, sizes):
        parts = [_cut_or_padded(part, dim, size) for part in parts]
    if kind == "irfft":  # each entry of the first half also stands for its mirror image
        twice_index = 2 * np.arange(sizes[-1]).reshape(-1, *[1] * (input.ndim - 1 - dims[-1]))
        counts = np.where(twice_index % sizes[-1] == 0, 1, 2 * (twice_index < sizes[-1]))
        parts = [part * tensor(counts, dtype=part.dtype, device=place_of(part)) for part in parts]
    parts = _transform_pair(kind.startswith("i"), dims, norm, *parts)
    if kind == "rfft":
        parts = [_cut_or_padded(part, dims[-1], sizes[-1] // 2 + 1) for part in parts]
    return parts[0] if kind == "irfft" else ComplexPair(*parts)


def _native_fourier(kind: str, input: Tensor, sizes: list[int], dims: list[int], norm: str) -> Tensor:
    if kind != "rfft" and not is_complex(input):
        input = native.complex(input, native.zeros_like(input))
    if not dims:
        return input.clone()
    return getattr(native.fft, f"{kind}n")(as_contiguous(input), sizes, dims, norm)


fourier = _native_fourier if ON_PADDLE else _fourier_of_pairs


OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}
