"""What `Module` and `Parameter` need to know about Paddle's own classes."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable

import paddle

from ..linked import Tensor, on_import

# Paddle's name for each of PyTorch's registries. Both names hold one object, so either API may be used.
_NATIVE_REGISTRIES = {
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


class _LayerBase(paddle.nn.Layer):
    # Paddle has properties of these names, which would hide the entries of `__dict__`.
    _modules: Any = None
    _non_persistent_buffers_set: Any = None


@on_import
def _trace_support_code_as_it_is() -> None:
    """`paddle.jit` rewrites the source of whatever it calls. This module must be traced unchanged."""
    stand_in = types.ModuleType(__name__)  # Paddle would search all that the real module imports
    stand_in.__file__ = sys._getframe().f_code.co_filename
    paddle.jit.ignore_module([stand_in])


def _as_callables(modules: Any) -> Any:
    """Hand a container's children back to `paddle.jit`, so that it captures their control flow."""
    return modules if paddle.in_dynamic_mode() else map(paddle.jit.dy2static.Call, modules)


def _native_layer_state(class_name: str) -> dict[str, Any]:
    return vars(paddle.nn.Layer(class_name.lower()))


def _accepts_native_keywords(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let Paddle's own code call a method of `Module` by Paddle's keywords."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **{_LAYER_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return call


def _start_parameter(parameter: Tensor, data: Tensor, requires_grad: bool) -> None:
    # Paddle's fused optimiser kernels ignore strides.
    paddle.nn.Parameter.__init__(parameter, data.detach().contiguous(), requires_grad)


def _start_tensor(tensor: Tensor, data: Tensor) -> None:
    paddle.Tensor.__init__(tensor)
    data.detach()._share_underline_tensor_to(tensor)


def _replace_data(tensor: Tensor, data: Tensor) -> None:
    """Give a tensor other memory, of any shape, dtype and device, and keep its identity."""
    data.detach().contiguous()._share_underline_tensor_to(tensor)


def _increment(counter: Tensor) -> None:
    paddle.increment(counter)


def _sum_of_squares(tensor: Tensor) -> Tensor:
    return paddle._C_ops.squared_l2_norm(tensor).reshape([])


def _scale_in_place(tensor: Tensor, factor: Tensor) -> None:
    paddle._C_ops.multiply_(tensor, factor)
