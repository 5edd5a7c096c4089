"""Tensor attributes that OneFlow lacks, or has with another meaning."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np
import oneflow as flow

from ..linked import (
    VIEWS,
    Tensor,
    attribute,
    called_from_migrated_code,
    declare_leaf,
    native_detach,
    no_grad,
    note_detached,
    on_import,
    op,
    original,
    overwrite,
    prepare_write,
    refuse,
    settle,
    shared,
    without_offset,
)

Size = flow.Size
SIZE_TYPES = (flow.Size,)


@attribute("data")
def data(input: Tensor) -> Tensor:
    """`data` can be assigned on a result in the graph too."""
    alias = native_detach(input)
    if input.requires_grad:
        _Attributes.of(alias)["_memory"] = _Attributes.of(input).setdefault("_memory", object())
    return note_detached(alias, input)


def _has_live_alias(target: Tensor, memory: Any) -> bool:
    return VIEWS.of(target) is not None or any(
        entry[1].get("_memory", entry) is memory and entry[0] is not target and sys.getrefcount(entry[0]) > 2
        for entry in list(_Attributes.by_tensor.values())
    )


def _rebind_leaf(target: Tensor, value: Tensor, memory: Any) -> None:
    """OneFlow's own assignment drops the gradient, and whatever earlier uses would add to it.

    So a leaf that is in use takes the values in place, if no alias can tell.
    """
    alike = value.shape == target.shape and value.dtype == target.dtype and value.device == target.device
    in_use = alike and target.grad_fn is not None and flow.is_grad_enabled()
    if in_use and not (hasattr(value, "_memory") or VIEWS.of(value) or _has_live_alias(target, memory)):
        with no_grad():
            overwrite(target, value)
        return
    if value.storage_offset():
        warnings.warn(
            "TODO(migrate): M103 OneFlow copies this view, as it starts inside its base, so later writes to "
            "one do not reach the other; copy the values again after such a write",
            stacklevel=4,
        )
    gradient = target.grad if alike else None
    original(Tensor, "data").__set__(target, without_offset(value))
    if gradient is not None:
        target.grad = gradient


def set_data(target: Tensor, value: Tensor) -> None:
    """Point a tensor at the memory of another. A result in the graph can only take its values."""
    memory = getattr(target, "_memory", None) if target.requires_grad else None
    if memory is not None and getattr(value, "_memory", None) is memory and value.shape == target.shape:
        return  # as after `x.data += 1`
    _Attributes.by_tensor.get(id(target), (target, {}))[1].pop("_memory", None)
    if target.is_leaf:
        _rebind_leaf(target, value, memory)
        return
    if value.shape != target.shape or value.dtype != target.dtype or VIEWS.of(target) is not None:
        refuse("OneFlow cannot give new data to this result; use `x + (new - x).detach()`")
    prepare_write([target])
    with no_grad():
        overwrite(target, value)


@op
def numpy(input: Tensor, *, force: bool = False) -> np.ndarray:
    """Takes `force`."""
    return input.numpy()


@op
def detach_(input: Tensor) -> Tensor:
    """OneFlow lacks it. Assigning `data` drops a tensor's history, but is allowed only on a leaf."""
    if not input.is_leaf:
        memory = native_detach(input)
        declare_leaf(input)
        original(Tensor, "data").__set__(input, memory)
    input.requires_grad = False
    return input


@op
def data_ptr(input: Tensor) -> int:
    """OneFlow tells the address of host memory only."""
    if input.is_cuda:
        refuse("OneFlow does not tell the address of GPU memory")
    return input.numpy().ctypes.data


@shared
class _Attributes:
    """What code has set on tensors, which have no `__dict__`. An entry goes once only it holds its tensor."""

    by_tensor: dict[int, tuple[Tensor, dict[str, Any]]] = {}
    limit = 8

    @classmethod
    def of(cls, tensor: Tensor) -> dict[str, Any]:
        if len(cls.by_tensor) > cls.limit:
            for key, entry in list(cls.by_tensor.items()):
                if sys.getrefcount(entry[0]) <= 2:
                    del cls.by_tensor[key]
            cls.limit = 2 * len(cls.by_tensor) + 8
        return cls.by_tensor.setdefault(id(tensor), (tensor, {}))[1]


def _get_attribute(self: Tensor, name: str) -> Any:
    entry = _Attributes.by_tensor.get(id(self))
    if entry is None or name not in entry[1]:
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
    return entry[1][name]


def _set_attribute(self: Tensor, name: str, value: Any) -> None:
    if name == "data" and called_from_migrated_code():
        set_data(self, value)
    elif hasattr(type(self), name) or type(self).__dictoffset__:
        original(Tensor, "__setattr__")(self, name, value)
    else:
        _Attributes.of(self)[name] = value


def _delete_attribute(self: Tensor, name: str) -> None:
    if _Attributes.of(self).pop(name, _Attributes) is _Attributes:
        original(Tensor, "__delattr__")(self, name)


def _clone(self: Tensor) -> Tensor:
    result = original(Tensor, "clone")(self)
    settle(self)
    return result


@on_import
def _patch_tensor_objects() -> None:
    """Tensors take attributes, and a copy of an array's memory is made when it is asked for."""
    for name, member in {
        "__setattr__": _set_attribute,
        "__delattr__": _delete_attribute,
        "clone": _clone,
    }.items():
        original(Tensor, name)
        setattr(Tensor, name, member)
    Tensor.__getattr__ = _get_attribute
