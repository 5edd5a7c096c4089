"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from typing import Callable

from ...backend import Tensor, cast
from ...core.creation import zeros_like
from ...core.dtypes import as_float
from ...operators.arithmetic import minimum
from ...operators.cumulative import cumsum
from ...operators.gathering import gather, index_select, masked_fill, where
from ...operators.rounding import clamp
from ...operators.scatter_kernel import scatter_add
from .activations import relu
from .basics import empty_result
from .class_losses import check_classes
from .distances import pairwise_distance
from .embedding import one_hot
from .losses import chosen_reduction, full_precision, loss_operands, reduced, weighted


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes integer targets, `size_average` and `reduce`."""
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError("margin_ranking_loss: All input tensors should have same dimension")
    input1, input2, target = loss_operands(input1, input2, target)
    return reduced(
        clamp(as_float(target * (input2 - input1)) + margin, min=0), reduction, size_average, reduce
    )


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A target other than 1 and -1 counts as both; takes `size_average` and `reduce`."""
    input = full_precision(input)
    losses = where(target != 1, clamp(margin - input, min=0), 0) + where(target != -1, input, 0)
    return reduced(losses, reduction, size_average, reduce)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Takes a single pair, `size_average` and `reduce`."""
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError("Expected a 0D or 1D target, and inputs with one more dimension")
    first, second = map(as_float, loss_operands(input1, input2))
    squares = ((first * first).sum(-1) + 1e-12) * ((second * second).sum(-1) + 1e-12)
    cosine = (first * second).sum(-1) / squares.sqrt()
    losses = where(target == 1, 1 - cosine, 0) + where(target == -1, clamp(cosine - margin, min=0), 0)
    return reduced(losses, reduction, size_average, reduce)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Broadcasts, and takes distances of any sign."""
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            "The anchor, positive, and negative tensors should have the same number of dimensions"
        )
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = minimum(far, distance(positive, negative))
    return reduced(clamp(as_float(near) + margin - as_float(far), min=0), reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Adds `eps` to the differences; takes `size_average` and `reduce`."""
    return triplet_margin_with_distance_loss(
        *loss_operands(anchor, positive, negative),
        distance_function=lambda first, second: pairwise_distance(first, second, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction(size_average, reduce, reduction),
    )


def _score_rows(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"Expected a vector or matrix of scores, but got size {list(input.shape)}")
    return full_precision(input if input.ndim == 2 else input.reshape([1, -1]))


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The weight stays outside the power; takes a single sample, `size_average` and `reduce`."""
    if p not in (1, 2):
        raise ValueError("only p == 1 and p == 2 supported")
    scores = _score_rows(input)
    if scores.shape[0] == 0:
        return reduced(empty_result([0], scores), reduction, size_average, reduce)
    classes = target.reshape([scores.shape[0]])
    own = one_hot(classes, scores.shape[1]) == 1
    excess = masked_fill(relu(scores - gather(scores, 1, classes.unsqueeze(1)) + margin), own, 0)
    losses = (excess if p == 1 else excess * excess).mean(1)
    losses = weighted(losses, None if weight is None else index_select(weight.reshape([-1]), 0, classes))
    return reduced(losses if target.ndim else losses.reshape([]), reduction, size_average, reduce)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A sample's classes end at its first -1; takes a single sample, `size_average` and `reduce`."""
    scores = _score_rows(input)
    if scores.shape[0] == 0:
        return reduced(empty_result([0], scores), reduction, size_average, reduce)
    classes = target.reshape(list(scores.shape))
    check_classes(classes, scores.shape[1], -1)
    listed = cast(cumsum(classes < 0, 1) == 0, scores.dtype)
    classes = clamp(classes, min=0)
    others = cast(scatter_add(zeros_like(scores), 1, classes, listed) == 0, scores.dtype)
    excess = relu(scores.unsqueeze(1) - gather(scores, 1, classes).unsqueeze(2) + 1)
    losses = ((excess * others.unsqueeze(1)).sum(2) * listed).mean(1)
    return reduced(losses if input.ndim == 2 else losses.reshape([]), reduction, size_average, reduce)
