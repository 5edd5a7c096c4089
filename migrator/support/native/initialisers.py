"""Initial values as PyTorch draws them."""

from __future__ import annotations

import math
from typing import Any

from ..backend.framework import native


def _fans_of(weight: Any) -> tuple[int, int]:
    field = math.prod(tuple(weight.shape)[2:])
    return weight.shape[1] * field, weight.shape[0] * field


def reset_weight_and_bias(layer: Any) -> None:
    """PyTorch's default for linear and convolutional layers."""
    bound = 1 / math.sqrt(_fans_of(layer.weight)[0] or 1)
    for parameter in (layer.weight, layer.bias):
        if parameter is not None:
            parameter.data.uniform_(-bound, bound)


def _draw_with_deviation(tensor: Any, deviation: float, uniform: bool) -> Any:
    with native.no_grad():
        bound = math.sqrt(3) * deviation
        tensor.uniform_(-bound, bound) if uniform else tensor.normal_(0.0, deviation)
    return tensor


def _kaiming_deviation(tensor: Any, a: float, mode: str, nonlinearity: str) -> float:
    gains = {"relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + a * a)), "tanh": 5 / 3, "selu": 0.75}
    return gains.get(nonlinearity, 1) / math.sqrt(_fans_of(tensor)[("fan_in", "fan_out").index(mode)])


def init_kaiming_normal_(
    tensor: Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Any:
    """The fan-in of a matrix is its second axis."""
    return _draw_with_deviation(tensor, _kaiming_deviation(tensor, a, mode, nonlinearity), uniform=False)


def init_kaiming_uniform_(
    tensor: Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Any:
    """The fan-in of a matrix is its second axis."""
    return _draw_with_deviation(tensor, _kaiming_deviation(tensor, a, mode, nonlinearity), uniform=True)


def init_xavier_normal_(tensor: Any, gain: float = 1.0) -> Any:
    """The tensor stays on its device, and is returned."""
    return _draw_with_deviation(tensor, gain * math.sqrt(2 / sum(_fans_of(tensor))), uniform=False)


def init_xavier_uniform_(tensor: Any, gain: float = 1.0) -> Any:
    """The tensor stays on its device, and is returned."""
    return _draw_with_deviation(tensor, gain * math.sqrt(2 / sum(_fans_of(tensor))), uniform=True)
