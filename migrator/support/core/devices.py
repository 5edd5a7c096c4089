"""Choosing a device."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

from ..backend import NATIVE_DEVICE, TARGET_NAME, gpu_count, named_device, native
from ..unsafe.errors import refuse


class _Fallback:
    announced = False


def device(type: Any, index: int | None = None) -> Any:
    """A device without an index keeps none, and means the current one."""
    if isinstance(type, NATIVE_DEVICE):
        return type
    name = re.fullmatch(r"([a-z]+)(?::(\d+))?", type if isinstance(type, str) else f"cuda:{int(type)}")
    if name is None or (name[2] and index is not None):
        raise RuntimeError(f"Invalid device string: '{type}'")
    if name[1] not in ("cpu", "cuda"):
        refuse(f"{TARGET_NAME} has no '{name[1]}' device; use 'cpu' or 'cuda'")
    return named_device(name[1], int(name[2]) if name[2] else index)


_device_by_name = functools.cache(device)


def as_device(where: Any) -> Any:
    """The target's device for a device, a name or a CUDA index. Without a GPU that is the CPU."""
    if where is None:
        return None
    if not isinstance(where, NATIVE_DEVICE):
        where = _device_by_name(where)
    if where.type == "cpu":
        return where
    if cuda_is_available():
        return _device_by_name(cuda_current_device()) if where.index is None else where
    if not _Fallback.announced:
        _Fallback.announced = True
        warnings.warn("This code asks for a GPU, but there is none. It runs on the CPU.", stacklevel=3)
    return _device_by_name("cpu")


def cuda_device_or_cpu(device: Any = None) -> Any:
    """Where `.cuda(device)` moves to: the GPU if there is one, else the CPU, with one warning."""
    return as_device("cuda" if device is None else device)


def device_index(where: Any = None, optional: bool = False, allow_cpu: bool = False) -> int:
    """The index of a CUDA device. `None` and a device without an index mean the current one."""
    if isinstance(where, int):
        return where
    where = device("cuda" if where is None else where)
    if where.type == "cpu":
        return -1
    return cuda_current_device() if where.index is None else where.index


cuda_device_count = functools.cache(gpu_count)


def cuda_is_available() -> bool:
    """True only if a CUDA device can be used."""
    return cuda_device_count() > 0


def cuda_current_device() -> int:
    """Gives 0 without a GPU."""
    return native.cuda.current_device() if cuda_is_available() else 0
