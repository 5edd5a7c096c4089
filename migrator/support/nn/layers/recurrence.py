"""The arithmetic of recurrent layers.

`states` is `[h]`, or `[h, c]` for an LSTM. The weights of one layer and direction are
`(weight_ih, weight_hh, bias_ih, bias_hh, weight_hr)`, with None for those that are switched off.
"""

from __future__ import annotations

import itertools
from typing import Any

from ...backend import Tensor, fused_recurrence, has_fused_recurrence, native
from ...backend.common.features import SECOND_DERIVATIVES
from ...backend.common.grad_modes import is_grad_enabled
from ..functional.activations import relu
from ..functional.convolution import linear
from ..functional.dropout import dropout


def _is_fused(input: Tensor, weights: Any) -> bool:
    return not (SECOND_DERIVATIVES and is_grad_enabled()) and has_fused_recurrence(input, weights)


def recurrent_step(mode: str, from_input: Tensor, states: list[Tensor], weights: Any) -> list[Tensor]:
    """Advance by one step. `from_input` is the input's share of the gates."""
    from_state = linear(states[0], weights[1], weights[3])
    if mode == "LSTM":
        admit, keep, candidate, emit = native.chunk(from_input + from_state, 4, 1)
        cell = native.sigmoid(keep) * states[1] + native.sigmoid(admit) * native.tanh(candidate)
        hidden = native.sigmoid(emit) * native.tanh(cell)
        return [hidden if weights[4] is None else linear(hidden, weights[4]), cell]
    if mode == "GRU":
        ours, theirs = native.chunk(from_input, 3, 1), native.chunk(from_state, 3, 1)
        reset, update = native.sigmoid(ours[0] + theirs[0]), native.sigmoid(ours[1] + theirs[1])
        candidate = native.tanh(ours[2] + reset * theirs[2])
        return [candidate + update * (states[0] - candidate)]
    return [(native.tanh if mode == "RNN_TANH" else relu)(from_input + from_state)]


def _run_direction(mode: str, input: Tensor, states: Any, weights: Any, reverse: bool) -> tuple[Tensor, Any]:
    """Run one layer in one direction over [steps, batch, features]."""
    input = native.flip(input, [0]) if reverse else input
    if _is_fused(input, weights):
        stacked = [state.unsqueeze(0) for state in states]
        output, stacked = fused_recurrence(mode, input, stacked, [weights], False)
        states = [state.squeeze(0) for state in stacked]
    else:
        outputs = []
        for from_input in native.unbind(linear(input, weights[0], weights[2]), 0):
            states = recurrent_step(mode, from_input, states, weights)
            outputs.append(states[0])
        output = native.stack(outputs, 0)
    return native.flip(output, [0]) if reverse else output, states


def _run_packed_direction(
    mode: str, data: Tensor, states: Any, weights: Any, reverse: bool, batch_sizes: list[int]
) -> tuple[Tensor, Any]:
    """Steps with one batch size form a dense block, so the native kernel serves packed data too."""
    blocks, start = [], 0
    for size, run in itertools.groupby(batch_sizes):
        steps = len(list(run))
        blocks.append(data[start : start + steps * size].reshape([steps, size, -1]))
        start += steps * size
    outputs = []
    for block in reversed(blocks) if reverse else blocks:
        size = block.shape[1]
        output, moved = _run_direction(mode, block, [state[:size] for state in states], weights, reverse)
        if size < batch_sizes[0]:
            moved = [native.cat([new, old[size:]], 0) for new, old in zip(moved, states)]
        states = moved
        outputs.append(output.flatten(0, 1))
    return native.cat(outputs[::-1] if reverse else outputs, 0), states


def run_recurrence(
    mode: str,
    input: Tensor,
    states: list[Tensor],
    weights: list[Any],
    bidirectional: bool,
    dropout_rate: float,
    batch_sizes: list[int] | None,
) -> tuple[Tensor, list[Tensor]]:
    """Run all layers. The input is time-major, or packed when `batch_sizes` is given."""
    directions = 2 if bidirectional else 1
    drops = dropout_rate and len(weights) > directions
    if batch_sizes is None and not drops and _is_fused(input, weights[0]):
        return fused_recurrence(mode, input, states, weights, bidirectional)
    finals = []
    for first in range(0, len(weights), directions):
        if first and drops:
            input = dropout(input, dropout_rate, True)
        outputs = []
        for place in range(first, first + directions):
            job = (mode, input, [state[place] for state in states], weights[place], place > first)
            output, final = _run_packed_direction(*job, batch_sizes) if batch_sizes else _run_direction(*job)
            outputs.append(output)
            finals.append(final)
        input = native.cat(outputs, -1) if bidirectional else outputs[0]
    return input, [native.stack(list(parts), 0) for parts in zip(*finals)]
