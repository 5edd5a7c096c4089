"""OneFlow operators whose gradient has no gradient, written with ones that have."""

from __future__ import annotations

import itertools
from typing import Any

import oneflow as flow

from ..linked import (
    SECOND_DERIVATIVES,
    Tensor,
    _Attributes,
    narrow_by_slice,
    on_import,
    original,
    patch_attribute,
    replace_in_graph,
)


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
    return flow.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _clamp_by_where(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    limited = flow._C.clamp(input.detach(), min, max)
    return flow.where(limited == input, input, limited)


def _gradient_with_history(input: Tensor) -> Tensor | None:
    held = original(Tensor, "grad").__get__(input)
    detached, assigned = getattr(input, "_gradient_in_graph", (None, None))
    return assigned if held is detached else held


def _set_gradient_with_history(target: Tensor, value: Tensor | None) -> None:
    """OneFlow's own `grad` keeps only the values of what is assigned to it."""
    own = original(Tensor, "grad")
    own.__set__(target, value)
    in_graph = value is not None and value.requires_grad
    _Attributes.of(target)["_gradient_in_graph"] = (own.__get__(target), value) if in_graph else (None, None)


@on_import
def _allow_second_derivatives() -> None:
    replacements = {
        "narrow": narrow_by_slice,
        "split": _split_by_slices,
        "chunk": _chunk_by_slices,
        "unbind": _unbind_by_slices,
        "stack": _stack_by_cat,
        "clamp": _clamp_by_where,
        "clip": _clamp_by_where,
    }
    for name, replacement in replacements.items() if SECOND_DERIVATIVES else ():
        replace_in_graph(name, replacement)
    if SECOND_DERIVATIVES:
        original(Tensor, "grad")
        patch_attribute("grad", _gradient_with_history, _set_gradient_with_history)
