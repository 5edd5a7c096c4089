"""Sequences of several lengths, packed or padded into one tensor."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...backend import Tensor, native, on_accelerator, place_of
from ...core.conversion import to
from ...core.creation import full
from ...core.cuda import pin_memory
from ...core.from_data import tensor
from ...operators.joining import cat, stack


def take_rows(source: Tensor, rows: Any, axis: int = 0) -> Tensor:
    if not isinstance(rows, Tensor):
        rows = tensor(np.asarray(rows, "int64"), device=place_of(source))
    return native.index_select(source, dim=axis, index=rows)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo a permutation."""
    return None if permutation is None else to(native.argsort(permutation), dtype=native.int64)


class PackedSequence(namedtuple("PackedSequence", "data batch_sizes sorted_indices unsorted_indices")):
    """A named tuple, as in PyTorch: the steps of a batch of sequences, without their padding."""

    def __new__(
        cls, data: Tensor, batch_sizes: Any = None, sorted_indices: Any = None, unsorted_indices: Any = None
    ) -> Any:
        if batch_sizes is None:
            data, batch_sizes = data[0], data[1]
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        data = to(self.data, *args, **kwargs)
        orders = (order if order is None else to(order, device=place_of(data)) for order in self[2:])
        return type(self)(data, self.batch_sizes, *orders)

    def cuda(self, *args: Any, **kwargs: Any) -> PackedSequence:
        return self.to(*args or ["cuda"])

    def cpu(self) -> PackedSequence:
        return self.to("cpu")

    def double(self) -> PackedSequence:
        return self.to(native.float64)

    def float(self) -> PackedSequence:
        return self.to(native.float32)

    def half(self) -> PackedSequence:
        return self.to(native.float16)

    def long(self) -> PackedSequence:
        return self.to(native.int64)

    def pin_memory(self) -> PackedSequence:
        return type(self)(pin_memory(self.data), *self[1:])

    @property
    def is_cuda(self) -> bool:
        return on_accelerator(self.data)


def _host_integers(values: Any) -> Any:
    listed = values.tolist() if isinstance(values, Tensor) else [int(value) for value in values]
    return np.asarray(listed).astype("int64")


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pack a padded batch by time step, sorting it if asked. The target has no packed sequences."""
    lengths = _host_integers(lengths)
    steps, batch = (input.shape[1], input.shape[0]) if batch_first else (input.shape[0], input.shape[1])
    if lengths.shape != (batch,):
        raise RuntimeError(
            f"Expected one length for each of {batch} sequences, but got shape {lengths.shape}"
        )
    if not batch or lengths.min() <= 0 or lengths.max() > steps:
        raise RuntimeError(f"Length of all samples has to be greater than 0, and at most {steps}")
    if enforce_sorted and (np.diff(lengths) > 0).any():
        raise RuntimeError("`lengths` array must be sorted in decreasing order when `enforce_sorted` is True")
    order = np.argsort(-lengths, kind="stable")
    alive = np.arange(lengths.max())[:, None] < lengths[order]
    step, place = np.nonzero(alive)
    rows = order[place] * steps + step if batch_first else step * batch + order[place]
    data = take_rows(input.reshape([steps * batch, *tuple(input.shape)[2:]]), rows)
    orders = (
        () if enforce_sorted else (tensor(each, device=place_of(input)) for each in (order, order.argsort()))
    )
    return PackedSequence(data, tensor(alive.sum(1), device="cpu"), *orders)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Pad a packed batch again, in the order that its sequences came in."""
    data, sizes = sequence.data, _host_integers(sequence.batch_sizes)
    if total_length is not None:
        if total_length < len(sizes):
            raise ValueError(
                f"total_length is {total_length}, but the longest sequence has {len(sizes)} steps"
            )
        sizes = np.pad(sizes, (0, int(total_length) - len(sizes)))
    alive = np.arange(sizes[0]) < sizes[:, None]
    rows = np.full(alive.shape, data.shape[0])  # the row of padding, which follows the data
    rows[alive] = np.arange(data.shape[0])
    order = slice(None) if sequence.unsorted_indices is None else _host_integers(sequence.unsorted_indices)
    rows = rows[:, order].T if batch_first else rows[:, order]
    padded = take_rows(cat([data, _padding_rows(data, 1, padding_value)]), rows.reshape(-1))
    return padded.reshape([*rows.shape, *tuple(data.shape)[1:]]), tensor(alive.sum(0)[order], device="cpu")


def _padding_rows(like: Tensor, count: int, value: float) -> Tensor:
    return full((count, *tuple(like.shape)[1:]), value, dtype=like.dtype, device=place_of(like))


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences of different lengths, padded on either side."""
    sequences = list(sequences)
    if not sequences or padding_side not in ("left", "right"):
        raise RuntimeError("pad_sequence needs at least one sequence, and a padding_side of left or right")
    longest = max(sequence.shape[0] for sequence in sequences)
    padded = []
    for sequence in sequences:
        parts = [to(sequence, dtype=sequences[0].dtype)]
        if missing := longest - sequence.shape[0]:
            parts.insert(padding_side == "right", _padding_rows(parts[0], missing, padding_value))
        padded.append(cat(parts))
    return stack(padded, 0 if batch_first else 1)


def unpad_sequence(padded_sequences: Tensor, lengths: Any, batch_first: bool = False) -> list[Tensor]:
    """The sequences of a padded batch."""
    return [
        padded_sequences[place, :length] if batch_first else padded_sequences[:length, place]
        for place, length in enumerate(_host_integers(lengths).tolist())
    ]


def pack_sequence(sequences: list[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack sequences by time step, sorting them if asked. The target has no packed sequences."""
    lengths = [sequence.shape[0] for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The sequences of a packed batch."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
