"""OneFlow's own checkpoints, which `migrate weights` writes."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ..linked import (
    STORED_DTYPES,
    AwaitsState,
    GuardedUnpickler,
    StoredBytes,
    StoredTensor,
    Tensor,
    file_size,
    row_major_strides,
)


def memory_address(tensor: Tensor) -> int:
    """OneFlow tells no GPU address, so tied weights on a GPU count as separate."""
    return id(tensor) if tensor.is_cuda else tensor.detach().numpy().ctypes.data


def _tensor_in_folder(reader: Any, name: str) -> Tensor:
    folder = Path(reader.name, os.path.basename(name))
    meta = (folder / "meta").read_text()
    shape = tuple(map(int, re.findall(r"dim: (\d+)", meta)))
    dtype = next(name for name, codes in STORED_DTYPES.items() if codes.oneflow == meta.split()[-1])
    with open(folder / "out", "rb") as file:
        storage = StoredBytes(file, 0, file_size(file), dtype)
        return reader.tensor(StoredTensor(storage, dtype, 0, shape, row_major_strides(shape)))


def native_file_reader(reader: Any) -> Any:
    """The content of a folder that OneFlow saved, or `None` for any other file."""
    if not os.path.isdir(reader.name):
        return None

    def resolve(module: str, name: str, importing: Any) -> Any:
        if f"{module}.{name}" in ("oneflow.Tensor", "oneflow.nn.Parameter"):
            return lambda: AwaitsState(lambda state: _tensor_in_folder(reader, state["path"]))
        return reader.resolve(module, name, importing)

    return GuardedUnpickler(reader.file, resolve, reader.may_fill).load()["data"]
