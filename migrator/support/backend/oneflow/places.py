"""Where OneFlow keeps a tensor, and moving it. Its only accelerator is a CUDA device."""

from __future__ import annotations

import functools
from typing import Any

import oneflow as flow

from ..common.features import META
from ..common.meta import Meta, OnMeta, moved_with_meta
from ..common.registry import original
from ..framework import Tensor

HOST = flow.device("cpu")
ACCELERATOR_COUNT = flow.cuda.device_count() if flow.cuda.is_available() else 0
_native_to = original(Tensor, "to")


def default_to_host() -> None:
    """OneFlow makes tensors on the CPU unless a device is named, as PyTorch does."""


def place_of(tensor: Any) -> Any:
    """The target's own name for a tensor's device."""
    if META and isinstance(tensor, OnMeta):
        return Meta.device
    return tensor.device if ACCELERATOR_COUNT else HOST


def on_accelerator(tensor: Any) -> bool:
    return ACCELERATOR_COUNT > 0 and tensor.is_cuda


def accelerator_kind() -> str:
    return "gpu"


@functools.cache
def accelerator_place(index: int) -> Any:
    if not 0 <= index < ACCELERATOR_COUNT:  # OneFlow would end the process
        raise RuntimeError(f"invalid device ordinal {index}: the machine has {ACCELERATOR_COUNT} devices")
    return flow.device("cuda", index)


def place_index(place: Any) -> int:
    """The number of an accelerator, and -1 for the CPU."""
    return -1 if place.type == "cpu" else place.index


def moved(tensor: Tensor, place: Any, non_blocking: bool = False) -> Tensor:
    """Move to a place, and keep the graph. A tensor that is there already is returned itself."""
    if META and place is not None and (place is Meta.device or isinstance(tensor, OnMeta)):
        return moved_with_meta(tensor, place)
    if not ACCELERATOR_COUNT or place is None or tensor.device == place:
        return tensor
    return _native_to(tensor, place)
