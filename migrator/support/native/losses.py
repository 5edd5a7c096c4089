"""Measures whose kernels differ from PyTorch's on both targets."""

from __future__ import annotations

from typing import Any

from ..backend.framework import native
from .operators import require


def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    """Each norm is bounded by `eps`, where the targets bound their product."""
    zeros = native.zeros_like(x1.detach() + x2.detach())
    first, second = (
        each / (each * each).sum(dim, keepdim=True).clip(min=eps * eps).sqrt()
        for each in (x1 + zeros, x2 + zeros)
    )
    return (first * second).sum(dim)


def kl_div(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    """A target of zero adds nothing, and the target gets a gradient."""
    require(input.shape == target.shape and input.dtype == target.dtype, "this takes two tensors of one form")
    losses = target * ((target + (target == 0).to(target.dtype)).log() - input)
    if reduction == "batchmean":
        return losses.sum() / (input.shape[0] if input.ndim else 1)
    return losses if reduction == "none" else {"mean": native.mean, "sum": native.sum}[reduction](losses)


class KLDivLoss(native.nn.KLDivLoss):
    """A target of zero adds nothing, and the target gets a gradient."""

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        return kl_div(input, target, reduction=self.reduction)
