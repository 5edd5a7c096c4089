"""`safetensors.torch`, which needs PyTorch, on the checkpoint reader."""

from __future__ import annotations

import importlib
import io
import json
import math
import mmap
import os
import struct
from typing import Any, BinaryIO

import numpy as np

from ..backend import Tensor, memory_address
from ..backend.common.sizes import as_contiguous
from ..core.conversion import to
from ..core.dtypes import dtype_name
from ..nn.modules.module import Module
from .checkpoint_pickles import damage_explained
from .checkpoint_storage import STORED_DTYPES, StoredBytes, StoredTensor, index_safetensors, stored_item_size
from .checkpoint_writer import tensor_bytes
from .checkpoints import tensor_from_file


class _MappedBytes(StoredBytes):
    """Reads without the file's position, which threads and forked workers share."""

    def read(self, offset: int, count: int, dtype: np.dtype) -> np.ndarray:
        values, step = np.empty(count, dtype), 2**21
        for first in range(0, count, step):  # Mapped pages count as memory until they are unmapped.
            part, start = values[first : first + step], self.start + (offset + first) * dtype.itemsize
            with mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ) as memory:
                part[:] = np.frombuffer(memory, dtype, len(part), start)
        return values


class _SafeSlice:
    def __init__(self, stored: StoredTensor, device: Any) -> None:
        self.stored, self.device = stored, device

    def get_shape(self) -> list[int]:
        return list(self.stored.shape)

    def get_dtype(self) -> str:
        return STORED_DTYPES[self.stored.dtype].safetensors

    def __getitem__(self, key: Any) -> Tensor:
        return to(as_contiguous(tensor_from_file(self.stored)[key]), device=self.device)


class _SafeFile:
    def __init__(self, file: BinaryIO, name: str, device: Any, kind: type[StoredBytes]) -> None:
        self.device = device
        with damage_explained(name):
            self.stored, self.notes = index_safetensors(file, kind)

    def __enter__(self) -> _SafeFile:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.stored = {}  # the file closes with the last slice, which may outlive the block

    def keys(self) -> list[str]:
        return sorted(self.stored)

    def offset_keys(self) -> list[str]:
        return list(self.stored)

    def metadata(self) -> dict[str, str] | None:
        return self.notes

    def get_tensor(self, name: str) -> Tensor:
        return to(tensor_from_file(self.stored[name]), device=self.device)

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self.stored}

    def get_slice(self, name: str) -> _SafeSlice:
        return _SafeSlice(self.stored[name], self.device)


def safe_open(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
    """Gives the target's tensors where the library would give PyTorch's."""
    if framework not in ("pt", "torch", "pytorch"):
        return importlib.import_module("safetensors").safe_open(filename, framework, device, **options)
    return _SafeFile(open(filename, "rb"), os.fspath(filename), device, _MappedBytes)


def safetensors_load_file(filename: Any, device: Any = "cpu", **options: Any) -> dict[str, Tensor]:
    """The library's function needs PyTorch."""
    with safe_open(filename, "pt", device) as file:
        return file.get_tensors()


def safetensors_load(data: bytes) -> dict[str, Tensor]:
    """The library's function needs PyTorch."""
    return _SafeFile(io.BytesIO(data), "The buffer", "cpu", StoredBytes).get_tensors()


def _safetensors_header(
    tensors: dict[str, Tensor], metadata: dict[str, str] | None
) -> tuple[bytes, list[str]]:
    """Wide elements come first, so that every tensor is aligned."""
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise ValueError("safetensors stores a dict from names to tensors")
    if not all(isinstance(text, str) for pair in (metadata or {}).items() for text in pair):
        raise TypeError("The metadata must be a dict from strings to strings")
    header: dict[str, Any] = {} if metadata is None else {"__metadata__": metadata}
    names, end = (
        sorted(tensors, key=lambda name: (-stored_item_size(dtype_name(tensors[name].dtype)), name)),
        0,
    )
    for name in names:
        dtype, shape = dtype_name(tensors[name].dtype), list(tensors[name].shape)
        if not STORED_DTYPES[dtype].safetensors:
            raise ValueError(f"safetensors cannot store {name}, which is {dtype}")
        start, end = end, end + math.prod(shape) * stored_item_size(dtype)
        header[name] = {
            "dtype": STORED_DTYPES[dtype].safetensors,
            "shape": shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text, names


def safetensors_save(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The library's function needs PyTorch."""
    header, names = _safetensors_header(tensors, metadata)
    return b"".join([header, *(tensor_bytes(tensors[name]) for name in names)])


def safetensors_save_file(tensors: dict[str, Tensor], filename: Any, metadata: Any = None) -> None:
    """The library's function needs PyTorch."""
    header, names = _safetensors_header(tensors, metadata)
    with open(filename, "wb") as file:
        file.write(header)
        file.writelines(tensor_bytes(tensors[name]) for name in names)


def _tied_names(state: dict[str, Tensor]) -> list[list[str]]:
    groups: dict[Any, list[str]] = {}
    for name, held in state.items():
        groups.setdefault((memory_address(held), tuple(held.shape)), []).append(name)
    return [sorted(names) for (_, shape), names in groups.items() if len(names) > 1 and 0 not in shape]


def safetensors_save_model(
    model: Module, filename: Any, metadata: Any = None, force_contiguous: bool = True
) -> None:
    """The library's function needs PyTorch. Tied weights are stored under one of their names."""
    state = dict(model.state_dict())
    for kept, *others in _tied_names(state):
        for name in others:
            metadata = {name: kept, **(metadata or {})}
            del state[name]
    safetensors_save_file(state, filename, metadata)


def safetensors_load_model(model: Module, filename: Any, strict: bool = True, device: Any = "cpu") -> Any:
    """The library's function needs PyTorch. One name of tied weights stands for all."""
    state = safetensors_load_file(filename, device)
    absent, unexpected = model.load_state_dict(state, strict=False)
    tied = [names for names in _tied_names(model.state_dict()) if not state.keys().isdisjoint(names)]
    missing = set(absent).difference(*tied)
    if strict and (missing or unexpected):
        raise RuntimeError(f"Error loading {filename}: missing {sorted(missing)}, unexpected {unexpected}")
    return missing, unexpected
