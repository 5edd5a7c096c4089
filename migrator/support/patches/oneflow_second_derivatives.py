"""OneFlow operators whose gradient has no gradient, written with ones that have."""

from __future__ import annotations

import itertools
import operator
from typing import Any, Callable

from ..backend import ON_ONEFLOW, Tensor, native
from ..backend.common.higher_derivatives import (
    ATAN2_WAY,
    LOG10_WAY,
    as_linear_view,
    by_formulas,
    clamp_by_where,
    instead,
    narrow_by_slice,
)
from ..backend.common.registry import original
from .added_members import patch_attribute
from .installing import beneath_patches
from .recorded_operators import replace_in_graph

if ON_ONEFLOW:
    from ..backend.oneflow.tensor_attributes import Attributes


def _split_by_slices(input: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    sizes = split_size_or_sections
    if isinstance(sizes, int):
        sizes = [sizes] * -(-input.shape[dim] // sizes)
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(narrow_by_slice(input, dim, start, size) for start, size in zip(starts, sizes))


def _chunk_by_slices(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    return _split_by_slices(input, -(-input.shape[dim] // chunks), dim)


def _unbind_by_slices(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(piece.squeeze(dim) for piece in _split_by_slices(input, 1, dim))


def _stack_by_cat(tensors: Any, dim: int = 0) -> Tensor:
    return native.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _hardswish_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """The native second derivative is wrong."""
    return native.where(x >= 3, grad, grad * (x / 3 + 0.5)).masked_fill(x <= -3, 0)


def _extreme_way(loses: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    """For `maximum` and `minimum`. Equal operands get half of the gradient each."""

    def share(grad: Tensor, own: Tensor, other: Tensor) -> Tensor:
        return native.where(own == other, grad / 2, grad).masked_fill(loses(own, other), 0)

    return by_formulas(share, lambda grad, left, right: share(grad, right, left))


def _gradient_with_history(input: Tensor) -> Tensor | None:
    held = original(Tensor, "grad").__get__(input)
    detached, assigned = getattr(input, "_gradient_in_graph", (None, None))
    return assigned if held is detached else held


def _set_gradient_with_history(target: Tensor, value: Tensor | None) -> None:
    """OneFlow's own `grad` keeps only the values of what is assigned to it."""
    own = original(Tensor, "grad")
    own.__set__(target, value)
    in_graph = value is not None and value.requires_grad
    Attributes.of(target)["_gradient_in_graph"] = (own.__get__(target), value) if in_graph else (None, None)


@beneath_patches
def allow_oneflow_second_derivatives() -> None:
    replace_in_graph(
        {
            "atan2": ATAN2_WAY,
            "chunk": instead(_chunk_by_slices),
            "clamp": clamp_by_where,
            "clip": clamp_by_where,
            "diagonal": as_linear_view,
            "hardswish": by_formulas(_hardswish_gradient),
            "log10": LOG10_WAY,
            "maximum": _extreme_way(operator.lt),
            "minimum": _extreme_way(operator.gt),
            "narrow": instead(narrow_by_slice),
            "split": instead(_split_by_slices),
            "stack": instead(_stack_by_cat),
            "unbind": instead(_unbind_by_slices),
        }
    )
    original(Tensor, "grad")
    patch_attribute("grad", _gradient_with_history, _set_gradient_with_history)
