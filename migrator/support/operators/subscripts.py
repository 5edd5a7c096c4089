"""Reading and writing with subscripts. The targets get only basic keys and one vector of valid indices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import Tensor, moved, native, native_getitem, native_select, native_setitem, place_of, settle
from ..backend.common.aliases import note_view
from ..backend.common.grad_modes import needs_grad
from ..core.creation import zeros
from ..core.from_data import tensor
from ..core.subscript_keys import WHOLE_AXIS, Selection, is_basic_key, split_key
from ..core.writes import as_element_tensor, assign, broadcast_for_write, record_write, with_rows
from .gathering import where
from .operands import tied_to


def is_whole(basic: tuple[Any, ...]) -> bool:
    return all(part is WHOLE_AXIS for part in basic)


def _permuted(input: Tensor, order: list[int]) -> Tensor:
    return input if order == sorted(order) else input.permute(order)


def _reshaped(input: Tensor, shape: list[int]) -> Tensor:
    return input if list(input.shape) == shape else input.reshape(shape)


def getitem(input: Tensor, key: Any) -> Tensor:
    """`input[key]`, with PyTorch's reading of mixed keys and an `IndexError` for an index out of range."""
    basic, advanced = split_key(key, input.ndim)
    if not advanced:
        return input[basic or ...]
    view = input if is_whole(basic) else native_getitem(input, basic)
    picked = Selection(view, advanced)
    if 0 in picked.shape:
        nothing = zeros(picked.shape, dtype=input.dtype, device=place_of(input))
        return (
            input.reshape([-1])[:0].reshape(picked.shape)
            if needs_grad(input) and 0 not in input.shape
            else nothing
        )
    if not picked.adjacent:
        view = view.permute(picked.axes + picked.others)
    merged = _reshaped(view, picked.around([picked.length]))
    result = _reshaped(native_select(merged, picked.place, picked.positions), picked.shape)
    settle(input)
    return result


def _fitted(value: Tensor, shape: list[int]) -> Tensor:
    """In a subscript, a value may have extra leading axes of size one."""
    extra = value.ndim - len(shape)
    if extra > 0 and math.prod(list(value.shape)[:extra]) == 1:
        value = value.reshape(list(value.shape)[extra:])
    return broadcast_for_write(value, shape)


def _set_basic(target: Tensor, basic: tuple[Any, ...], value: Tensor) -> None:
    view = target if is_whole(basic) else native_getitem(target, basic)
    value = _fitted(value, list(view.shape))
    if view is target or not needs_grad(target, value):
        assign(view, value, unrelated=True)
    elif math.prod(view.shape) == math.prod(target.shape):
        assign(target, value.reshape(target.shape), unrelated=True)
    elif 0 not in view.shape:
        key = tuple(part for part in basic if part is not None)
        value = value.reshape(native_getitem(target, key).shape).clone()
        del view  # it need not be kept up to date
        record_write(target, lambda destination: native_setitem(destination, key, value), key)
    elif needs_grad(value):
        assign(target, tied_to(target, value), unrelated=True)


def setitem(target: Tensor, key: Any, value: Any) -> None:
    """`target[key] = value`, with PyTorch's reading of the key, a cast, and a gradient for both."""
    basic, advanced = split_key(key, target.ndim)
    if isinstance(value, (list, tuple, np.ndarray)):
        value = tensor(value, dtype=target.dtype)
    value = as_element_tensor(value, target)
    if advanced:
        value = _after_assignment(
            target if is_whole(basic) else native_getitem(target, basic), advanced, value
        )
    if value is not None:
        _set_basic(target, basic, value)
    settle(target, value)


def _after_assignment(view: Tensor, advanced: dict[int, Tensor], value: Tensor) -> Tensor | None:
    """The new contents of a view after an assignment, or `None` if there is nothing left to write."""
    (axis, mask), *more = advanced.items()
    sizes = list(view.shape)
    if (
        not more
        and value.ndim == 0
        and mask.dtype is native.bool
        and list(mask.shape) == sizes[axis:][: mask.ndim]
    ):
        mask = moved(mask, place_of(view)).reshape([*mask.shape, *[1] * (view.ndim - axis - mask.ndim)])
        return None if 0 in sizes else where(mask, value, view)
    picked = Selection(view, advanced)
    given, value = value, _fitted(value, picked.shape)
    if 0 in picked.shape:
        return tied_to(view, given) if needs_grad(given) else None
    # Bring the indexed axes to the front, so that whole rows are written.
    order, width = picked.axes + picked.others, math.prod(picked.other_sizes)
    count = picked.positions.shape[0]
    value = value.reshape([math.prod(picked.other_sizes[: picked.place]), count, -1]).permute([1, 0, 2])
    value, fronted = value.reshape([count, width]).clone(), _permuted(view, order)
    rows = fronted.reshape([picked.length, width])
    if fronted.is_contiguous() and not needs_grad(view, value):
        native_setitem(rows, picked.positions, value)
        return None
    rows = with_rows(rows, picked.positions, value)
    return _permuted(rows.reshape(fronted.shape), np.argsort(order).tolist())


class _Followed:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __getitem__(self, key: Any) -> Tensor:
        if not is_basic_key(key):
            return getitem(self.tensor, key)
        view = native_getitem(self.tensor, key)
        note_view(view, self.tensor)
        return view

    def __setitem__(self, key: Any, value: Any) -> None:
        setitem(self.tensor, key, value)


def followed(value: Any) -> Any:
    """Subscripts that note their views, so that writes through them are in the gradient."""
    return _Followed(value) if isinstance(value, Tensor) else value
