"""Normalising rows on OneFlow's CPU, where a broadcast along a row is ten times slower than a product."""

from __future__ import annotations

import functools
import math

import oneflow as flow

from ..common.long_sums import LANES, would_drift
from ..framework import Tensor
from .host_values import is_readable


def suits_row_products(input: Tensor, axis: int) -> bool:
    width = math.prod(input.shape[axis:])
    return input.dtype == flow.float32 and is_readable(input) and not would_drift(input, width // LANES)


@functools.lru_cache(maxsize=64)
def _ones(rows: int, columns: int) -> Tensor:
    """Making one costs several times as much as a small product."""
    return flow.ones(rows, columns, dtype=flow.float32)


def _row_sums(rows: Tensor) -> Tensor:
    """A column of sums. The gradient of `sum` is a broadcast."""
    return flow._C.matmul(rows, _ones(rows.shape[1], 1))


def _across_rows(column: Tensor, width: int) -> Tensor:
    return flow._C.matmul(column, _ones(1, width))


def log_softmax_of_rows(input: Tensor) -> Tensor:
    width = input.shape[-1]
    rows = input.reshape(-1, width)
    shifted = rows - _across_rows(rows.detach().amax(1, keepdim=True), width)
    return (shifted - _across_rows(_row_sums(shifted.exp()).log(), width)).reshape(input.shape)


def standardised_rows(input: Tensor, axis: int, eps: float) -> Tensor:
    """A row is all the axes from `axis` on."""
    width = math.prod(input.shape[axis:])
    if input.numel() < 4096:  # the number of operators is all that counts
        axes = list(range(axis, input.ndim))
        centred = input - input.mean(axes, keepdim=True)
        return centred * flow.rsqrt(flow.square(centred).mean(axes, keepdim=True) + eps)
    rows = input.reshape(-1, width)
    centred = rows - _across_rows(_row_sums(rows) / width, width)
    if width > 128:  # BLAS may add the terms one by one, and what that loses is all of a flat row's spread
        centred = centred - _across_rows(_row_sums(centred.detach()) / width, width)
    scales = flow.rsqrt(_row_sums(centred * centred) / width + eps)
    return (centred * _across_rows(scales, width)).reshape(input.shape)
