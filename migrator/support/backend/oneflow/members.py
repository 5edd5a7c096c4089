"""Tensor attributes that OneFlow lacks, or has with another meaning."""

from __future__ import annotations

import warnings
from typing import Any, Callable

import numpy as np
import oneflow as flow

from ...unsafe.errors import refuse
from ...unsafe.oneflow_symbols import declare_leaf
from ..common.aliases import VIEWS, note_detached
from ..common.attributes import attribute
from ..common.features import uses
from ..common.grad_modes import no_grad
from ..common.registry import original
from ..common.swapped_data import note_data_read, note_new_data
from ..common.tensor_notes import noted, notes_on
from ..framework import Tensor
from .graph_nodes import node_key, node_of
from .primitives import native_detach, overwrite, prepare_write, without_offset
from .tensor_attributes import Attributes

Size = flow.Size
SIZE_TYPES = (flow.Size,)


@attribute("data")
def data(input: Tensor) -> Tensor:
    """`data` can be assigned on a result in the graph too."""
    alias = native_detach(input)
    if uses("a data swap"):
        note_data_read(input)
    if input.requires_grad:
        Attributes.of(alias)["_memory"] = Attributes.of(input).setdefault("_memory", object())
    return note_detached(alias, input)


def _rebind_leaf(target: Tensor, value: Tensor) -> None:
    """OneFlow's own assignment drops the gradient and some hooks, and forgets earlier uses."""
    alike = value.shape == target.shape and value.dtype == target.dtype and value.device == target.device
    if uses("a data swap") and target.requires_grad:
        note_new_data(target, native_detach(target), value)
    if value.storage_offset():
        warnings.warn(
            "TODO(migrate): M103 OneFlow copies this view, as it starts inside its base, so later writes to "
            "one do not reach the other; copy the values again after such a write",
            stacklevel=4,
        )
    gradient = target.grad if alike else None
    if alike and target.requires_grad and node_of(target) is not None:
        forward_late_gradients(target, lambda: target)
        target.grad = None
    original(Tensor, "data").__set__(target, without_offset(value))
    if gradient is not None:
        target.grad = gradient
    for hook in noted(target).get("after_accumulation", ()) if target.requires_grad else ():
        target._register_post_grad_accumulation_hook(hook)


def forward_late_gradients(leaf: Tensor, owner: Callable[[], Any]) -> None:
    """A leaf is about to get a new record of its gradient, and earlier uses go on adding to the old one."""

    def forward(total: Tensor) -> Tensor:
        if (held := owner()) is not None:
            with no_grad():
                held.grad = total.clone() if held.grad is None else held.grad + total
        return flow.zeros_like(total)

    leaf._register_post_grad_accumulation_hook(forward)
    notes_on(leaf)["earlier node"] = node_key(node_of(leaf))


def set_data(target: Tensor, value: Tensor) -> None:
    """Point a tensor at the memory of another. A result in the graph can only take its values."""
    memory = Attributes.find(target).get("_memory") if target.requires_grad else None
    if memory is not None and Attributes.find(value).get("_memory") is memory and value.shape == target.shape:
        return  # as after `x.data += 1`
    Attributes.find(target).pop("_memory", None)
    if target.is_leaf:
        _rebind_leaf(target, value)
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


def memory_address(tensor: Tensor) -> int:
    """OneFlow tells no GPU address, so tied weights on a GPU count as separate."""
    return id(tensor) if tensor.is_cuda else tensor.detach().numpy().__array_interface__["data"][0]
