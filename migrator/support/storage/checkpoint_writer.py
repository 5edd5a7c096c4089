"""`torch.save`."""

from __future__ import annotations

import io
import math
import os
import pickle
import types
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np

from ..backend import (
    NATIVE_DEVICE,
    Size,
    Tensor,
    kernel_as_strided,
    native,
    native_detach,
    on_accelerator,
    storage_layout,
    to_numpy,
)
from ..backend.common.features import uses
from ..backend.common.registry import if_present
from ..core.conversion import get_device
from ..core.dtypes import dtype_name
from ..core.memory import memory_key, memory_span, own_attributes
from ..core.switches import TorchVersion
from ..nn.modules.parameter import Buffer, Parameter
from .checkpoint_names import SUPPORT_IN_FILES, name_in_files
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
    """One storage of the file: a tensor in row-major order, or the stretch of memory that several share."""

    def __init__(self, tensor: Tensor, key: str, span: tuple[int, int] | None) -> None:
        self.tensor, self.key, self.span = tensor, key, span

    def content(self) -> Tensor:
        if self.span is None:
            return self.tensor
        start, end = self.span
        return kernel_as_strided(native_detach(self.tensor), [end - start], [1], start)


class _TorchPickling:
    """Mixed into a pickler: writes tensors as PyTorch does, and keeps their data out of the pickle."""

    storages: dict[Any, _StorageOf]  # by block of memory, and by layout unless the block is among `spans`
    spans: dict[Any, tuple[int, int]]

    def save(self: Any, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, native.dtype):
            obj = _TorchGlobal(f"torch.{dtype_name(obj)}")
        elif isinstance(obj, (type, types.FunctionType)) and obj.__module__ and id(obj) not in self.memo:
            name = name_in_files(obj)
            obj = _TorchGlobal(name) if name.startswith(f"{SUPPORT_IN_FILES}.") else obj
        if type(obj) is _TorchGlobal:
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*obj.rsplit(".", 1)).encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not _StorageOf:
            return None
        tensor = obj.content()
        kind = _TorchGlobal(f"torch.{STORED_DTYPES[dtype_name(tensor.dtype)].storage}Storage")
        where = f"cuda:{get_device(tensor)}" if on_accelerator(tensor) else "cpu"
        return "storage", kind, obj.key, where, math.prod(tensor.shape)

    def layout(self, tensor: Tensor) -> tuple[Any, ...]:
        block, shape, (strides, offset) = memory_key(tensor), tuple(tensor.shape), storage_layout(tensor)
        span = self.spans.get(block)
        key = (block, None if span else (shape, strides, offset))  # tied weights are equal
        storage = self.storages.setdefault(key, _StorageOf(tensor, str(len(self.storages)), span))
        return (
            (storage, offset - span[0], shape, strides)
            if span
            else (storage, 0, shape, row_major_strides(shape))
        )

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) in (Parameter, native.nn.Parameter):
            standard = vars(Parameter())
            own = {key: value for key, value in own_attributes(obj).items() if key not in standard}
            rebuild = _TorchGlobal("torch._utils._rebuild_parameter" + "_with_state" * bool(own))
            return rebuild, (obj.detach(), obj.requires_grad, OrderedDict(), *([own] if own else []))
        if type(obj) in (Tensor, if_present(Buffer)):
            rebuild = _TorchGlobal("torch._utils._rebuild_tensor_v2")
            arguments: tuple[Any, ...] = (*self.layout(obj), obj.requires_grad, OrderedDict())
            if type(obj) is Tensor and (own := own_attributes(obj)):
                with_state = _TorchGlobal("torch._tensor._rebuild_from_type_v2")
                return with_state, (rebuild, _TorchGlobal("torch.Tensor"), arguments, own)
            return rebuild, arguments
        if uses("__version__") and type(obj) is TorchVersion:
            return _TorchGlobal("torch.torch_version.TorchVersion"), ("".join(obj),)
        if getattr(type(obj), "_fields", None) == ("values", "indices") and "__reduce__" in vars(type(obj)):
            return _TorchGlobal(f"torch.return_types.{type(obj).__name__}"), (tuple(obj),)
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


def _shared_spans(storages: dict[Any, _StorageOf]) -> dict[Any, tuple[int, int]]:
    """For each block with views that may overlap, the stretch that holds them all."""
    by_block: dict[Any, list[tuple[int, int]]] = {}
    for (block, _), storage in storages.items():
        by_block.setdefault(block, []).append(memory_span(storage.tensor))
    return {
        block: (min(spans)[0], max(end for _, end in spans))
        for block, spans in by_block.items()
        if any(later[0] < earlier[1] for earlier, later in zip(sorted(spans), sorted(spans)[1:]))
    }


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

    def pickled(spans: Any) -> tuple[bytes, dict[Any, _StorageOf]]:
        structure, state = io.BytesIO(), {"storages": {}, "spans": spans}
        type("Pickler", (_TorchPickling, base), state)(structure, pickle_protocol).dump(obj)
        return structure.getvalue(), state["storages"]

    structure, storages = pickled({})  # first, so that what cannot be pickled costs no existing file
    if spans := _shared_spans(storages):
        structure, storages = pickled(spans)
    if isinstance(f, (str, os.PathLike)) and not os.path.isdir(os.path.dirname(f) or "."):
        raise RuntimeError(f"Parent directory {os.path.dirname(f)} does not exist.")
    with opened(f, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        members = {"data.pkl": structure, "byteorder": b"little", "version": b"3\n"}
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
        for storage in storages.values():
            archive.writestr(zipfile.ZipInfo(f"archive/data/{storage.key}"), tensor_bytes(storage.content()))
