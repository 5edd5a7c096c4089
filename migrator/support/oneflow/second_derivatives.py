"""OneFlow operators whose gradient has no gradient, written with ones that have."""

from __future__ import annotations

import itertools
from typing import Any

import oneflow as flow

from ..linked import SECOND_DERIVATIVES, Tensor, narrow_by_slice, on_import, replace_in_graph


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
