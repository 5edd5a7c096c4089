"""Choosing a device. `cuda`, `xpu` and `npu` all name the machine's accelerator, whatever its kind."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

from ..backend import (
    ACCELERATOR_COUNT,
    HOST,
    NATIVE_DEVICE,
    NATIVE_PLACE,
    ON_PADDLE,
    TARGET_NAME,
    Tensor,
    accelerator_place,
    named_device,
    on_accelerator,
    place_index,
    place_of,
)
from ..backend.common.accelerator import Accelerator, cuda_current_device
from ..backend.common.attributes import attribute
from ..backend.common.features import META, reaches
from ..backend.common.meta import Meta, is_meta_default
from ..unsafe.errors import refuse

_DEVICE_TYPES = "cpu cuda xpu npu meta mps xla hpu mtia mlu musa ipu vulkan lazy privateuseone".split()


def device(type: Any, index: int | None = None) -> Any:
    """A device without an index keeps none, and means the current one."""
    if isinstance(type, NATIVE_DEVICE):
        return type
    kind, number = _parse_device(type)
    if number is not None and index is not None:
        raise RuntimeError(f"Invalid device string: '{type}'")
    return named_device(kind, index if number is None else number)


@functools.cache
def _parse_device(name: Any) -> tuple[str, int | None]:
    parts = re.fullmatch(r"([a-z]+)(?::(\d+))?", name if isinstance(name, str) else f"cuda:{int(name)}")
    if parts is None or parts[1] not in _DEVICE_TYPES:
        raise RuntimeError(f"Invalid device string: '{name}'")
    return parts[1], int(parts[2]) if parts[2] else None


def as_device(where: Any) -> Any:
    """The target's own place for a device, a name or an index. Without an accelerator that is the CPU."""
    if where is None or where is HOST or (ON_PADDLE and isinstance(where, NATIVE_PLACE)):
        return where
    kind, index = (where.type, where.index) if isinstance(where, NATIVE_DEVICE) else _parse_device(where)
    if kind == "cpu":
        return HOST
    if META and kind == "meta":
        return meta_device()
    if kind not in ("cuda", "xpu", "npu"):  # Such a device can be named and compared with.
        refuse(f"{TARGET_NAME} has no '{kind}' device; use 'cpu', or 'cuda' for any accelerator")
    if ACCELERATOR_COUNT:
        if isinstance(where, str):  # a bare index names no kind
            Accelerator.name = kind
        return accelerator_place(cuda_current_device() if index is None else index)
    if not Accelerator.absence_announced:
        Accelerator.absence_announced = True
        warnings.warn("This code asks for a GPU, but there is none. It runs on the CPU.", stacklevel=3)
    return HOST


def meta_device() -> Any:
    if Meta.device is None:
        Meta.device = named_device("meta", None)
    return Meta.device


def creation_place(where: Any) -> Any:
    """Like `as_device`, for a tensor that is being made."""
    if ON_PADDLE and reaches("prepare_process") and not reaches("set_default_device") and where is None:
        where = "cpu"  # a port without patches leaves Paddle's default on the accelerator
    return meta_device() if META and where is None and is_meta_default() else as_device(where)


def device_at(place: Any) -> Any:
    """PyTorch's device for one of the target's places."""
    if place is None:
        return None
    if META and place is Meta.device:
        return place
    index = -1 if place is HOST else place_index(place)
    return _cached_device("cpu", None) if index < 0 else _cached_device(Accelerator.name, index)


_cached_device = functools.cache(named_device)


@attribute("device")
def device_of(input: Tensor) -> Any:
    """Its type is `cuda` on any accelerator. Paddle's own `device` fails on a plug-in's."""
    return device_at(place_of(input))


@attribute("is_cuda")
def is_cuda(input: Tensor) -> bool:
    """True on any accelerator."""
    return on_accelerator(input)


def cuda_device_or_cpu(device: Any = None) -> Any:
    """Where `.cuda(device)` moves to: the accelerator if there is one, else the CPU, with one warning."""
    return as_device("cuda" if device is None else device)


def device_index(where: Any = None, optional: bool = False, allow_cpu: bool = False) -> int:
    """The index of an accelerator. `None` and a device without an index mean the current one."""
    if isinstance(where, int):
        return where
    where = device("cuda" if where is None else where)
    if where.type == "cpu":
        return -1
    return cuda_current_device() if where.index is None else where.index


def cuda_device_count() -> int:
    """Counts accelerators of any kind."""
    return ACCELERATOR_COUNT


def cuda_is_available() -> bool:
    """True if the machine has an accelerator of any kind."""
    return ACCELERATOR_COUNT > 0
