"""Reading the key of a subscript as PyTorch does."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import (
    TENSOR_TYPES,
    Tensor,
    cast,
    fail_on_device,
    moved,
    native,
    on_accelerator,
    place_of,
    to_numpy,
)
from .creation import zeros
from .dtypes import dtype_kind
from .from_data import tensor

WHOLE_AXIS = slice(None)
_BASIC_INDEX_TYPES = frozenset({int, slice, type(None), type(...)})


def is_basic_key(key: Any) -> bool:
    """Say whether a key holds nothing but integers, slices, `None` and `...`, so that it gives a view."""
    if type(key) is tuple:
        return _BASIC_INDEX_TYPES.issuperset(map(type, key)) and len(key) > 0
    return type(key) in _BASIC_INDEX_TYPES


def _key_items(key: Any) -> list[Any]:
    if isinstance(key, tuple):
        return list(key)
    # A short list that holds more than numbers is read as a tuple.
    parts = (Sequence, np.ndarray, slice, type(None), type(...), *TENSOR_TYPES)
    if isinstance(key, list) and len(key) < 32 and any(isinstance(item, parts) for item in key):
        return key
    return [key]


def _as_index(item: Any) -> Any:
    """A basic index, a bool, an int64 tensor or a mask."""
    if isinstance(item, (bool, np.bool_)):
        return bool(item)
    if type(item) in _BASIC_INDEX_TYPES:
        return item
    if isinstance(item, (Sequence, np.ndarray)):
        listed = not isinstance(item, np.ndarray)
        item = tensor(item)
        if listed and dtype_kind(item.dtype) == 2:
            item = cast(item, native.int64)
    if not isinstance(item, TENSOR_TYPES):
        if not hasattr(item, "__index__"):
            raise IndexError(f"only integers, slices, None, ... and tensors are valid indices, not {item!r}")
        return operator.index(item)
    if dtype_kind(item.dtype) > 1:
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    item = cast(item, native.bool if item.dtype in (native.bool, native.uint8) else native.int64)
    return item.item() if item.ndim == 0 and isinstance(item, Tensor) else item


def _axes_taken(item: Any) -> int:
    if item is None or item is ... or isinstance(item, bool):
        return 0
    return item.ndim if isinstance(item, TENSOR_TYPES) and item.dtype is native.bool else 1


def split_key(key: Any, ndim: int) -> tuple[tuple[Any, ...], dict[int, Any]]:
    """The basic part of a key, and its index tensors by their first axis in the view that the part gives."""
    items = [_as_index(item) for item in _key_items(key)]
    spare = ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices for tensor of dimension {ndim}")
    basic: list[Any] = []
    parts: list[Any]
    advanced, axis = {}, 0
    for item in items:
        if item is ...:
            parts, spare = [WHOLE_AXIS] * spare, 0
        elif isinstance(item, bool):
            parts, advanced[axis] = [None], zeros(int(item), dtype=native.int64)
        elif isinstance(item, TENSOR_TYPES) and item.ndim:
            parts, advanced[axis] = [WHOLE_AXIS] * _axes_taken(item), item
        else:
            parts = [item]
        basic += parts
        axis += sum(part is None or isinstance(part, slice) for part in parts)
    return tuple(basic), advanced


def true_positions(mask: Tensor) -> Tensor:
    """The flat indices of a mask's true entries."""
    if 0 in mask.shape:
        return zeros(0, dtype=native.int64, device=place_of(mask))
    found = native.nonzero(mask.reshape([-1]))
    return cast(found.reshape([found.shape[0]]), native.int64)


def _within_axis(index: Tensor, size: int, axis: int) -> Tensor:
    """Count negative indices from the end. The targets read past the end, or crash."""
    if 0 in index.shape:
        return index
    if getattr(index, "is_lazy", False):  # in a graph, there are no values to check yet
        return index + cast(index < 0, native.int64) * size
    if on_accelerator(index):
        error = IndexError(f"an index is out of bounds for dimension {axis} with size {size}")
        fail_on_device(native.logical_or(index < -size, index >= size), error)
        return index + cast(index < 0, native.int64) * size
    values = to_numpy(index)
    low, high = values.min().item(), values.max().item()
    if low < -size or high >= size:
        culprit = high if high >= size else low
        raise IndexError(f"index {culprit} is out of bounds for dimension {axis} with size {size}")
    return index if low >= 0 else index + cast(index < 0, native.int64) * size


class Selection:
    """What index tensors pick from a view: positions along its indexed axes, merged into one."""

    def __init__(self, view: Tensor, advanced: dict[int, Tensor]) -> None:
        self.sizes = sizes = list(view.shape)
        self.axes: list[int] = []
        parts = []
        for axis, index in advanced.items():
            axes = range(axis, axis + _axes_taken(index))
            if index.dtype is not native.bool:
                index = _within_axis(index, sizes[axis], axis)
            elif list(index.shape) == sizes[axis : axes.stop]:
                index = true_positions(index)
            else:
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} does not match the indexed tensor {sizes}"
                )
            self.axes += axes
            parts.append((moved(index, place_of(view)), axes))
        try:
            self.index_shape = list(np.broadcast_shapes(*(tuple(index.shape) for index, _ in parts)))
        except ValueError as error:
            raise IndexError(f"indexing tensors could not be broadcast together: {error}") from None
        self.others = [axis for axis in range(len(sizes)) if axis not in self.axes]
        self.other_sizes = [sizes[axis] for axis in self.others]
        self.length = math.prod(sizes[axis] for axis in self.axes)
        # The new axes stand where the indexed ones stood if those are adjacent, and else in front.
        self.adjacent = self.axes[-1] - self.axes[0] == len(self.axes) - 1
        self.place = self.axes[0] if self.adjacent else 0
        self.shape = self.around(self.index_shape)
        if 0 not in self.shape:
            positions = parts[0][0]
            for index, axes in parts[1:]:
                positions = positions * math.prod(sizes[axis] for axis in axes) + index
            self.positions = positions if positions.ndim == 1 else positions.reshape([-1])

    def around(self, middle: list[int]) -> list[int]:
        """A shape with these sizes in the place of the indexed axes."""
        return [*self.other_sizes[: self.place], *middle, *self.other_sizes[self.place :]]
