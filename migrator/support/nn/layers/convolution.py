"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Callable

from ...backend import (
    NativeConv1d,
    NativeConv2d,
    NativeConv3d,
    NativeConvTranspose1d,
    NativeConvTranspose2d,
    NativeConvTranspose3d,
    Tensor,
)
from ...backend.common.features import UNNAMED_OPTIONS, uses
from ...backend.common.registry import optional
from ..functional.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from ..functional.padding import pad
from ..modules.module import Module
from ..modules.parameter import new_parameter
from .linear import fill_by_fan_in


def modules_ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    """Make a function that repeats a number `n` times and keeps a sequence."""
    return lambda x: tuple(x) if isinstance(x, Iterable) else (x,) * n


def modules_single(x: Any) -> tuple[Any, ...]:
    """A number as a tuple of one."""
    return modules_ntuple(1)(x)


def modules_pair(x: Any) -> tuple[Any, ...]:
    """A number as a tuple of two."""
    return modules_ntuple(2)(x)


def modules_triple(x: Any) -> tuple[Any, ...]:
    """A number as a tuple of three."""
    return modules_ntuple(3)(x)


def modules_quadruple(x: Any) -> tuple[Any, ...]:
    """A number as a tuple of four."""
    return modules_ntuple(4)(x)


def modules_reverse_repeat_tuple(t: Any, n: int) -> tuple[Any, ...]:
    """Turn a convolution's padding into the argument of `pad`."""
    return tuple(item for item in reversed(t) for _ in range(n))


def _check_conv_options(
    in_channels: int, out_channels: int, groups: int, padding: Any, stride: Any, mode: str
) -> None:
    if groups <= 0:
        raise ValueError("groups must be a positive integer")
    for name, channels in (("in_channels", in_channels), ("out_channels", out_channels)):
        if channels % groups:
            raise ValueError(f"{name} must be divisible by groups")
    if isinstance(padding, str) and padding not in ("same", "valid"):
        raise ValueError(f"Invalid padding string {padding!r}, should be 'same' or 'valid'")
    if padding == "same" and any(step != 1 for step in stride):
        raise ValueError("padding='same' is not supported for strided convolutions")
    if mode not in ("zeros", "reflect", "replicate", "circular"):
        raise ValueError(f"padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', not {mode!r}")


def _padding_of_each_side(padding: Any, kernel_size: Any, dilation: Any) -> Any:
    if not isinstance(padding, str):
        return modules_reverse_repeat_tuple(padding, 2)
    totals = [gap * (size - 1) if padding == "same" else 0 for size, gap in zip(kernel_size, dilation)]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]


class _ConvNd(Module):
    """The base of the convolutions, with PyTorch's attributes, weight layout and default initialisation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        transposed: bool,
        output_padding: Any,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        _check_conv_options(in_channels, out_channels, groups, padding, stride, padding_mode)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.transposed = transposed
        self.output_padding = output_padding
        self.groups = groups
        self.padding_mode = padding_mode
        self._reversed_padding_repeated_twice = _padding_of_each_side(padding, kernel_size, dilation)
        first, second = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        self.weight = new_parameter((first, second // groups, *kernel_size), device, dtype)
        self.register_parameter("bias", new_parameter((out_channels,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fill_by_fan_in(math.prod(tuple(self.weight.shape)[1:]), self.weight, self.bias)

    def extra_repr(self) -> str:
        parts = [
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, stride={self.stride}"
        ]
        for name, default in (("padding", 0), ("dilation", 1), ("output_padding", 0), ("groups", 1)):
            value = getattr(self, name)
            if set(modules_single(value)) != {default}:
                parts.append(f"{name}={value}")
        if self.bias is None:
            parts.append("bias=False")
        if self.padding_mode != "zeros":
            parts.append(f"padding_mode={self.padding_mode}")
        return ", ".join(parts)


class _Convolution(_ConvNd):
    _spatial_rank: int
    _convolve: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        spread = modules_ntuple(type(self)._spatial_rank)
        padding = padding if isinstance(padding, str) else spread(padding)
        geometry = (spread(kernel_size), spread(stride), padding, spread(dilation), False, spread(0))
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode == "zeros":
            return self._convolve(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        pad_by_mode = optional(pad, uses("padding_mode") or UNNAMED_OPTIONS)
        padded = pad_by_mode(input, self._reversed_padding_repeated_twice, mode=self.padding_mode)
        return self._convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Convolution, NativeConv1d):
    """Has PyTorch's name, attributes, padding modes and default initialisation."""

    _spatial_rank = 1
    _convolve = staticmethod(conv1d)


class Conv2d(_Convolution, NativeConv2d):
    """Has PyTorch's name, attributes, padding modes and default initialisation."""

    _spatial_rank = 2
    _convolve = staticmethod(conv2d)


class Conv3d(_Convolution, NativeConv3d):
    """Has PyTorch's name, attributes, padding modes and default initialisation."""

    _spatial_rank = 3
    _convolve = staticmethod(conv3d)


class _ConvTransposeNd(_ConvNd):
    """The base of the transposed convolutions, which works out the padding for an `output_size`."""

    def _output_padding(
        self,
        input: Tensor,
        output_size: Any,
        stride: Any,
        padding: Any,
        kernel_size: Any,
        num_spatial_dims: int,
        dilation: Any = None,
    ) -> Any:
        if output_size is None:
            return modules_single(self.output_padding)
        if len(output_size) not in (num_spatial_dims, input.ndim):
            raise ValueError(f"output_size must have {num_spatial_dims} or {input.ndim} elements")
        extra = []
        for axis in range(-num_spatial_dims, 0):
            reach = (1 if dilation is None else dilation[axis]) * (kernel_size[axis] - 1) + 1
            smallest = (input.shape[axis] - 1) * stride[axis] - 2 * padding[axis] + reach
            if not smallest <= output_size[axis] < smallest + stride[axis]:
                raise ValueError(
                    f"requested an output size of {output_size[axis]}, "
                    f"but valid sizes range from {smallest} to {smallest + stride[axis] - 1}"
                )
            extra.append(output_size[axis] - smallest)
        return extra


class _TransposedConvolution(_ConvTransposeNd):
    _spatial_rank: int
    _convolve: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {type(self).__name__}')
        spread = modules_ntuple(type(self)._spatial_rank)
        geometry = [*map(spread, (kernel_size, stride, padding, dilation)), True, spread(output_padding)]
        rest: list[Any] = [*geometry, groups, bias, padding_mode, device, dtype]
        super().__init__(in_channels, out_channels, *rest)

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self.output_padding
        if output_size is not None:
            rank = self._spatial_rank
            extra = self._output_padding(
                input, output_size, stride, padding, self.kernel_size, rank, dilation
            )
        return self._convolve(input, self.weight, self.bias, stride, padding, extra, self.groups, dilation)


class ConvTranspose1d(_TransposedConvolution, NativeConvTranspose1d):
    """Has PyTorch's name, positional order, attributes and default initialisation."""

    _spatial_rank = 1
    _convolve = staticmethod(conv_transpose1d)


class ConvTranspose2d(_TransposedConvolution, NativeConvTranspose2d):
    """Has PyTorch's name, positional order, attributes and default initialisation."""

    _spatial_rank = 2
    _convolve = staticmethod(conv_transpose2d)


class ConvTranspose3d(_TransposedConvolution, NativeConvTranspose3d):
    """Has PyTorch's name, positional order, attributes and default initialisation."""

    _spatial_rank = 3
    _convolve = staticmethod(conv_transpose3d)
