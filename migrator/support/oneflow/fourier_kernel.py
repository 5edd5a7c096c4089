"""Fourier transforms for OneFlow, which has no kernel for them: NumPy's, on pairs of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..linked import _OPPOSITE_NORM, ComplexPair, Tensor, _via_numpy, pad, tensor, with_gradient


def _is_complex_value(value: Any) -> bool:
    return isinstance(value, ComplexPair)


def _transform_pair(inverse: bool, dims: list[int], norm: Any, real: Tensor, imag: Tensor) -> Any:
    def on_host(a: Any, b: Any) -> tuple[Any, Any]:
        result = (np.fft.ifftn if inverse else np.fft.fftn)(a + 1j * b, axes=dims, norm=norm)
        return result.real.astype(a.dtype), result.imag.astype(a.dtype)

    def adjoint(grad_real: Tensor, grad_imag: Tensor, *saved: Tensor) -> Any:
        return _transform_pair(not inverse, dims, _OPPOSITE_NORM[norm], grad_real, grad_imag)

    return with_gradient(lambda a, b: _via_numpy(on_host, a, b), adjoint, real, imag)


def _cut_or_padded(value: Tensor, dim: int, size: int) -> Tensor:
    missing = size - value.shape[dim]
    if missing < 0:
        return value.narrow(dim, 0, size)
    return pad(value, (0, 0) * (value.ndim - 1 - dim) + (0, missing)) if missing else value


def _fourier(kind: str, input: Any, sizes: list[int], dims: list[int], norm: str) -> Any:
    parts = ComplexPair.of(input).parts
    for dim, size in zip(dims, sizes):
        parts = [_cut_or_padded(part, dim, size) for part in parts]
    if kind == "irfft":  # each entry of the first half also stands for its mirror image
        twice_index = 2 * np.arange(sizes[-1]).reshape(-1, *[1] * (input.ndim - 1 - dims[-1]))
        counts = np.where(twice_index % sizes[-1] == 0, 1, 2 * (twice_index < sizes[-1]))
        parts = [part * tensor(counts, dtype=part.dtype, device=part.device) for part in parts]
    parts = _transform_pair(kind.startswith("i"), dims, norm, *parts)
    if kind == "rfft":
        parts = [_cut_or_padded(part, dims[-1], sizes[-1] // 2 + 1) for part in parts]
    return parts[0] if kind == "irfft" else ComplexPair(*parts)
