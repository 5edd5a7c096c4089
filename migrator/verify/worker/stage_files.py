"""Stages on disk. Large arrays lie before the pickle and are mapped, since most readers need few of them.

A file is the arrays, the pickle, and the pickle's offset in eight bytes.
"""

from __future__ import annotations

import io
import mmap
import pickle
from typing import Any, BinaryIO

import numpy as np

from .values import Stage, ValueUnpickler, reduce_array

_LARGE = 2**16  # bytes
_ALIGNMENT = 64


class _WholeFile:
    """Stands in a pickle for the file's own bytes."""


class _StageUnpickler(ValueUnpickler):
    def __init__(self, mapped: mmap.mmap) -> None:
        super().__init__(io.BytesIO(mapped[int.from_bytes(mapped[-8:], "little") : -8]))
        self.mapped = mapped

    def find_class(self, module: str, name: str) -> Any:
        return self.mapped if name == _WholeFile.__name__ else super().find_class(module, name)


def write_stage(stage: Stage, file: BinaryIO) -> None:
    def reduce(array: np.ndarray) -> tuple[Any, ...]:
        if array.nbytes < _LARGE:
            return reduce_array(array)
        file.write(bytes(-file.tell() % _ALIGNMENT))
        start = file.tell()
        file.write(np.ascontiguousarray(array).data)
        return np.ndarray, (array.shape, array.dtype.str, _WholeFile, start)

    structure = io.BytesIO()
    pickler = pickle.Pickler(structure, protocol=4)
    pickler.dispatch_table = {np.ndarray: reduce}
    pickler.dump(stage)
    file.write(structure.getvalue() + file.tell().to_bytes(8, "little"))


def read_stage(path: Any) -> Stage:
    """A write to one of its arrays does not reach the file."""
    with open(path, "rb") as file:
        stage: Stage = _StageUnpickler(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)).load()
    return stage
