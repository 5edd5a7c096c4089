"""Identity and the fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from ...backend import NativeLinear, Tensor
from ..functional.convolution import bilinear, linear
from ..functional.init import init_uniform_
from ..modules.module import Module
from ..modules.parameter import new_parameter


def fill_by_fan_in(fan_in: int, *tensors: Tensor | None) -> None:
    """PyTorch's default for weights and biases: uniform within 1 / sqrt(fan_in)."""
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    for tensor in tensors:
        if tensor is not None and 0 not in tuple(tensor.shape):
            init_uniform_(tensor, -bound, bound)


class Identity(Module):
    """The target's layer lacks PyTorch's module API."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Module, NativeLinear):
    """Has PyTorch's [out, in] weight and default initialisation, and takes inputs of any rank."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.weight = new_parameter((out_features, in_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fill_by_fan_in(self.weight.shape[1], self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"
        )


class NonDynamicallyQuantizableLinear(Linear):
    """The class of an attention layer's output projection, which checks on class names can see."""


class Bilinear(Module):
    """Has PyTorch's bias shape and default initialisation, and takes inputs of any rank."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in1_features = in1_features
        self.in2_features = in2_features
        self.out_features = out_features
        self.weight = new_parameter((out_features, in1_features, in2_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fill_by_fan_in(self.weight.shape[1], self.weight, self.bias)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in1_features={self.in1_features}, in2_features={self.in2_features}"
        return f"{sizes}, out_features={self.out_features}, bias={self.bias is not None}"
