"""Paddle's fused recurrent kernel, on PyTorch's weights."""

from __future__ import annotations

from typing import Any

import paddle

from ..framework import Tensor
from .places import place_of


def has_fused_recurrence(input: Tensor, weights: Any) -> bool:
    return weights[4] is None and input.dtype in (paddle.float32, paddle.float64) and 0 not in input.shape


def zero_state(like: Tensor, batch_axis: int, before: Any, width: int) -> Tensor:
    batch = like.shape[batch_axis]
    if batch < 0:  # not known while tracing
        batch = paddle.shape(like)[batch_axis]
    return paddle.zeros([*before, batch, width], like.dtype, device=place_of(like))


def all_with_gradients(tensors: list[Tensor]) -> list[Tensor]:
    """For a gradient kernel that fails unless it has a place to write the gradient of each operand."""
    tracked = [tensor.detach() if tensor.stop_gradient else tensor for tensor in tensors]
    for tensor in tracked:
        tensor.stop_gradient = False
    return tracked


def fused_recurrence(
    mode: str, input: Tensor, states: list[Tensor], weights: list[Any], bidirectional: bool
) -> tuple[Tensor, list[Tensor]]:
    matrices = [matrix for group in weights for matrix in group[:2]]
    biases = [bias for group in weights for bias in group[2:4]]
    if biases[0] is None:
        biases = [paddle.zeros(matrix.shape[:1], input.dtype, device=place_of(input)) for matrix in matrices]
    # The kernel keeps what its gradient needs only outside test mode, whatever the layer's mode is.
    learned = matrices + biases
    is_test = not paddle.is_grad_enabled() or all(each.stop_gradient for each in (input, *states, *learned))
    if not is_test:
        learned, states = all_with_gradients(learned), all_with_gradients(states)
    output, _, finals = paddle._C_ops.rnn(
        input,
        states,
        learned,
        None,
        paddle.zeros([0], "uint8", device=place_of(input)),
        0.0,
        bidirectional,
        matrices[0].shape[1],
        matrices[1].shape[1],
        len(weights) // 2 if bidirectional else len(weights),
        mode,
        0,
        is_test,
    )
    return output, list(finals)
