"""The part of a tensor's storage object that needs no access to raw memory."""

from __future__ import annotations

from typing import Any

from ..backend import Tensor, native, storage_layout
from ..backend.common.aliases import VIEWS
from ..backend.common.features import META
from ..backend.common.meta import OnMeta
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
        if META and isinstance(self._owner, OnMeta):
            return 0
        return data_ptr(self._owner) - storage_layout(self._owner)[1] * dtype_size(self._owner.dtype)

    def element_size(self) -> int:
        return dtype_size(self.dtype)

    def nbytes(self) -> int:
        """As far as the tensor reaches, or the tensor that it is known to be a view of."""
        whole = (VIEWS.of(self._owner) or [self._owner])[0]
        strides, offset = storage_layout(whole)
        extent = 1 + offset + sum((size - 1) * stride for size, stride in zip(whole.shape, strides))
        return 0 if 0 in whole.shape else extent * dtype_size(whole.dtype)

    def size(self) -> int:
        return self.nbytes() // self.element_size()

    def _new_shared(self, size: int, *, device: Any = None) -> Tensor:
        """An ordinary tensor will do, as loader workers send their batches by value."""
        return zeros(size, dtype=self.dtype)

    def _refuse(self, *args: Any) -> Any:
        refuse("a storage has only its address and its size here; use the tensor itself")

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


def storage_ptr(tensor: Tensor) -> int:
    """The address of a tensor's memory, as safetensors asks for it."""
    return untyped_storage(tensor).data_ptr()


def storage_size(tensor: Tensor) -> int:
    """The size of a tensor's memory in bytes, as safetensors asks for it."""
    return untyped_storage(tensor).nbytes()
