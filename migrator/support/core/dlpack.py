"""Exchanging tensors with other libraries through DLPack."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from ..backend import ON_PADDLE, Tensor, native, on_accelerator
from ..unsafe.errors import refuse
from .conversion import to
from .from_data import from_numpy
from .tensor_members import numpy


class _Capsule:
    """NumPy takes only an object that can make a capsule, and not the capsule itself."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule on the tensor's memory. OneFlow has no DLPack, so there it goes through NumPy, on the CPU."""
    if ON_PADDLE:
        return native.utils.dlpack.to_dlpack(tensor.detach())
    if on_accelerator(tensor):
        refuse("OneFlow cannot lend GPU memory through DLPack; move the tensor to the CPU")
    return numpy(tensor.detach()).__dlpack__()


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of a capsule, or of another library's array."""
    if isinstance(ext_tensor, Tensor):
        if ext_tensor.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        result = ext_tensor.detach()
    elif isinstance(ext_tensor, np.ndarray):
        result = from_numpy(ext_tensor)
    elif ON_PADDLE:
        result = native.from_dlpack(ext_tensor)
    else:
        lent = np.from_dlpack(ext_tensor if hasattr(ext_tensor, "__dlpack__") else _Capsule(ext_tensor))
        # NumPy 1 marks whatever it gets this way as read-only.
        layout = {**lent.__array_interface__, "data": (lent.__array_interface__["data"][0], False)}
        result = from_numpy(np.asarray(types.SimpleNamespace(__array_interface__=layout, owner=lent)))
    return to(result, device=device, copy=bool(copy))
