"""Losses on log-probabilities. Paddle's CPU kernels floor these at -64, and count ignored targets."""

from __future__ import annotations

from typing import Any

import paddle


def _is_on_host(input: Any) -> bool:
    """Its values can be looked at for nothing."""
    return paddle.in_dynamic_mode() and input.place.is_cpu_place() and 0 not in input.shape


def log_softmax(input: Any, dim: int) -> Any:
    """Paddle's CPU kernel floors the result at -64."""
    if paddle.in_dynamic_mode() and input.place.is_gpu_place():
        return paddle.nn.functional.log_softmax(input, dim)
    if _is_on_host(input) and input.dtype == paddle.float32:
        scores = paddle._C_ops.log_softmax(input, dim)
        if scores.numpy().min() > -64:
            return scores
    return input - paddle.logsumexp(input, dim, True)


def _class_loss(scores: Any, target: Any, weight: Any, ignored: int, reduction: str, smoothing: float) -> Any:
    if scores.ndim != 2:  # classes last, and one row for each target
        rows = paddle.moveaxis(scores, min(scores.ndim - 1, 1), -1).reshape(
            [-1, scores.shape[scores.ndim > 1]]
        )
        losses = _class_loss(rows, target.reshape([-1]), weight, ignored, reduction, smoothing)
        return losses.reshape(target.shape) if reduction == "none" else losses
    # When the CPU kernel itself reduces, an ignored target makes its gradient write out of bounds.
    if _is_on_host(target) and ignored not in target.numpy():
        kernels = paddle._C_ops
        if not smoothing:
            return kernels.nll_loss(scores, target, weight, ignored, reduction)[0]
        if weight is None and reduction == "mean":
            picked = kernels.nll_loss(scores, target, None, ignored, reduction)[0]
            return picked * (1 - smoothing) - kernels.mean(scores, [], False) * smoothing
    losses = paddle._C_ops.nll_loss(scores, target, weight, ignored, "none")[0]
    kept = (target != ignored).astype(scores.dtype)
    if smoothing:
        spread = (scores if weight is None else scores * weight).sum(1) * kept
        losses = losses * (1 - smoothing) - spread * (smoothing / scores.shape[1])
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    return (
        losses.sum()
        / (kept if weight is None else kept * weight[target * (target != ignored).astype("int64")]).sum()
    )


def nll_loss(
    input: Any, target: Any, weight: Any = None, *, ignore_index: int = -100, reduction: str = "mean"
) -> Any:
    """Paddle's kernel, reduced so that ignored targets are safe."""
    return _class_loss(input, target, weight, ignore_index, reduction, 0.0)


def cross_entropy(
    input: Any, target: Any, weight: Any = None, *, ignore_index: int = -100, reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:  # fmt: skip
    """Classes lie along axis 1, large gaps are not cut off, and a mean leaves ignored targets out."""
    scores = log_softmax(input, min(input.ndim - 1, 1))
    return _class_loss(scores, target, weight, ignore_index, reduction, label_smoothing)


class CrossEntropyLoss(paddle.nn.CrossEntropyLoss):
    """Classes lie along axis 1, large gaps are not cut off, and a mean leaves ignored targets out."""

    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index, reduction, label_smoothing=label_smoothing)

    def forward(self, input: Any, target: Any) -> Any:
        scores = log_softmax(input, min(input.ndim - 1, 1))
        return _class_loss(
            scores, target, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )


class NLLLoss(paddle.nn.NLLLoss):
    """Paddle's kernel, reduced so that ignored targets are safe."""

    def __init__(self, weight: Any = None, *, ignore_index: int = -100, reduction: str = "mean") -> None:
        super().__init__(weight, ignore_index, reduction)

    def forward(self, input: Any, target: Any) -> Any:
        return _class_loss(input, target, self._weight, self._ignore_index, self._reduction, 0.0)


def binary_cross_entropy(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    """Paddle's kernel gives the target no gradient."""
    losses = paddle.nn.functional.binary_cross_entropy(input, target.detach(), reduction="none")
    if not target.stop_gradient:
        odds = (-input.detach()).log1p().clip(min=-100) - input.detach().log().clip(min=-100)
        losses = losses + (target - target.detach()) * odds
    return losses if reduction == "none" else {"mean": paddle.mean, "sum": paddle.sum}[reduction](losses)


def binary_cross_entropy_with_logits(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    """Paddle's kernel has a wrong gradient at a logit of zero, where a new layer often starts."""
    if input.shape != target.shape:
        raise ValueError(f"Target size ({target.shape}) must be the same as input size ({input.shape})")
    log_sigmoid = paddle.nn.functional.log_sigmoid
    losses = (target - 1) * log_sigmoid(-input) - target * log_sigmoid(input)
    return losses if reduction == "none" else {"mean": paddle.mean, "sum": paddle.sum}[reduction](losses)


class BCEWithLogitsLoss(paddle.nn.BCEWithLogitsLoss):
    """Paddle's kernel has a wrong gradient at a logit of zero, where a new layer often starts."""

    def forward(self, input: Any, target: Any) -> Any:
        return binary_cross_entropy_with_logits(input, target, reduction=self.reduction)


class LogSoftmax(paddle.nn.LogSoftmax):
    """Paddle's CPU kernel floors the result at -64."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)

    def forward(self, input: Any) -> Any:
        return log_softmax(input, self._axis)
