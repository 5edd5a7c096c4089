"""Paddle's own checkpoints, which `migrate weights` writes."""

from __future__ import annotations

import pickletools
from typing import Any

import numpy as np

from ..linked import Tensor, copy_of_array


def memory_address(tensor: Tensor) -> int:
    return tensor.data_ptr()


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


def native_file_reader(reader: Any) -> Any:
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
