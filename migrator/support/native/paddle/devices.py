"""Devices, moves and typed tensors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import paddle


class device_named(str):
    """Paddle's name for a device, with `type` and `index`. `cuda` is any kind of accelerator."""

    def __new__(cls, type: Any = None, index: int | None = None) -> device_named:
        name = f"cuda:{type}" if isinstance(type, int) else str(type or "cpu")
        kind, _, number = name.removeprefix("Place(").removesuffix(")").partition(":")
        accelerator, _, current = paddle.get_device().partition(":")
        kind = accelerator if kind == "cuda" else kind
        number = number or (current if index is None else str(index))
        return super().__new__(cls, "cpu" if kind == "cpu" else f"{kind}:{number}")

    @property
    def type(self) -> str:
        return "cpu" if self == "cpu" else "cuda"

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return None if self == "cpu" else int(self.partition(":")[2])


class _MoveInGraph(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context: Any, tensor: Any, device: str) -> Any:
        context.home = device_named(tensor.place)
        return tensor.detach().to(device)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient.to(context.home)


def move(
    input: Any, *args: Any, device: Any = None, dtype: Any = None, copy: bool = False, **hints: Any
) -> Any:
    """`to`. A moved tensor stays in the graph, and a layer's integer buffers keep their dtype."""
    if not isinstance(input, (paddle.Tensor, paddle.nn.Layer, paddle.pir.Value)):
        given = {"device": device, "dtype": dtype, "copy": copy or None}
        return input.to(*args, **hints, **{name: value for name, value in given.items() if value is not None})
    for argument in args:
        if isinstance(argument, paddle.Tensor):
            device, dtype = argument.place, argument.dtype
        elif isinstance(argument, paddle.dtype):
            dtype = argument
        elif argument is float or argument is int:
            dtype = paddle.float64 if argument is float else paddle.int64
        elif not isinstance(argument, bool):
            device = argument
    copy = copy or [each for each in args if isinstance(each, bool)][1:] == [True]  # after `non_blocking`
    if isinstance(input, paddle.Tensor) and type(device) is type(input.place) and input.place._equals(device):
        device = None
    device = device if device is None else device_named(device)
    if isinstance(input, paddle.nn.Layer):
        paddle.nn.Layer._to_impl(input, dtype=dtype, floating_only=True)
        return input.to(device)
    if dtype is not None and dtype != input.dtype:
        keeps_graph = any(word in str(dtype).lower() for word in ("float", "complex"))
        input = (input if keeps_graph else input.detach()).astype(dtype)
    if device is None or not paddle.in_dynamic_mode() or device == device_named(input.place):
        return input.clone() if copy else input
    return input.to(device) if input.stop_gradient else _MoveInGraph.apply(input, device)


def cast_like(input: Any, kind: Any) -> Any:
    """`type`, which takes a dtype or a typed constructor such as `FloatTensor`."""
    return move(input, kind if isinstance(kind, paddle.dtype) else _sample_of(kind, paddle.get_device()))


@functools.cache
def _sample_of(constructor: Any, current_device: str) -> Any:
    return constructor([0])


def typed_tensor(dtype: str, *args: Any) -> Any:
    """`FloatTensor(...)` and the like: whole numbers are sizes, and data is cast."""
    is_size = type(args[0]).__name__ == "Size"
    if is_size or isinstance(args[0], (int, np.integer)):
        return paddle.zeros(list(args[0] if is_size else args), dtype, device="cpu")
    if isinstance(args[0], paddle.Tensor):
        return args[0]
    values = [each.item() if isinstance(each, paddle.Tensor) else each for each in args[0]]
    data = args[0] if isinstance(args[0], np.ndarray) else values
    return paddle.to_tensor(np.asarray(data).astype(dtype), place="cpu")


def typed_constructor(dtype: str, device: str = "cpu") -> Any:
    """`FloatTensor` and the like, as a value. Paddle's own keep an array's dtype."""
    return lambda *args: typed_tensor(dtype, *args).to(device_named(device))


def tensor_on_array(array: np.ndarray) -> Any:
    """`from_numpy`, which shares the array's memory."""
    return paddle.from_dlpack(array) if array.flags.writeable else paddle.to_tensor(array, place="cpu")


def array_on_tensor(input: Any) -> Any:
    """`numpy()`, which shares the tensor's memory."""
    return np.from_dlpack(input.detach()) if isinstance(input, paddle.Tensor) else input.numpy()


def contiguous(input: Any) -> Any:
    """`contiguous`, which leaves a view where it is."""
    is_strided = isinstance(input, paddle.Tensor) and not input.is_contiguous()
    return (input.clone() if is_strided else input).contiguous()


def kept_grad(input: Any) -> Any:
    """`grad`, as a tensor that keeps its values when the gradient is cleared."""
    gradient = input.grad
    if not isinstance(input, paddle.Tensor) or gradient is None:
        return gradient
    kept = paddle.Tensor()
    kept.get_tensor()._share_data_with(gradient.get_tensor())
    return kept


class _CudnnFlags:
    benchmark = deterministic = False

    def __setattr__(self, name: str, value: bool) -> None:
        vars(self)[name] = value
        if paddle.is_compiled_with_cuda():
            flag = "exhaustive_search" if name == "benchmark" else name
            paddle.set_flags({f"FLAGS_cudnn_{flag}": bool(value)})


cudnn_flags = _CudnnFlags()
