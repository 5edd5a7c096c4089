"""OneFlow's recurrent operators."""

from __future__ import annotations

from typing import Any

import oneflow as flow

from ..framework import Tensor


def has_fused_recurrence(input: Tensor, weights: Any) -> bool:
    return weights[4] is None and 0 not in tuple(input.shape)


def zero_state(like: Tensor, batch_axis: int, before: Any, width: int) -> Tensor:
    return flow.zeros(*before, like.shape[batch_axis], width, dtype=like.dtype, device=like.device)


def fused_recurrence(
    mode: str, input: Tensor, states: list[Tensor], weights: list[Any], bidirectional: bool
) -> tuple[Tensor, list[Tensor]]:
    flat = [weight for group in weights for weight in group if weight is not None]
    layers = len(weights) // 2 if bidirectional else len(weights)
    initial = states if mode == "LSTM" else states[0]
    run = getattr(flow._C, mode.lower())
    output, *finals = run(
        input, initial, flat, weights[0][2] is not None, layers, 0.0, False, bidirectional, False
    )
    return output, finals
