"""The short-time Fourier transform, and the transforms of PyTorch 1.7 and older, on pairs of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..autograd.formula_gradients import array_beside
from ..backend import Tensor, place_of
from ..core.creation import ones, zeros
from ..core.dispatch import op
from ..nn.functional.padding import pad
from ..numerics.complex_numbers import view_as_complex, view_as_real
from ..operators.gathering import index_select
from ..operators.joining import stack
from ..operators.scattering import index_add
from ..unsafe.errors import refuse
from .fourier import fft_fft, fft_fftn, fft_ifft, fft_irfft, fft_irfftn, fft_rfft, fft_rfftn
from .fourier_kernels import is_complex_value


def _centred_window(window: Any, n_fft: int, win_length: int | None, like: Tensor) -> Tensor:
    length = win_length or n_fft
    if window is None:
        window = ones(
            length, dtype=(like.abs() if is_complex_value(like) else like).dtype, device=place_of(like)
        )
    if tuple(window.shape) != (length,) or length > n_fft:
        raise RuntimeError(
            f"Expected a window of win_length = {length} <= n_fft, not of {tuple(window.shape)}."
        )
    before = (n_fft - length) // 2
    return window if length == n_fft else pad(window, (before, n_fft - length - before))


def _frame_positions(count: int, n_fft: int, hop: int, like: Tensor) -> Tensor:
    return array_beside((np.arange(count)[:, None] * hop + np.arange(n_fft)).ravel(), like)


@op
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    """The short-time transform, with gradients. Without `return_complex` it gives old-style pairs."""
    if align_to_window:
        refuse("stft has no align_to_window here; pad the signal by (n_fft - win_length) // 2 yourself.")
    hop, window = hop_length or n_fft // 4, _centred_window(window, n_fft, win_length, input)
    signal = input.reshape([-1, 1, input.shape[-1]])
    if center:
        signal = pad(signal, (n_fft // 2, n_fft // 2), pad_mode)
    if input.ndim > 2 or signal.shape[-1] < n_fft:
        raise RuntimeError(
            f"stft needs one or two axes and n_fft = {n_fft} samples, not {tuple(input.shape)}."
        )
    count = 1 + (signal.shape[-1] - n_fft) // hop
    frames = index_select(signal, -1, _frame_positions(count, n_fft, hop, input))
    frames = frames.reshape([*tuple(input.shape)[:-1], count, n_fft]) * window
    is_complex = is_complex_value(frames)
    transform = fft_rfft if onesided or (onesided is None and not is_complex) else fft_fft
    result = transform(frames, norm="ortho" if normalized else None).transpose(-1, -2)
    return result if return_complex or (return_complex is None and is_complex) else view_as_real(result)


@op
def istft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Any:
    """Invert `stft` by overlapping and adding. It also takes the pairs that old code passes."""
    spectra = (input if is_complex_value(input) else view_as_complex(input)).transpose(-1, -2)
    hop, count, norm = hop_length or n_fft // 4, spectra.shape[-2], "ortho" if normalized else None
    onesided = spectra.shape[-1] != n_fft if onesided is None else onesided
    if spectra.shape[-1] != (n_fft // 2 + 1 if onesided else n_fft) or (onesided and return_complex):
        raise RuntimeError(
            f"istft: {spectra.shape[-1]} frequencies do not fit n_fft, onesided and return_complex."
        )
    frames = fft_ifft(spectra, norm=norm) if return_complex else fft_irfft(spectra, n_fft, norm=norm)
    window = _centred_window(window, n_fft, win_length, frames)
    total, start = n_fft + hop * (count - 1), n_fft // 2 if center else 0
    end = total - start if length is None else start + length
    places = _frame_positions(count, n_fft, hop, input)

    def overlapped(parts: Any) -> Any:
        if is_complex_value(parts):
            pairs = view_as_real(parts)
            return view_as_complex(stack([overlapped(pairs[..., 0]), overlapped(pairs[..., 1])], -1))
        batch = tuple(parts.shape)[:-2]
        sums = zeros((*batch, total), dtype=parts.dtype, device=place_of(parts))
        return index_add(sums, -1, places, parts.reshape([*batch, -1]))[..., start:end]

    weights = overlapped((window * window).expand([count, n_fft]))
    if weights.abs().min().item() < 1e-11:
        raise RuntimeError("istft: the windows do not overlap enough to restore the signal.")
    signal = overlapped(frames * window) / weights
    return signal if end <= total else pad(signal, (0, end - total))


@op
def rfft(input: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True) -> Tensor:
    """The real transform of PyTorch 1.7 and older, whose result is pairs of real numbers."""
    transform = fft_rfftn if onesided else fft_fftn
    return view_as_real(transform(input, dim=range(-signal_ndim, 0), norm="ortho" if normalized else None))


@op
def irfft(
    input: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True, signal_sizes: Any = None
) -> Tensor:
    """The inverse real transform of PyTorch 1.7 and older, whose input is pairs of real numbers."""
    spectrum = view_as_complex(input)
    sizes = tuple(signal_sizes or ())[-signal_ndim:] or (
        None if onesided else tuple(spectrum.shape)[-signal_ndim:]
    )
    return fft_irfftn(spectrum, sizes, range(-signal_ndim, 0), "ortho" if normalized else None)
