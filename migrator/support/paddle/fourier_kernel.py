"""Paddle's Fourier transforms."""

from __future__ import annotations

import paddle

from ..linked import Tensor, is_complex


def _is_complex_value(value: Tensor) -> bool:
    return is_complex(value)


def _fourier(kind: str, input: Tensor, sizes: list[int], dims: list[int], norm: str) -> Tensor:
    if kind != "rfft" and not is_complex(input):
        input = paddle.complex(input, paddle.zeros_like(input))
    if not dims:
        return input.clone()
    return getattr(paddle.fft, f"{kind}n")(input.contiguous(), sizes, dims, norm)
