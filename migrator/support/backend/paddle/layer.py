"""What `Module` and `Parameter` need to know about Paddle's own classes."""

from __future__ import annotations

import functools
from typing import Any, Callable

import paddle

from ..framework import Tensor

# Paddle's name for each of PyTorch's registries. Both names hold one object, so either API may be used.
NATIVE_REGISTRIES = {
    "_modules": "_sub_layers",
    "_non_persistent_buffers_set": "_non_persistable_buffer_names_set",
    "_forward_hooks": "_forward_post_hooks",
    "_forward_hooks_with_kwargs": "_forward_post_hooks_with_kwargs_flag",
    "_forward_hooks_always_called": "_forward_post_hooks_always_called",
    "_forward_pre_hooks_with_kwargs": "_forward_pre_hooks_with_kwargs_flag",
}
_LAYER_KEYWORDS = {
    "include_sublayers": "recurse",
    "structured_name_prefix": "prefix",
    "persistable": "persistent",
}

NativeLayer = paddle.nn.Layer


class LayerBase(paddle.nn.Layer):
    # Paddle has properties of these names, which would hide the entries of `__dict__`.
    _modules: Any = None
    _non_persistent_buffers_set: Any = None


def as_callables(modules: Any) -> Any:
    """Hand a container's children back to `paddle.jit`, so that it captures their control flow."""
    return modules if paddle.in_dynamic_mode() else map(paddle.jit.dy2static.Call, modules)


def native_layer_state(class_name: str) -> dict[str, Any]:
    return vars(paddle.nn.Layer(class_name.lower()))


def accepts_native_keywords(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let Paddle's own code call a method of `Module` by Paddle's keywords."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **{_LAYER_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return call


def start_parameter(parameter: Tensor, data: Tensor, requires_grad: bool) -> None:
    paddle.nn.Parameter.__init__(parameter, data.detach(), requires_grad)
    vars(parameter).clear()  # `Parameter` has the same values


def start_tensor(tensor: Tensor, data: Tensor) -> None:
    paddle.Tensor.__init__(tensor)
    data.detach()._share_underline_tensor_to(tensor)


def replace_data(tensor: Tensor, data: Tensor) -> None:
    """Give a tensor other memory, of any shape, dtype and device, and keep its identity."""
    data.detach().contiguous()._share_underline_tensor_to(tensor)


def increment(counter: Tensor) -> None:
    paddle.increment(counter)


def sum_of_squares(tensor: Tensor) -> Tensor:
    return paddle._C_ops.squared_l2_norm(tensor).reshape([])


def scale_in_place(tensor: Tensor, factor: Tensor) -> None:
    paddle._C_ops.multiply_(tensor, factor)
