"""What `Module` and `Parameter` need to know about OneFlow's own classes."""

from __future__ import annotations

from typing import Any, Callable

import oneflow as flow

from ..framework import Tensor
from .primitives import native_detach, without_offset

NATIVE_REGISTRIES: dict[str, str] = {}  # OneFlow's registries have PyTorch's names

NativeLayer = flow.nn.Module


def as_callables(modules: Any) -> Any:
    return modules


def native_layer_state(class_name: str) -> dict[str, Any]:
    return vars(flow.nn.Module())


def accepts_native_keywords(method: Callable[..., Any]) -> Callable[..., Any]:
    return method


def start_parameter(parameter: Tensor, data: Tensor, requires_grad: bool) -> None:
    flow.nn.Parameter.__init__(parameter, without_offset(native_detach(data)), requires_grad)


def start_tensor(tensor: Tensor, data: Tensor) -> None:
    flow.Tensor.__init__(tensor, 0)
    tensor.data = without_offset(native_detach(data))


def replace_data(tensor: Tensor, data: Tensor) -> None:
    """Give a tensor other memory, of any shape, dtype and device, and keep its identity."""
    tensor.data = without_offset(native_detach(data).contiguous())


def increment(counter: Tensor) -> None:
    counter.add_(1)


def sum_of_squares(tensor: Tensor) -> Tensor:
    return flow.square(tensor).sum()


def scale_in_place(tensor: Tensor, factor: Tensor) -> None:
    tensor.mul_(factor)
