"""Bringing tensors and numbers to a common dtype."""

from __future__ import annotations

from typing import Any

from ..backend import ACCELERATOR_COUNT, TENSOR_TYPES, Tensor, cast, moved, on_accelerator, place_of
from .creation import full
from .dtypes import result_type


def promote(*operands: Any) -> tuple[Tensor, ...]:
    """Turn tensors and numbers into tensors of PyTorch's common dtype. Numbers become 0-d."""
    dtype = getattr(operands[0], "dtype", None)
    for operand in operands:
        if not isinstance(operand, TENSOR_TYPES) or operand.dtype is not dtype:
            return operands_as(result_type(*operands), *operands)
    if ACCELERATOR_COUNT and not all(operand.ndim for operand in operands):
        return operands_as(dtype, *operands)
    return operands


def on_one_device(left: Tensor, right: Any) -> tuple[Tensor, Any]:
    """A 0-d tensor on the CPU follows the other operand, by a move that brings its gradient back."""
    if not isinstance(right, Tensor) or (left.ndim and right.ndim):
        return left, right
    if not (left.ndim or on_accelerator(left)):
        left = moved(left, place_of(right))
    return left, right if right.ndim or on_accelerator(right) else moved(right, place_of(left))


def operands_as(dtype: Any, *operands: Any) -> tuple[Tensor, ...]:
    """Convert tensors and numbers to one dtype. As in PyTorch, 0-d tensors follow the others' device."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    device = place_of(max(tensors, key=on_accelerator)) if tensors else None
    converted = []
    for operand in operands:
        if not isinstance(operand, TENSOR_TYPES):
            operand = full((), operand, dtype=dtype, device=device)
        elif not operand.ndim:
            operand = moved(operand, device)
        converted.append(cast(operand, dtype))
    return tuple(converted)
