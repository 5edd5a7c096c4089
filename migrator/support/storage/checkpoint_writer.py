"""`torch.save`."""

from __future__ import annotations

import io
import math
import os
import pickle
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np

from ..backend import (
    NATIVE_DEVICE,
    Size,
    Tensor,
    memory_address,
    native,
    on_accelerator,
    storage_layout,
    to_numpy,
)
from ..core.conversion import get_device
from ..core.dtypes import dtype_name
from ..nn.modules.parameter import Buffer, Parameter
from .checkpoint_storage import STORED_DTYPES, row_major_strides
from .checkpoints import opened


def tensor_bytes(tensor: Tensor) -> Any:
    """The elements in row-major order. bfloat16 comes from the host as float32, and is narrowed again."""
    values = np.ascontiguousarray(to_numpy(tensor)).reshape(-1)
    if tensor.dtype == native.bfloat16:
        values = (values.view(np.uint32) >> 16).astype(np.uint16)
    return values.view(np.uint8).data


class _TorchGlobal(str):
    """A name in PyTorch, which the file refers to and this process cannot import."""

    def __call__(self) -> None:
        """The pickler wants to see a callable."""


class _StorageOf:
    def __init__(self, tensor: Tensor, key: str) -> None:
        self.tensor, self.key = tensor, key


class _TorchPickling:
    """Mixed into a pickler: writes tensors as PyTorch does, and keeps their data out of the pickle."""

    storages: dict[Any, _StorageOf]

    def save(self: Any, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, native.dtype):
            obj = _TorchGlobal(f"torch.{dtype_name(obj)}")
        if type(obj) is _TorchGlobal:
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*obj.rsplit(".", 1)).encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not _StorageOf:
            return None
        tensor = obj.tensor
        kind = _TorchGlobal(f"torch.{STORED_DTYPES[dtype_name(tensor.dtype)].storage}Storage")
        where = f"cuda:{get_device(tensor)}" if on_accelerator(tensor) else "cpu"
        return "storage", kind, obj.key, where, math.prod(tensor.shape)

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) in (Parameter, native.nn.Parameter):
            standard = vars(Parameter())
            own = {key: value for key, value in getattr(obj, "__dict__", {}).items() if key not in standard}
            rebuild = _TorchGlobal("torch._utils._rebuild_parameter" + "_with_state" * bool(own))
            return rebuild, (obj.detach(), obj.requires_grad, OrderedDict(), *([own] if own else []))
        if type(obj) in (Tensor, Buffer):
            shape = tuple(obj.shape)
            identity = (memory_address(obj), shape, storage_layout(obj), obj.dtype)  # tied weights are equal
            storage = self.storages.setdefault(identity, _StorageOf(obj, str(len(self.storages))))
            layout = (storage, 0, shape, row_major_strides(shape))
            return _TorchGlobal("torch._utils._rebuild_tensor_v2"), (
                *layout,
                obj.requires_grad,
                OrderedDict(),
            )
        if isinstance(obj, NATIVE_DEVICE):
            indexed = obj.type != "cpu" and obj.index is not None
            return _TorchGlobal("torch.device"), (obj.type, obj.index)[: 1 + indexed]
        if type(obj) is Size or type(obj) is native.Size:
            return _TorchGlobal("torch.Size"), (tuple(obj),)
        if getattr(type(obj), "is_sparse", None) is True:
            parts = (obj._indices(), obj._values(), obj.shape, obj.is_coalesced())
            return _TorchGlobal("torch._utils._rebuild_sparse_tensor"), (_CooLayout(), parts)
        return NotImplemented


class _CooLayout:
    def __reduce__(self) -> Any:
        return _TorchGlobal("torch.serialization._get_layout"), ("torch.sparse_coo",)


def save(
    obj: Any,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Writes PyTorch's zip format, to a path or an open file. PyTorch can read the result."""
    # Only picklers written in Python, as dill's is, can be made to name a class that cannot be imported.
    base = pickle_module.Pickler if hasattr(pickle_module.Pickler, "save") else pickle._Pickler
    structure = io.BytesIO()
    pickler = type("Pickler", (_TorchPickling, base), {"storages": {}})(structure, pickle_protocol)
    pickler.dump(obj)  # first, so that what cannot be pickled costs no existing file
    if isinstance(f, (str, os.PathLike)) and not os.path.isdir(os.path.dirname(f) or "."):
        raise RuntimeError(f"Parent directory {os.path.dirname(f)} does not exist.")
    with opened(f, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        members = {"data.pkl": structure.getvalue(), "byteorder": b"little", "version": b"3\n"}
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
        for storage in pickler.storages.values():
            archive.writestr(zipfile.ZipInfo(f"archive/data/{storage.key}"), tensor_bytes(storage.tensor))
