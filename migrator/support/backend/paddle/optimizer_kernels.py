"""Paddle's fused parameter updates."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Callable

import paddle

from ..framework import Tensor
from .places import ACCELERATOR_COUNT, HOST, accelerator_place, place_index


@functools.lru_cache(maxsize=64)
def _kernel_rate(value: float, index: int) -> Tensor:
    """Kernels take the rate as a tensor, which costs more to make than a small update does."""
    place = HOST if index < 0 else accelerator_place(index)
    return paddle._C_ops.full([1], value, paddle.float32, place)


def _rates(value: float) -> Callable[[Tensor], Tensor]:
    """Gives the rate on a parameter's device. Without an accelerator, no parameter need be asked."""
    if ACCELERATOR_COUNT:
        return lambda param: _kernel_rate(value, place_index(param.place))
    rate = _kernel_rate(value, -1)
    return lambda param: rate


def sgd_kernel(lr: float, momentum: float, decay: float, nesterov: bool) -> Callable[..., None]:
    rate_for = _rates(lr)

    def update(param: Tensor, grad: Tensor, velocity: Tensor | None) -> None:
        rate = rate_for(param)
        if momentum:
            method = "l2_decay" if decay else ""
            paddle._C_ops.momentum_(
                param, grad, velocity, rate, None, momentum, nesterov, method, decay, False, 1.0
            )
        else:
            paddle._C_ops.sgd_(param, rate, grad + param * decay if decay else grad, None, False)

    return update


def adam_kernel(
    lr: float, betas: Sequence[float], eps: float, l2: float, shrink: float
) -> Callable[..., None]:
    """Adam without bias correction. `shrink` is the share of the parameter that decays in this step."""
    no_bias = _kernel_rate(0.0, -1)  # stands for the powers of both betas
    settings = (no_bias, no_bias, None, None, *betas, float(eps))
    tail = (False, 1000, False, True)  # not lazy, no master weights, the powers stay as they are
    rate_for = _rates(lr)

    def update(param: Tensor, grad: Tensor, mean: Tensor, square: Tensor, peak: Tensor | None) -> None:
        tensors = (param, grad + param * l2 if l2 else grad, rate_for(param), mean, square, peak)
        if shrink:
            paddle._C_ops.adamw_(*tensors, *settings, 1.0, shrink / lr, True, *tail, peak is not None)
        else:
            paddle._C_ops.adam_(*tensors, *settings, *tail, peak is not None)

    return update


def adagrad_kernel(lr: float, eps: float, decay: float) -> Callable[..., None]:
    rate_for = _rates(lr)

    def update(param: Tensor, grad: Tensor, total: Tensor) -> None:
        grad = grad + param * decay if decay else grad
        paddle._C_ops.adagrad_(param, grad, total, rate_for(param), None, float(eps), False)

    return update
