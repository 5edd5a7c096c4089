"""Where a tensor's bytes lie in a checkpoint. Needs no framework: `migrate weights` imports it."""

from __future__ import annotations

import json
import math
import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .checkpoint_pickles import CheckpointError


class DtypeCodes(NamedTuple):
    """What each format calls a dtype; empty where it lacks it."""

    numpy: str  # the type that holds its bits
    storage: str
    safetensors: str
    oneflow: str  # its files hold bfloat16 as float32


STORED_DTYPES = {
    "float32": DtypeCodes("f4", "Float", "F32", "kFloat"),
    "float64": DtypeCodes("f8", "Double", "F64", "kDouble"),
    "float16": DtypeCodes("f2", "Half", "F16", "kFloat16"),
    "bfloat16": DtypeCodes("u2", "BFloat16", "BF16", "kFloat"),
    "int64": DtypeCodes("i8", "Long", "I64", "kInt64"),
    "int32": DtypeCodes("i4", "Int", "I32", "kInt32"),
    "int16": DtypeCodes("i2", "Short", "I16", ""),
    "int8": DtypeCodes("i1", "Char", "I8", "kInt8"),
    "uint8": DtypeCodes("u1", "Byte", "U8", "kUInt8"),
    "bool": DtypeCodes("?", "Bool", "BOOL", "kBool"),
    "complex64": DtypeCodes("c8", "ComplexFloat", "C64", ""),
    "complex128": DtypeCodes("c16", "ComplexDouble", "", ""),
}
_LARGEST_EXPANSION_BYTES = 1 << 30


def stored_item_size(dtype: str) -> int:
    if dtype not in STORED_DTYPES:
        raise CheckpointError(f"it holds a tensor of type {str(dtype)[:40]}, which the targets lack")
    return np.dtype(STORED_DTYPES[dtype].numpy).itemsize


def file_size(file: BinaryIO) -> int:
    here, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(here)
    return size


@dataclass(frozen=True)
class StoredBytes:
    """One storage: a stretch of a file."""

    file: BinaryIO
    start: int
    size: int
    dtype: str
    device: str = "cpu"
    byte_order: str = "<"

    def __post_init__(self) -> None:
        if min(self.start, self.size) < 0 or self.start + self.size > file_size(self.file):
            raise CheckpointError("it is truncated: it ends before the data of its tensors does")

    def read(self, offset: int, count: int, dtype: np.dtype) -> np.ndarray:
        """Read `count` elements, from the one at `offset` on."""
        flat, here = np.empty(count, dtype), self.file.tell()  # the pickle may be in the same file
        self.file.seek(self.start + offset * dtype.itemsize)
        self.file.readinto(flat.view(np.uint8))  # type: ignore[attr-defined]
        self.file.seek(here)
        return flat


@dataclass(frozen=True)
class StoredTensor:
    """A tensor that has not been read yet. The offset and strides count elements."""

    storage: StoredBytes
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def __post_init__(self) -> None:
        numbers = (self.offset, *self.shape, *self.strides)
        if not len(self.shape) == len(self.strides) <= 32 or any(
            type(n) is not int or n < 0 for n in numbers
        ):
            raise CheckpointError("a tensor has an impossible shape")
        if self.extent and (self.offset + self.extent) * stored_item_size(self.dtype) > self.storage.size:
            raise CheckpointError("a tensor reaches beyond its data")
        room = math.prod(filter(None, self.shape)) * stored_item_size(self.dtype)
        if room > max(self.storage.size, _LARGEST_EXPANSION_BYTES):
            raise CheckpointError("an expanded tensor would take more than 1 GiB")

    @property
    def extent(self) -> int:
        """How many elements of the storage lie between the first and the last of the tensor."""
        reach = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return 0 if 0 in self.shape else reach + 1

    def bits(self) -> np.ndarray:
        """Read the tensor into a contiguous array. bfloat16 comes as its bits, in uint16."""
        dtype = np.dtype(STORED_DTYPES[self.dtype].numpy)
        if not self.extent:
            return np.empty(self.shape, dtype)
        flat = self.storage.read(self.offset, self.extent, dtype)
        flat = flat.view(dtype.newbyteorder(self.storage.byte_order))  # type: ignore[arg-type]
        steps = [stride * dtype.itemsize if size > 1 else 0 for size, stride in zip(self.shape, self.strides)]
        return np.lib.stride_tricks.as_strided(flat, self.shape, steps).astype(dtype, order="C", copy=False)

    def values(self) -> np.ndarray:
        """Read the tensor. bfloat16, which NumPy lacks, is widened to float32."""
        bits = self.bits()
        if self.dtype != "bfloat16":
            return bits
        return (bits.reshape(-1).astype(np.uint32) << 16).view(np.float32).reshape(self.shape)


def row_major_strides(shape: Any) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def index_safetensors(
    file: BinaryIO, kind: type[StoredBytes] = StoredBytes
) -> tuple[dict[str, StoredTensor], dict[str, str] | None]:
    """The tensors of a safetensors file, in the order of their data, and its metadata."""
    (length,) = struct.unpack("<Q", file.read(8))
    if length > file_size(file) - 8:
        raise CheckpointError("it is truncated, or is not a safetensors file")
    header = json.loads(file.read(length))
    metadata, tensors = header.pop("__metadata__", None), {}
    dtypes = {codes.safetensors: name for name, codes in STORED_DTYPES.items()}
    for key, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        (start, end), shape = entry["data_offsets"], tuple(entry["shape"])
        dtype = dtypes.get(entry["dtype"], entry["dtype"])
        storage = kind(file, file.tell() + start, end - start, dtype)
        tensors[key] = StoredTensor(storage, dtype, 0, shape, row_major_strides(shape))
        if start < 0 or math.prod(shape) * stored_item_size(dtype) != storage.size:
            raise CheckpointError(f"the data of {key!r} does not match its shape")
    return tensors, metadata
