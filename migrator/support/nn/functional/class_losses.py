"""Losses over class scores."""

from __future__ import annotations

import math
from typing import Any

from ...backend import (
    Tensor,
    cast,
    fused_cross_entropy,
    fused_nll_loss,
    is_readable,
    kernel_sum,
    native,
    readable_values,
)
from ...backend.common.fusing import class_shares, per_channel
from ...core.conversion import is_floating_point
from ...operators.gathering import gather, masked_fill
from ...operators.shapes import movedim, unflatten
from .activations import log_softmax
from .basics import empty_result
from .convolution import linear
from .losses import chosen_reduction, full_precision, loss_operands, reduced, weighted


def _as_rows(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Scores as `[sample, class]`, with one int64 class for each sample."""
    shape = list(input.shape)
    expected, given = shape[:1] + shape[2:] if len(shape) > 1 else [], list(target.shape)
    if given != expected and not (len(shape) == 1 and given == [1]) and min(given + shape, default=0) >= 0:
        error = ValueError if given[:1] != expected[:1] else RuntimeError
        raise error(f"Expected a target of size {expected} for an input of size {shape}, but got {given}")
    if target.dtype != native.int64:
        if target.dtype != native.uint8:
            raise RuntimeError(f"expected target dtype to be Long or Byte, but got {target.dtype}")
        target = cast(target, native.int64)
    if len(shape) == 2:
        return input, target
    if len(shape) == 1:
        return input.unsqueeze(0), target.reshape([1])
    return movedim(input, 1, -1).flatten(0, len(shape) - 2), target.flatten()


def check_classes(target: Tensor, classes: int, ignore_index: int | None = None) -> None:
    """The kernels would end the process, or read other memory."""
    if is_readable(target):
        values = readable_values(target)
        wrong = values[((values < 0) | (values >= classes)) & (values != ignore_index)]
        if wrong.size:
            raise IndexError(f"Target {wrong[0]} is out of bounds.")


def _negative_log_likelihood(
    scores: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, smoothing: float
) -> Tensor:
    rows, classes = scores.shape
    if weight is not None:
        if list(weight.shape) != [classes]:
            raise RuntimeError(
                f"weight should be defined for all {classes} classes, but has {list(weight.shape)}"
            )
        weight = cast(weight, scores.dtype)
    if rows == 0:
        return reduced(empty_result([0], scores), reduction)
    result = None if smoothing else fused_nll_loss(scores, target, weight, ignore_index, reduction)
    if result is not None:
        return result
    ignored, shares = target == ignore_index, class_shares(scores, target, weight, ignore_index)
    losses = -gather(scores, 1, masked_fill(target, ignored, 0).unsqueeze(1)).squeeze(1) * shares
    if smoothing:
        losses = losses * (1 - smoothing) - kernel_sum(weighted(scores, weight), [1], False) * (
            smoothing / classes
        )
    losses = masked_fill(losses, ignored, 0)
    return losses.sum() / shares.sum() if reduction == "mean" else reduced(losses, reduction)


def _shaped_like_target(losses: Tensor, input: Tensor, target: Tensor, reduction: str) -> Tensor:
    if reduction != "none" or input.ndim == 2:
        return losses
    shape = list(target.shape) if input.ndim > 1 else []
    return empty_result(shape, losses) if 0 in shape else losses.reshape(shape)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes a single sample and any number of further axes, `size_average` and `reduce`."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    scores, classes = _as_rows(full_precision(input), target)
    check_classes(classes, scores.shape[1], ignore_index)
    losses = _negative_log_likelihood(scores, classes, weight, int(ignore_index), reduction, 0.0)
    return _shaped_like_target(losses, input, target, reduction)


def _soft_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> Tensor:
    if input.ndim == 1:
        losses = _soft_cross_entropy(input.unsqueeze(0), target.unsqueeze(0), weight, reduction, smoothing)
        return losses.reshape([])
    input, target = loss_operands(input, target)
    if smoothing:
        target = target * (1 - smoothing) + smoothing / input.shape[1]
    terms = weighted(log_softmax(input, 1) * target, None if weight is None else per_channel(weight, input))
    return reduced(-kernel_sum(terms, [1], False), reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Classes lie along axis 1, the mean leaves out ignored targets, and large losses are not cut off."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    if target.ndim == input.ndim and list(target.shape) == list(input.shape):
        if not is_floating_point(target):
            raise RuntimeError("Expected floating point type for target with class probabilities")
        return _soft_cross_entropy(input, target, weight, reduction, label_smoothing)
    scores, classes = _as_rows(full_precision(input), target)
    ignore_index, losses = int(ignore_index), None
    check_classes(classes, scores.shape[1], ignore_index)
    if weight is None and not label_smoothing and 0 not in scores.shape:
        losses = fused_cross_entropy(scores, classes, ignore_index, reduction)
    if losses is None:
        scores = log_softmax(scores, 1)
        losses = _negative_log_likelihood(scores, classes, weight, ignore_index, reduction, label_smoothing)
    return _shaped_like_target(losses, input, target, reduction)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """A linear map and the cross entropy of its logits. `options` only trade speed for memory."""
    *classes, features = linear_weight.shape
    bias = None if linear_bias is None else linear_bias.reshape([-1])
    logits = linear(input, linear_weight.reshape([math.prod(classes), features]), bias)
    if len(classes) > 1:
        logits = unflatten(logits, -1, classes)
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(logits, target, weight, None, ignored, None, reduction, label_smoothing)
