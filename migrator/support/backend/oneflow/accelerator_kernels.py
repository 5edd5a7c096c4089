"""OneFlow's kernels that only a GPU has or needs. `None` means "not exact here"."""

from __future__ import annotations

from typing import Any

import oneflow as flow

from ..common.grad_modes import needs_grad
from ..framework import Tensor
from .hardware import accelerator_properties


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float, causal: bool
) -> Tensor | None:
    """Attention over `[batch, head, time, width]`, scaled by the root of the width, without the score matrix.

    OneFlow's kernel has no gradient, mask or dropout, and ends the process on a GPU after Ada.
    """
    batch, heads, queries, width = query.shape
    if bias is not None or dropout or needs_grad(query, key, value) or query.dtype == flow.bfloat16:
        return None
    if width % 8 or width > 128 or not key.shape == value.shape == (batch, heads, key.shape[2], width):
        return None
    if accelerator_properties(query.device.index).major not in (7, 8):
        return None
    parts = [
        part.transpose(1, 2).reshape(batch, -1, heads * width).contiguous() for part in (query, key, value)
    ]
    result = flow._C.fused_multi_head_attention_inference(*parts, num_heads=heads, causal=causal)
    return result.reshape(batch, queries, heads, width).transpose(1, 2)


def fused_rms_norm(input: Tensor, shape: list[int], weight: Tensor | None, eps: float) -> Tensor | None:
    return flow._C.rms_norm(input, weight, tuple(shape), eps)


def fused_unscale(gradients: list[Tensor], scale: float) -> Tensor | None:
    """OneFlow's fused check runs only in a graph."""
    return None


def randint_on(place: Any, low: int, high: int, sizes: list[int]) -> Tensor:
    """Draw with the generator of an accelerator."""
    return flow.randint(low, high, tuple(sizes), device=place)


def fail_on_device(faults: Tensor, error: Exception) -> None:
    """OneFlow's kernels check no index, so this waits for the answer."""
    if not faults.is_lazy and faults.any().item():
        raise error
