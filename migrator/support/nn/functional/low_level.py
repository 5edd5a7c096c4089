"""PyTorch's public low-level forms of other operators."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...backend import Tensor
from ...backend.common.sizes import is_void
from ...core.creation import empty, empty_strided, like
from ...core.dispatch import op
from ...numerics.linalg_norms import norm
from ...operators.elementwise import rsqrt
from ...operators.operands import constant_result
from ...operators.products import matmul
from ...operators.reductions import sum
from ...operators.shapes import permute, reshape
from ...operators.statistics import var_mean
from .norms import batch_norm, group_norm, layer_norm


def _mean_and_inverse_spread(input: Tensor, axes: Any, eps: float) -> tuple[Tensor, Tensor]:
    variance, centre = var_mean(input, axes, keepdim=True, correction=0)
    return (constant_result(variance, variance.shape) if is_void(input) else centre), rsqrt(variance + eps)


def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    """`layer_norm`, together with the mean and the inverse standard deviation."""
    moments = _mean_and_inverse_spread(input.detach(), list(range(-len(normalized_shape), 0)), eps)
    return (layer_norm(input, normalized_shape, weight, bias, eps), *moments)


def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Tensor, ...]:
    """`group_norm`, together with the mean and the inverse standard deviation."""
    moments = _mean_and_inverse_spread(reshape(input, N, group, C * HxW // group), 2, eps)
    return (group_norm(input, group, weight, bias, eps), *(reshape(part, N, group) for part in moments))


@op
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    """`batch_norm`, together with the mean and the inverse standard deviation of a training batch."""
    result = batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    if not training:
        return result, constant_result(input.detach(), [0]), constant_result(input.detach(), [0])
    return (result, *batch_norm_stats(input, eps))


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, ...]:
    """The mean and the inverse standard deviation of each channel."""
    moments = _mean_and_inverse_spread(input.detach(), [0, *range(2, input.ndim)], eps)
    return tuple(reshape(part, input.shape[1]) for part in moments)


def softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: Any) -> Tensor:
    """The gradient of `softmax`, from its result."""
    return output * (grad_output - sum(grad_output * output, dim, True))


def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Any) -> Tensor:
    """`empty`, with the axes in a given order in memory."""
    stored = empty([size[axis] for axis in physical_layout], **options)
    return permute(stored, [list(physical_layout).index(axis) for axis in range(len(size))])


@op
def new_empty_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], **options: Any) -> Tensor:
    """`empty_strided` with the dtype and the device of a tensor."""
    return empty_strided(size, stride, **like(input, options))


def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of several matrices."""
    return functools.reduce(matmul, matrices)


@op
def frobenius_norm(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """`norm` of order 2."""
    return norm(input, "fro", dim, keepdim)


@op
def nuclear_norm(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The sum of the singular values."""
    return norm(input, "nuc", None, dim) if isinstance(dim, bool) else norm(input, "nuc", dim, keepdim)
