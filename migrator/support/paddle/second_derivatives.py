"""Paddle operators whose gradient has no gradient, or none after the second."""

from __future__ import annotations

import math
from typing import Any, Callable

import paddle

from ..linked import (
    ATAN2_WAY,
    LOG10_WAY,
    SECOND_DERIVATIVES,
    Tensor,
    _all_with_gradients,
    _needs_any_order,
    as_bilinear,
    as_linear,
    as_linear_view,
    attach_backward,
    beneath_patches,
    by_formulas,
    clamp_by_where,
    instead,
    narrow_by_slice,
    on_import,
    original,
    replace_in_graph,
    when_recorded,
)


def _flatten_by_reshape(x: Tensor, start_axis: int = 0, stop_axis: int = -1, **names: int) -> Tensor:
    shape = list(x.shape) or [1]
    start, stop = (
        names.get("start_dim", start_axis) % len(shape),
        names.get("end_dim", stop_axis) % len(shape),
    )
    return paddle.reshape(x, [*shape[:start], math.prod(shape[start : stop + 1]), *shape[stop + 1 :]])


def _softplus_gradient(
    grad: Tensor, x: Tensor, beta: float = 1, threshold: float = 20, name: Any = None
) -> Tensor:
    return paddle.where(x * beta > threshold, grad, grad * paddle.nn.functional.sigmoid(x * beta))


def _no_slope(grad: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return paddle.zeros_like(grad)


def _join_way(own: Callable[..., Tensor], tensors: Any, *args: Any, **kwargs: Any) -> Tensor:
    """The second derivative fails unless each piece has a gradient."""
    return own(_all_with_gradients(list(tensors)), *args, **kwargs)


def _product_way(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """The second derivative crashes where the left operand is broadcast."""
    batches = [list(operand.shape)[:-2] for operand in args[:2]]
    is_plain = len(batches) < 2 or "out" in kwargs or not batches[1] or batches[0] == batches[1]
    return own(*args, **kwargs) if is_plain else as_bilinear(own, *args, **kwargs)


def _unbind_by_subscripts(input: Tensor, axis: int = 0, dim: int | None = None) -> list[Tensor]:
    axis = (axis if dim is None else dim) % input.ndim
    return [input[(slice(None),) * axis + (index,)] for index in range(input.shape[axis])]


def _base_gradient(grad: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    lower = paddle.where(exponent == 0, exponent, exponent - 1)
    return grad * exponent * paddle.pow(base, lower)


def _exponent_gradient(grad: Tensor, base: Tensor, exponent: Tensor) -> Tensor:
    logarithm = paddle.where(base == 0, paddle.ones_like(base), base).log()
    return grad * paddle.pow(base, exponent) * logarithm


def _quotient_way(swapped: bool = False) -> Callable[..., Tensor]:
    if swapped:
        return by_formulas(lambda grad, y, x: -(grad / y) * (x / y), lambda grad, y, x: grad / y)
    return by_formulas(lambda grad, x, y: grad / y, lambda grad, x, y: -(grad / y) * (x / y))


def _power_way(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    if all(isinstance(arg, Tensor) for arg in args):
        return by_formulas(_base_gradient, _exponent_gradient)(own, *args, **kwargs)
    return own(*args, **kwargs)


def native_arithmetic(owner: Any, name: str) -> Any:
    """Division has no third derivative."""
    own = original(owner, name)
    if SECOND_DERIVATIVES and name in ("__truediv__", "__rtruediv__"):
        return when_recorded(_quotient_way(name == "__rtruediv__"), own)
    return own


_own_getitem = original(Tensor, "__getitem__")
_own_setitem = original(Tensor, "__setitem__")


def getitem_at_any_order(input: Tensor, key: Any) -> Tensor:
    """A slice with a step has no second derivative."""
    parts = key if isinstance(key, tuple) else (key,)
    has_step = any(isinstance(part, slice) and part.step not in (None, 1) for part in parts)
    return as_linear(_own_getitem, input, key) if has_step else _own_getitem(input, key)


def setitem_at_any_order(target: Tensor, key: Any, value: Any) -> None:
    """A write has no second derivative, so the target gets the history of a written copy."""
    if not (isinstance(value, Tensor) and value.dtype == target.dtype and _needs_any_order(target, value)):
        return _own_setitem(target, key, value)

    def written(base: Tensor, part: Tensor) -> Tensor:
        copy = base.clone()
        _own_setitem(copy, key, part)
        return copy

    result, memory = as_linear(written, target, value), target.detach()
    _own_setitem(memory, ..., result.detach())
    return target._inplace_assign(attach_backward([result], [memory], lambda grad: [grad])[0])


@beneath_patches
def _allow_second_derivatives() -> None:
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
            "expand_as": instead(lambda x, y, name=None: paddle.expand(x, y.shape)),
            "flatten": instead(_flatten_by_reshape),
            "log10": LOG10_WAY,
            "matmul": _product_way,
            "narrow": instead(narrow_by_slice),
            "pow": _power_way,
            "unbind": instead(_unbind_by_subscripts),
        }
    )


@on_import
def _allow_second_derivatives_if_needed() -> None:
    if SECOND_DERIVATIVES:
        _allow_second_derivatives()
