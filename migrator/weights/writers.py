"""The targets' own checkpoint formats, written one tensor at a time."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from migrator.support.storage.checkpoint_storage import STORED_DTYPES, StoredTensor
from migrator.targets import ONEFLOW, PADDLE

ONEFLOW_INDEX = "pickled_data"


class _PaddlePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Paddle stores tensors as NumPy arrays, and reads uint16 as bfloat16.
        return value.bits().__reduce__() if isinstance(value, StoredTensor) else NotImplemented


def write_paddle(content: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickler = _PaddlePickler(file, 4)
        pickler.fast = True  # a memo would keep every array in memory
        pickler.dump(content)


class _OneFlowPickler(pickle._Pickler):
    """The Python pickler, since only it can name a class that cannot be imported."""

    def __init__(self, file: Any, folder: Path) -> None:
        super().__init__(file, 4)
        self.folder, self.numbers = folder, itertools.count()

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if not isinstance(value, StoredTensor):
            super().save(value, save_persistent_id)  # type: ignore[misc]
            return
        folder = self.folder / f"tensor_{next(self.numbers)}"
        folder.mkdir()
        sizes = "".join(f"  dim: {size}\n" for size in value.shape)
        (folder / "meta").write_text(
            f"shape {{\n{sizes}}}\ndata_type: {STORED_DTYPES[value.dtype].oneflow}\n"
        )
        value.values().tofile(folder / "out")
        self.write(pickle.GLOBAL + b"oneflow\nTensor\n" + pickle.EMPTY_TUPLE + pickle.NEWOBJ)  # type: ignore[attr-defined]
        self.save({"path": folder.name})
        self.write(pickle.BUILD)  # type: ignore[attr-defined]


def write_oneflow(content: Any, folder: Path) -> None:
    folder.mkdir()
    with (folder / ONEFLOW_INDEX).open("wb") as file:
        _OneFlowPickler(file, folder).dump({"protocol_version": 1, "data": content})


def _is_oneflow_folder(folder: Path) -> bool:
    return all(path.name == ONEFLOW_INDEX or (path / "meta").is_file() for path in folder.iterdir())


@dataclass(frozen=True)
class Format:
    write: Callable[[Any, Path], None]
    is_earlier_result: Callable[[Path], bool] = lambda folder: False  # a folder that may be replaced
    holds: Callable[[str], bool] = lambda dtype: True
    widens_bfloat16: bool = False


FORMATS = {
    PADDLE.name: Format(write_paddle),
    ONEFLOW.name: Format(
        write_oneflow,
        _is_oneflow_folder,
        lambda dtype: bool(STORED_DTYPES[dtype].oneflow),
        widens_bfloat16=True,
    ),
}
