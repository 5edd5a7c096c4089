"""Operators that a target lacks or cannot differentiate: values from NumPy, gradients from formulas."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..backend import Tensor, cast, place_of, to_numpy
from ..backend.common.grad_modes import is_grad_enabled, needs_grad
from ..core.creation import zeros_like
from ..core.from_data import tensor
from .function import Function


class _FormulaGradient(Function):
    @staticmethod
    def forward(ctx: Any, compute: Any, derive: Any, *inputs: Tensor) -> Any:
        result = compute(*(value.detach() for value in inputs))
        ctx.derive, ctx.input_count = derive, len(inputs)
        ctx.save_for_backward(*inputs, *(result if isinstance(result, tuple) else (result,)))
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        saved = ctx.saved_tensors
        outputs = saved[ctx.input_count :]
        grads = tuple(zeros_like(output) if grad is None else grad for grad, output in zip(grads, outputs))
        result = ctx.derive(*grads, *saved)
        return (None, None, *(result if isinstance(result, tuple) else (result,)))


def with_gradient(compute: Callable[..., Any], derive: Callable[..., Any], *inputs: Tensor) -> Any:
    """Call `compute(*inputs)`, with `derive(*output_gradients, *inputs, *outputs)` as its gradient.

    `derive` is written in differentiable operators, so higher derivatives are right too.
    """
    if is_grad_enabled() and any(needs_grad(value) for value in inputs):
        return _FormulaGradient.apply(compute, derive, *inputs)
    return compute(*inputs)


def array_beside(array: Any, like: Any, dtype: Any = None) -> Tensor:
    """Move a NumPy result to a tensor's device."""
    result = tensor(np.array(array, order="C"), device=place_of(like))
    return result if dtype is None else cast(result, dtype)


def via_numpy(function: Callable[..., Any], *inputs: Tensor) -> Any:
    """Apply a NumPy function that keeps the dtype and returns an array or a tuple of them."""
    with np.errstate(all="ignore"):
        result = function(*(to_numpy(value) for value in inputs))
    if isinstance(result, tuple):
        return tuple(array_beside(array, inputs[0]) for array in result)
    return array_beside(result, inputs[0])
