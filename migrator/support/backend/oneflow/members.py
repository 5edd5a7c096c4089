"""Tensor attributes that OneFlow lacks, or has with another meaning."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import oneflow as flow

from ...unsafe.errors import refuse
from ...unsafe.oneflow_symbols import declare_leaf
from ...unsafe.references import holders
from ..common.aliases import VIEWS, note_detached
from ..common.attributes import attribute
from ..common.grad_modes import no_grad
from ..common.registry import original
from ..framework import Tensor
from .primitives import native_detach, overwrite, prepare_write, without_offset

Size = flow.Size
SIZE_TYPES = (flow.Size,)


@attribute("data")
def data(input: Tensor) -> Tensor:
    """`data` can be assigned on a result in the graph too."""
    alias = native_detach(input)
    if input.requires_grad:
        Attributes.of(alias)["_memory"] = Attributes.of(input).setdefault("_memory", object())
    return note_detached(alias, input)


def _has_live_alias(target: Tensor, memory: Any) -> bool:
    return VIEWS.of(target) is not None or any(
        entry[1].get("_memory", entry) is memory and entry[0] is not target and holders(entry[0]) > 1
        for entry in list(Attributes.by_tensor.values())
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
    Attributes.by_tensor.get(id(target), (target, {}))[1].pop("_memory", None)
    if target.is_leaf:
        _rebind_leaf(target, value, memory)
        return
    if value.shape != target.shape or value.dtype != target.dtype or VIEWS.of(target) is not None:
        refuse("OneFlow cannot give new data to this result; use `x + (new - x).detach()`")
    prepare_write([target])
    with no_grad():
        overwrite(target, value)


def shared_array(input: Tensor) -> np.ndarray:
    return input.numpy()


def detach_in_place(input: Tensor) -> Tensor:
    """Cut a tensor from its graph in place. OneFlow can do that only by assigning `data` to a leaf."""
    if not input.is_leaf:
        memory = native_detach(input)
        declare_leaf(input)
        original(Tensor, "data").__set__(input, memory)
    input.requires_grad = False
    return input


def data_address(input: Tensor) -> int:
    """OneFlow tells the address of host memory only."""
    if input.is_cuda:
        refuse("OneFlow does not tell the address of GPU memory")
    return input.numpy().__array_interface__["data"][0]


class Attributes:
    """What code has set on tensors, which have no `__dict__`. An entry goes once only it holds its tensor."""

    by_tensor: dict[int, tuple[Tensor, dict[str, Any]]] = {}
    limit = 8

    @classmethod
    def of(cls, tensor: Tensor) -> dict[str, Any]:
        if len(cls.by_tensor) > cls.limit:
            for key, entry in list(cls.by_tensor.items()):
                if holders(entry[0]) <= 1:
                    del cls.by_tensor[key]
            cls.limit = 2 * len(cls.by_tensor) + 8
        return cls.by_tensor.setdefault(id(tensor), (tensor, {}))[1]


def memory_address(tensor: Tensor) -> int:
    """OneFlow tells no GPU address, so tied weights on a GPU count as separate."""
    return id(tensor) if tensor.is_cuda else tensor.detach().numpy().__array_interface__["data"][0]
