"""Paddle's kernels for norms and losses. `None` means "not exact here"."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import paddle

from ..common.features import SECOND_DERIVATIVES
from ..common.fusing import class_shares, per_channel
from ..common.grad_modes import needs_grad
from ..common.long_sums import LANES, LONG_SUM
from ..framework import Tensor, cast
from .functional_kernels import all_or_no_gradients, kernels, softmax_is_exact
from .host_values import is_readable, readable_values
from .kernels import kernel_mean
from .places import place_of
from .primitives import native_detach


def _affine_or_identity(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """The gradient kernels need both vectors, and give neither a gradient unless both want one."""
    if weight is None:
        weight = paddle.ones([input.shape[1]], paddle.float32, device=place_of(input))
    if bias is None:
        bias = paddle.zeros_like(weight)
    if weight.stop_gradient != bias.stop_gradient and isinstance(input, paddle.Tensor):
        spare = (weight if weight.stop_gradient else bias).detach()
        spare.stop_gradient = False
        return (spare, bias) if weight.stop_gradient else (weight, spare)
    return weight, bias


def _traced_batch_norm(
    input: Tensor, mean: Any, variance: Any, weight: Tensor, bias: Tensor, momentum: float, eps: float
) -> Tensor:
    """`jit.save` switches this operator to its running statistics, and drops the correction after it."""
    kept = variance * (1 - momentum)
    result, _, _, _, inverse_std, _ = kernels.batch_norm(
        input, mean, variance, weight, bias, False, 1 - momentum, eps, "NCHW", False, False
    )
    count = cast(paddle.numel(input), paddle.float32) / input.shape[1]
    fresh = (inverse_std.detach() ** -2.0 - eps) * (count / (count - 1))
    paddle.assign(kept + fresh * momentum, variance)
    return result


def fused_batch_norm(
    input: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor | None:
    is_traced = not isinstance(input, paddle.Tensor)
    if input.ndim > 5 or (training and is_traced and mean is None):
        return None
    weight, bias = _affine_or_identity(input, weight, bias)
    if not training:
        return kernels.batch_norm(input, mean, variance, weight, bias, True, 0.9, eps, "NCHW", True, False)[0]
    if is_traced:
        return _traced_batch_norm(input, mean, variance, weight, bias, momentum, eps)
    # The kernel's own update of the variance is biased on some devices, so it goes to a scratch tensor.
    scratch = paddle.zeros_like(weight)
    means = paddle.zeros_like(weight) if mean is None else mean
    result, _, _, centre, inverse_std, _ = kernels.batch_norm(
        input, means, scratch, weight, bias, False, 1 - momentum, eps, "NCHW", False, False
    )
    if is_readable(input) and np.abs(centre.numpy() * inverse_std.numpy()).max() > 32:
        # The mean dwarfs the spread, as in a flat image, so its rounding shows. A second pass removes it.
        centred, unused = input - per_channel(centre.detach(), input), (scratch, paddle.zeros_like(weight))
        result = kernels.batch_norm(centred, *unused, weight, bias, False, 0.9, eps, "NCHW", False, False)[0]
    if variance is not None:
        count = input.size // input.shape[1]
        share = momentum * count / (count - 1)
        fresh = kernels.scale(kernels.pow(inverse_std.detach(), -2.0), share, -eps, False)
        kernels.add_(kernels.scale_(variance.detach(), 1 - momentum, 0.0, True), fresh)
    return result


def fused_layer_norm(
    input: Tensor, axis: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor | None:
    row = list(input.shape)[axis:]
    if axis == 0 or not 0 <= eps <= 1e-3 or (math.prod(row) > 8 * LONG_SUM and is_readable(input)):
        return None
    if len(row) > 1:
        weight, bias = (part if part is None else part.flatten() for part in (weight, bias))
    if weight is not None and weight.stop_gradient:  # the kernel would leave it out of the input's gradient
        input, weight = all_or_no_gradients(input, weight)
    result = kernels.layer_norm(input, weight, bias, eps, axis)
    return result[0] if isinstance(result, (tuple, list)) else result


def _loses_digits(input: Tensor, groups: int) -> bool:
    """The CPU kernel's sum of squares drifts over a long group, and cancels if the mean dwarfs the spread."""
    rows = readable_values(input).reshape(input.shape[0] * groups, -1)
    sample = rows[:, :: rows.shape[1] // 32 | 1]
    return rows.shape[1] > 4 * LONG_SUM or bool((np.abs(sample[:, 0]) > 3 * np.ptp(sample, 1)).any())


def _is_faint(weight: Tensor, bias: Tensor | None) -> bool:
    """The CPU gradient divides the result by the weight, so one that starts at zero would never move."""
    least = 1e-12 if bias is None else 1e-12 + 0.01 * np.abs(readable_values(bias))
    return bool((np.abs(readable_values(weight)) < least).any())


def fused_group_norm(
    input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor | None:
    if not 3 <= input.ndim <= 5:
        return None
    if weight is not None and needs_grad(weight) and is_readable(weight) and _is_faint(weight, bias):
        return None
    if not isinstance(input, paddle.Tensor):  # paddle2onnx misreads the `eps` of `group_norm`
        return None
    operands = [input, *_affine_or_identity(input, weight, bias)]
    widened = is_readable(input) and (_loses_digits(input, groups) or input.shape[0] > LONG_SUM)
    if widened:
        operands = [cast(operand, paddle.float64) for operand in operands]
    result = kernels.group_norm(*operands, eps, groups, "NCHW")
    result = result[0] if isinstance(result, (tuple, list)) else result
    return cast(result, input.dtype) if widened else result


def fused_nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor | None:
    """For `[batch, class]` inputs. When the CPU kernel reduces, an ignored target makes it corrupt memory."""
    if SECOND_DERIVATIVES:
        return None
    losses = kernels.nll_loss(input, target, weight, ignore_index, "none")[0]
    return _reduced_over_targets(losses, target, weight, ignore_index, reduction)


def fused_cross_entropy(input: Tensor, target: Tensor, ignore_index: int, reduction: str) -> Tensor | None:
    if SECOND_DERIVATIVES or input.dtype != paddle.float32 or not softmax_is_exact(input):
        return None
    if input.shape[1] > 2 * LANES * LONG_SUM and is_readable(input):
        return None
    shares, losses = kernels.cross_entropy_with_softmax(
        input, target.unsqueeze(1), False, True, True, ignore_index, 1
    )
    losses = losses.squeeze(1)
    if isinstance(losses, paddle.Tensor) and not losses.stop_gradient:
        # The gradient overwrites the softmax unless something else holds it, which spoils a second pass.
        losses._register_grad_hook(functools.partial(lambda held, grad: None, native_detach(shares)))
    return _reduced_over_targets(losses, target, None, ignore_index, reduction)


def _reduced_over_targets(
    losses: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    if weight is None and is_readable(target) and ignore_index not in readable_values(target):
        return kernel_mean(losses, [0], False)
    return losses.sum() / class_shares(losses, target, weight, ignore_index).sum()


def fused_binary_cross_entropy(input: Tensor, target: Tensor) -> Tensor:
    return kernels.bce_loss(input, target)
