"""Joining samples into a batch."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any, Callable

import numpy as np

from ..backend import Tensor, native
from ..core.from_data import as_tensor, tensor
from ..operators.joining import stack

np_str_obj_array_pattern = re.compile("[SaUO]")
default_collate_err_msg_format = "A batch must hold tensors, arrays, numbers, dicts or lists; found {}"


def _same_container(model: Any, items: Any) -> Any:
    """Put a dict or list of new items into the type of `model`. A plain tuple becomes a list."""
    if type(model) in (dict, list):
        return items
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    try:
        if not isinstance(model, (MutableMapping, MutableSequence)):
            return type(model)(items)
        result: Any = copy.copy(model)
        for key, item in items.items() if isinstance(items, dict) else enumerate(items):
            result[key] = item
        return result
    except TypeError:
        return items


def _collate_tensors(batch: Sequence[Tensor], *, collate_fn_map: Any = None) -> Tensor:
    return stack(list(batch))


def _collate_arrays(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Tensor:
    first = batch[0]
    if first.dtype.kind in "SUO":
        raise TypeError(default_collate_err_msg_format.format(first.dtype))
    if all(
        isinstance(item, np.ndarray) and (item.dtype, item.shape) == (first.dtype, first.shape)
        for item in batch
    ):
        return as_tensor(np.stack(batch))
    return collate([as_tensor(item) for item in batch], collate_fn_map=collate_fn_map)


def _collate_numbers(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Tensor:
    return tensor(batch, dtype=native.float64 if isinstance(batch[0], float) else None)


def _collate_text(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    return batch


default_collate_fn_map: dict[Any, Callable[..., Any]] = {
    Tensor: _collate_tensors,
    np.ndarray: _collate_arrays,
    (np.bool_, np.number): _collate_numbers,
    **dict.fromkeys((float, int), _collate_numbers),
    **dict.fromkeys((str, bytes), _collate_text),
}


def collate(batch: Sequence[Any], *, collate_fn_map: dict[Any, Callable[..., Any]] | None = None) -> Any:
    """The target's collation cannot be extended with a function for each type."""
    first, functions = batch[0], collate_fn_map or {}
    function = functions.get(type(first))
    function = function or next((found for kind, found in functions.items() if isinstance(first, kind)), None)
    if function:
        return function(batch, collate_fn_map=functions)
    if isinstance(first, Mapping):
        fields = {key: collate([item[key] for item in batch], collate_fn_map=functions) for key in first}
        return _same_container(first, fields)
    if isinstance(first, Sequence):
        if any(len(item) != len(first) for item in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        return _same_container(first, [collate(column, collate_fn_map=functions) for column in zip(*batch)])
    raise TypeError(default_collate_err_msg_format.format(type(first)))


def default_collate(batch: Sequence[Any]) -> Any:
    """Gives tensors, with float64 for Python floats, and keeps the types of containers."""
    return collate(batch, collate_fn_map=default_collate_fn_map)


def default_convert(data: Any) -> Any:
    """Turns the numeric arrays of one sample into tensors, and keeps the types of containers."""
    if isinstance(data, (np.ndarray, np.generic)):
        return data if data.dtype.kind in "SUO" else as_tensor(data)
    if isinstance(data, Mapping):
        return _same_container(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _same_container(data, [default_convert(item) for item in data])
    return data
