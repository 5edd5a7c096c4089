"""Paddle operators whose gradient has no gradient, or none after the second."""

from __future__ import annotations

import math
from typing import Any, Callable

from ..backend import ON_PADDLE, Tensor, native
from ..backend.common.higher_derivatives import (
    ATAN2_WAY,
    LOG10_WAY,
    as_linear,
    as_linear_view,
    by_formulas,
    clamp_by_where,
    instead,
    narrow_by_slice,
)
from .installing import beneath_patches
from .recorded_operators import replace_in_graph

if ON_PADDLE:
    from ..backend.paddle.arithmetic import product_way
    from ..backend.paddle.recurrence import all_with_gradients


def _flatten_by_reshape(x: Tensor, start_axis: int = 0, stop_axis: int = -1, **names: int) -> Tensor:
    shape = list(x.shape) or [1]
    start, stop = (
        names.get("start_dim", start_axis) % len(shape),
        names.get("end_dim", stop_axis) % len(shape),
    )
    return native.reshape(x, [*shape[:start], math.prod(shape[start : stop + 1]), *shape[stop + 1 :]])


def _softplus_gradient(
    grad: Tensor, x: Tensor, beta: float = 1, threshold: float = 20, name: Any = None
) -> Tensor:
    return native.where(x * beta > threshold, grad, grad * native.nn.functional.sigmoid(x * beta))


def _no_slope(grad: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return native.zeros_like(grad)


def _join_way(own: Callable[..., Tensor], tensors: Any, *args: Any, **kwargs: Any) -> Tensor:
    """The second derivative fails unless each piece has a gradient."""
    return own(all_with_gradients(list(tensors)), *args, **kwargs)


def _unbind_by_subscripts(input: Tensor, axis: int = 0, dim: int | None = None) -> list[Tensor]:
    axis = (axis if dim is None else dim) % input.ndim
    return [input[(slice(None),) * axis + (index,)] for index in range(input.shape[axis])]


def _base_gradient(grad: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    lower = native.where(exponent == 0, exponent, exponent - 1)
    return grad * exponent * native.pow(base, lower)


def _exponent_gradient(grad: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    logarithm = native.where(base == 0, native.ones_like(base), base).log()
    return grad * native.pow(base, exponent) * logarithm


def _power_way(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    if all(isinstance(arg, Tensor) for arg in args):
        return by_formulas(_base_gradient, _exponent_gradient)(own, *args, **kwargs)
    return own(*args, **kwargs)


@beneath_patches
def allow_paddle_second_derivatives() -> None:
    gradients = {
        "acosh": lambda grad, x: grad * (x * x - 1).rsqrt(),
        "asin": lambda grad, x: grad * (1 - x * x).rsqrt(),
        "asinh": lambda grad, x: grad * (x * x + 1).rsqrt(),
        "atan": lambda grad, x: grad / (x * x + 1),
        "atanh": lambda grad, x: grad / (1 - x * x),
        "cosh": lambda grad, x: grad * x.sinh(),
        "erf": lambda grad, x: grad * (-x * x).exp() * (2 / math.sqrt(math.pi)),
        "expm1": lambda grad, x: grad * x.exp(),
        "log1p": lambda grad, x: grad / (x + 1),
        "log2": lambda grad, x: grad / (x * math.log(2)),
        "reciprocal": lambda grad, x: -grad * x.reciprocal().square(),
        "rsqrt": lambda grad, x: grad * -0.5 * x.rsqrt().pow(3),
        "sinh": lambda grad, x: grad * x.cosh(),
        "softplus": _softplus_gradient,
        "sqrt": lambda grad, x: grad / (x.sqrt() * 2),
        "square": lambda grad, x: grad * x * 2,
        "tan": lambda grad, x: grad * (x.tan().square() + 1),
    }
    replace_in_graph(
        {name: by_formulas(gradient) for name, gradient in gradients.items()}
        | dict.fromkeys(("ceil", "floor", "round", "trunc"), by_formulas(_no_slope))
        | dict.fromkeys(("cat", "concat", "stack"), _join_way)
        | dict.fromkeys(("cumsum", "roll", "tril", "triu"), as_linear)
        | {
            "atan2": ATAN2_WAY,
            "clip": clamp_by_where,
            "diagonal": as_linear_view,
            "expand_as": instead(lambda x, y, name=None: native.expand(x, y.shape)),
            "flatten": instead(_flatten_by_reshape),
            "log10": LOG10_WAY,
            "matmul": product_way,
            "narrow": instead(narrow_by_slice),
            "pow": _power_way,
            "unbind": instead(_unbind_by_subscripts),
        }
    )
