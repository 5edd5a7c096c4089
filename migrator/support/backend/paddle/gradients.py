"""Reading and assigning `grad` on Paddle."""

from __future__ import annotations

from typing import Any

import paddle

from ..common.attributes import attribute
from ..common.registry import original
from ..common.sizes import as_contiguous
from ..framework import Tensor


def separate_alias(tensor: Tensor) -> Tensor:
    """A tensor on the same memory, whose writes Paddle does not count and which it never empties."""
    if not (tensor.is_dense() and tensor._is_initialized() and tensor.is_contiguous()):
        return original(Tensor, "detach")(tensor)
    alias = paddle._C_ops.empty(tensor.shape, tensor.dtype, tensor.place)
    tensor._share_buffer_to(alias)
    return alias


class _GradientInGraph:
    """An assigned gradient that has a history, which Paddle's own `grad` cannot hold. It is never copied."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> Any:
        return type(None), ()


@attribute("grad")
def grad(input: Tensor) -> Tensor | None:
    """A gradient is outside the graph, can be written to, and keeps its values when `grad` is reset."""
    gradient = input.grad
    if gradient is None:
        return None
    assigned = vars(input).get("_gradient_in_graph")
    if assigned is not None and gradient._is_shared_buffer_with(assigned.tensor):
        return assigned.tensor
    alias = separate_alias(gradient)
    alias._gradient_of = input
    return alias


def set_grad(target: Tensor, value: Tensor | None) -> None:
    if value is not None and (value.shape != target.shape or value.dtype != target.dtype):
        raise RuntimeError("an assigned gradient must have the shape and the dtype of its tensor")
    value = None if value is None else as_contiguous(value)
    alias = None if value is None else separate_alias(value)
    if value is not None and not value.stop_gradient:
        target._gradient_in_graph = _GradientInGraph(value)
    else:
        vars(target).pop("_gradient_in_graph", None)
    if target.grad is not None:
        target.clear_gradient(False)
    if alias is not None:
        target._copy_gradient_from(alias)
