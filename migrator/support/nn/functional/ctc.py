"""Connectionist temporal classification."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...backend import Tensor, native, to_numpy
from ...operators.gathering import gather, masked_fill
from ...operators.joining import stack, unbind
from ...operators.reductions import amax
from .basics import listed, table_for
from .losses import full_precision, reduced
from .padding import pad_constant

# The logarithm of an impossible path. With -inf the gradients would be NaN.
_IMPOSSIBLE = -1e30


def _merged_paths(terms: Tensor) -> Tensor:
    peak = amax(terms.detach(), 0)
    return (terms - peak).exp().sum(0).log() + peak


def _labels_between_blanks(targets: Any, lengths: list[int], blank: int) -> Any:
    labels = np.full((len(lengths), 2 * max(lengths, default=0) + 1), blank)
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(lengths))
    for states, row, length in zip(labels, rows, lengths):
        if length > len(row):
            raise RuntimeError(f"Expected a target of length at least {length}, but got {len(row)}")
        states[1 : 2 * length : 2] = row[:length]
    return labels


def _path_log_probabilities(log_probs: Tensor, labels: Any, frames: list[int], lengths: list[int]) -> Tensor:
    """The forward recursion. A path stays, moves on, or skips a blank between two different labels."""
    time, batch, _ = log_probs.shape
    states = labels.shape[1]
    picks = table_for(log_probs, labels, native.int64).unsqueeze(0).expand([time, batch, states])
    emissions = gather(log_probs, 2, picks)
    emissions = masked_fill(emissions, emissions < _IMPOSSIBLE, _IMPOSSIBLE)
    may_skip = np.zeros(labels.shape, bool)
    may_skip[:, 3::2] = labels[:, 3::2] != labels[:, 1:-2:2]
    skip_cost = table_for(log_probs, np.where(may_skip, 0, _IMPOSSIBLE))
    history = [table_for(log_probs, np.where(np.arange(states) == 0, 0, np.full(labels.shape, _IMPOSSIBLE)))]
    for emission in unbind(emissions, 0)[: max(frames)]:
        padded = pad_constant(history[-1], [(2, 0)], _IMPOSSIBLE)
        history.append(
            _merged_paths(stack([history[-1], padded[:, 1:-1], padded[:, :-2] + skip_cost])) + emission
        )
    ends = table_for(log_probs, frames, native.int64).reshape([1, batch, 1]).expand([1, batch, states])
    final = pad_constant(gather(stack(history), 0, ends).squeeze(0), [(1, 0)], _IMPOSSIBLE)
    last_two = table_for(log_probs, [[2 * length, 2 * length + 1] for length in lengths], native.int64)
    return _merged_paths(stack(unbind(gather(final, 1, last_two), 1)))


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Takes log-probabilities, int64 or concatenated targets, and lengths as sequences."""
    if log_probs.ndim == 2:
        settings = input_lengths, target_lengths, blank, reduction, zero_infinity
        return ctc_loss(log_probs.unsqueeze(1), targets.reshape([1, -1]), *settings).reshape([])
    log_probs = full_precision(log_probs)
    time, batch, classes = log_probs.shape
    frames, lengths = listed(input_lengths), listed(target_lengths)
    if len(frames) != batch or len(lengths) != batch or max(frames) > time or not 0 <= blank < classes:
        raise RuntimeError(f"The lengths or the blank do not fit log_probs of size {list(log_probs.shape)}")
    labels = _labels_between_blanks(to_numpy(targets), lengths, blank)
    losses = -_path_log_probabilities(log_probs, labels, frames, lengths)
    # PyTorch's gradient assumes that the input comes from `log_softmax`, and so adds the probabilities.
    used = table_for(log_probs, np.arange(time)[:, None] < np.array(frames))
    mass = (log_probs.exp().sum(2) * used).sum(0)
    losses = losses + (mass - mass.detach())
    losses = masked_fill(losses, losses > -_IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        losses = losses / table_for(losses, np.maximum(lengths, 1))
    return reduced(losses, reduction)
