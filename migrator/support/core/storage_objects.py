"""The part of a tensor's storage object that needs no access to raw memory."""

from __future__ import annotations

from typing import Any

from ..backend import Tensor, native, storage_layout
from ..unsafe.errors import refuse
from .creation import zeros
from .devices import device_of
from .dispatch import op
from .dtypes import dtype_size
from .tensor_members import data_ptr


class _StorageHandle:
    """Tells tensors that share memory apart from others, and makes the buffer of a collate function."""

    def __init__(self, owner: Tensor, dtype: Any) -> None:
        self._owner, self.dtype, self.device = owner, dtype, device_of(owner)

    def data_ptr(self) -> int:
        return data_ptr(self._owner) - storage_layout(self._owner)[1] * dtype_size(self._owner.dtype)

    def element_size(self) -> int:
        return dtype_size(self.dtype)

    def _new_shared(self, size: int, *, device: Any = None) -> Tensor:
        """An ordinary tensor will do, as loader workers send their batches by value."""
        return zeros(size, dtype=self.dtype)

    def _refuse(self, *args: Any) -> Any:
        refuse("a storage has only data_ptr, element_size and _new_shared here; use the tensor itself")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __len__ = __getitem__ = __setitem__ = __reduce__ = _refuse


@op
def storage(input: Tensor) -> Any:
    """The target has no storage objects. This one gives its address, and refuses most other uses."""
    return _StorageHandle(input, input.dtype)


@op
def untyped_storage(input: Tensor) -> Any:
    """`storage`, in bytes."""
    return _StorageHandle(input, native.uint8)
