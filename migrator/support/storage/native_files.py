"""The targets' own checkpoints, which `migrate weights` writes."""

from __future__ import annotations

import os
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..backend import ON_PADDLE, Tensor, copy_of_array
from .checkpoint_pickles import AwaitsState, GuardedUnpickler
from .checkpoint_storage import STORED_DTYPES, StoredBytes, StoredTensor, file_size, row_major_strides


def _arrays_as_tensors(value: Any, reader: Any) -> Any:
    if type(value) is tuple and list(map(type, value)) == [str, np.ndarray]:  # a tensor and its name
        value = value[1]
    if isinstance(value, np.ndarray):
        return reader.placed(copy_of_array(value), "cpu")  # Paddle reads uint16 as bfloat16
    if isinstance(value, dict):
        value.pop("StructuredToParameterName@@", None)
        for key, item in value.items():
            value[key] = _arrays_as_tensors(item, reader)
    elif type(value) in (list, tuple):
        return type(value)(_arrays_as_tensors(item, reader) for item in value)
    return value


def read_paddle_file(reader: Any) -> Any:
    """The content of a pickle of NumPy arrays, or `None` for any other file."""
    file, start = reader.file, reader.file.tell()
    if file.read(1) != b"\x80":
        return None
    file.seek(start)
    if not any(
        isinstance(argument, str) and argument.startswith("numpy")
        for _, argument, _ in pickletools.genops(file)
    ):
        return None
    file.seek(start)
    return _arrays_as_tensors(reader.unpickle(file), reader)


def _tensor_in_folder(reader: Any, name: str) -> Tensor:
    folder = Path(reader.name, os.path.basename(name))
    meta = (folder / "meta").read_text()
    shape = tuple(map(int, re.findall(r"dim: (\d+)", meta)))
    dtype = next(name for name, codes in STORED_DTYPES.items() if codes.oneflow == meta.split()[-1])
    with open(folder / "out", "rb") as file:
        storage = StoredBytes(file, 0, file_size(file), dtype)
        return reader.tensor(StoredTensor(storage, dtype, 0, shape, row_major_strides(shape)))


def read_oneflow_folder(reader: Any) -> Any:
    """The content of a folder that OneFlow saved, or `None` for any other file."""
    if not os.path.isdir(reader.name):
        return None

    def resolve(module: str, name: str, importing: Any) -> Any:
        if f"{module}.{name}" in ("oneflow.Tensor", "oneflow.nn.Parameter"):
            return lambda: AwaitsState(lambda state: _tensor_in_folder(reader, state["path"]))
        return reader.resolve(module, name, importing)

    return GuardedUnpickler(reader.file, resolve, reader.may_fill).load()["data"]


native_file_reader = read_paddle_file if ON_PADDLE else read_oneflow_folder
