"""Reductions, and the losses that compare values entry by entry."""

from __future__ import annotations

import math
from typing import Any

from ...backend import Tensor, cast, fused_binary_cross_entropy, kernel_mean, native
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.fusing import fusable, host_range
from ...backend.common.grad_modes import needs_grad
from ...backend.common.sizes import sizes_of
from ...core.autocast import is_autocast_enabled
from ...core.dtypes import as_float
from ...core.promotion import promote
from ...operators.gathering import masked_fill
from ...operators.rounding import clamp
from .activations import logsigmoid, rounded_softplus
from .distances import floored_in_value


class _Reduction:
    """Neither target has PyTorch's helpers for the `reduction`, `size_average` and `reduce` arguments."""

    @staticmethod
    def get_enum(reduction: str) -> int:
        numbers = {"none": 0, "mean": 1, "elementwise_mean": 1, "sum": 2}
        if reduction not in numbers:
            raise ValueError(f"{reduction} is not a valid value for reduction")
        return numbers[reduction]

    @staticmethod
    def legacy_get_string(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> str:
        if reduce is not None and not reduce:
            return "none"
        return "mean" if size_average is None or size_average else "sum"

    @staticmethod
    def legacy_get_enum(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> int:
        return _Reduction.get_enum(_Reduction.legacy_get_string(size_average, reduce))


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is None and reduce is None:
        return ("none", "mean", "sum")[_Reduction.get_enum(reduction)]
    return _Reduction.legacy_get_string(size_average, reduce)


def mean_of_all(losses: Tensor) -> Tensor:
    if 0 in losses.shape:
        return losses.sum() * math.nan
    return kernel_mean(losses, list(range(losses.ndim)), False) if losses.ndim else losses


def reduced(losses: Tensor, reduction: str, size_average: Any = None, reduce: Any = None) -> Tensor:
    reduction = chosen_reduction(size_average, reduce, reduction)
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return mean_of_all(losses)


def full_precision(input: Tensor) -> Tensor:
    """Under autocast, losses are computed in float32."""
    if input.dtype != native.float32 and input.dtype in (native.float16, native.bfloat16):
        return cast(input, native.float32) if is_autocast_enabled() else input
    return input


def loss_operands(*tensors: Tensor) -> Any:
    if all(item.dtype == native.float32 for item in tensors):
        return tensors
    return promote(*map(full_precision, tensors))


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * cast(weight, losses.dtype)


def _weighted_average(losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(losses, reduction)
    if list(weight.shape) != list(losses.shape):
        raise ValueError("Weights and input must have the same size.")
    weight = cast(weight, losses.dtype)
    return (
        (losses * weight).sum() / weight.sum() if reduction == "mean" else reduced(losses * weight, reduction)
    )


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Broadcasts and promotes; takes `weight`, `size_average` and `reduce`."""
    input, target = loss_operands(input, target)
    return _weighted_average(
        (input - target).abs(), weight, chosen_reduction(size_average, reduce, reduction)
    )


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Broadcasts and promotes; takes `weight`, `size_average` and `reduce`."""
    input, target = loss_operands(input, target)
    errors = native.square(input - target)
    return _weighted_average(errors, weight, chosen_reduction(size_average, reduce, reduction))


def _huber(input: Tensor, target: Tensor, delta: float) -> Tensor:
    input, target = loss_operands(input, target)
    error = input - target
    distance = error.abs()
    return native.where(distance < delta, error * error * 0.5, (distance - 0.5 * delta) * delta)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The slope is one for any `beta`; broadcasts; takes `size_average` and `reduce`."""
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    if beta == 0:
        return l1_loss(input, target, size_average, reduce, reduction)
    losses = _huber(input, target, beta)
    return reduced(losses if beta == 1 else losses / beta, reduction, size_average, reduce)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Neither target has this name."""
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    return reduced(weighted(_huber(input, target, delta), weight), reduction)


def _check_same_size(input: Tensor, target: Tensor) -> None:
    first, second = list(input.shape), list(target.shape)
    if first != second and min(first + second, default=0) >= 0:
        raise ValueError(f"Target size ({second}) must be the same as input size ({first})")


def _binary_cross_entropies(input: Tensor, target: Tensor) -> Tensor:
    """The logarithms stop at -100 and the gradient's divisor at 1e-12, so value and slope are built apart."""
    point = input.detach()
    value = (target - 1) * clamp((1 - point).log(), min=-100) - target * clamp(point.log(), min=-100)
    if not needs_grad(input):
        return value
    step = input - point

    def slope(at: Tensor) -> Tensor:
        spread = at * (1 - at)
        return (at - target) / masked_fill(spread, spread < 1e-12, 1e-12)

    if not SECOND_DERIVATIVES:
        return value + step * slope(point)
    # Two-point quadrature over a step of zero, which has the right derivatives up to the fourth.
    early, late = (slope(point + step * (0.5 + side / math.sqrt(12))) for side in (-1, 1))
    return value + step * (early + late) / 2


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The target gets a gradient; takes `size_average` and `reduce`."""
    _check_same_size(input, target)
    input, target = loss_operands(input, target)
    plain = 0 not in input.shape
    bounds = host_range(input) if plain else None
    if bounds is not None and not 0 <= bounds[0] <= bounds[1] <= 1:
        raise RuntimeError("all elements of input should be between 0 and 1")
    plain = plain and fusable(input) and not needs_grad(target)
    losses = (fused_binary_cross_entropy if plain else _binary_cross_entropies)(input, target)
    return reduced(weighted(losses, weight), reduction, size_average, reduce)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The gradient at a logit of zero is right; takes `size_average` and `reduce`."""
    _check_same_size(input, target)
    input, target = loss_operands(input, target)
    surprise = rounded_softplus(-input)
    if pos_weight is not None:
        surprise = surprise * (weighted(target, pos_weight - 1) + 1)
    return reduced(weighted((1 - target) * input + surprise, weight), reduction, size_average, reduce)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """Broadcasts; the target gets a gradient; takes `size_average` and `reduce`."""
    input, target = loss_operands(input, target)
    if log_target:
        losses = target.exp() * (target - input)
    else:
        losses = target * masked_fill(target, target == 0, 1).log() - target * input
    if reduction != "batchmean":
        return reduced(losses, reduction, size_average, reduce)
    total = reduced(losses, "sum", size_average, reduce)
    return total / sizes_of(input)[0] if input.ndim else total


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes integer counts, `size_average` and `reduce`."""
    input, target = map(as_float, loss_operands(input, target))
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        small = target <= 1
        counts = masked_fill(target, small, 1)
        stirling = counts * counts.log() - counts + (counts * (2 * math.pi)).log() * 0.5
        losses = losses + masked_fill(stirling, small, 0)
    return reduced(losses, reduction, size_average, reduce)


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Any, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """Takes a number as the variance, whose floor does not stop the gradient."""
    if isinstance(var, (int, float)):
        var = native.ones_like(input) * var
    input, target, var = loss_operands(input, target, var)
    bounds = None if 0 in var.shape else host_range(var)
    if bounds is not None and bounds[0] < 0:
        raise ValueError("var has negative entry/entries")
    if var.ndim < input.ndim and list(var.shape) == list(input.shape)[:-1]:
        var = var.unsqueeze(-1)
    elif var.ndim != input.ndim:
        raise ValueError("var is of incorrect size")
    var = floored_in_value(var, eps)
    losses = (var.log() + native.square(input - target) / var) * 0.5
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes `size_average` and `reduce`."""
    input, target = loss_operands(input, target)
    return reduced(rounded_softplus(-(input * target)), reduction, size_average, reduce)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes a single sample, integer targets, `size_average` and `reduce`."""
    input, target = loss_operands(input, target)
    losses = (target - 1) * logsigmoid(-input) - target * logsigmoid(input)
    return reduced(
        kernel_mean(weighted(losses, weight), [input.ndim - 1], False), reduction, size_average, reduce
    )
