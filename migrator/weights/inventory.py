"""Go through a checkpoint, and decide for each key whether the target's format can hold it."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from migrator.support.storage.checkpoint_pickles import (
    CheckpointError,
    Inert,
    damage_explained,
    inert_class,
)
from migrator.support.storage.checkpoint_reader import CheckpointReader
from migrator.support.storage.checkpoint_storage import (
    STORED_DTYPES,
    StoredBytes,
    StoredTensor,
    row_major_strides,
    stored_item_size,
)
from migrator.targets import TARGETS
from migrator.weights.writers import FORMATS

MOST_VALUES = 5_000_000
DEEPEST_NESTING = 100

_PLAIN = (type(None), bool, int, float, complex, str)
_ABSENT = object()


@dataclass
class Inventory:
    """The content to write, in which tensors are still unread, and the fate of each key."""

    content: Any = None
    tensors: dict[str, StoredTensor] = field(default_factory=dict)
    other_values: int = 0
    changed: list[tuple[str, str]] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(math.prod(held.shape) * stored_item_size(held.dtype) for held in self.tensors.values())


class _InertReader(CheckpointReader):
    def other_global(self, module: str, name: str, importing: Callable[[str, str], Any]) -> Any:
        return inert_class(f"{module}.{name}")


def take_inventory(file: BinaryIO, name: str, target: str) -> Inventory:
    content = _InertReader(file, name, errors="replace").read()
    walk = _Walk(target)
    with damage_explained(name):
        walk.inventory.content = walk.keep(content, "", 0)
        if not walk.inventory.tensors:
            raise CheckpointError("it holds no tensor that can be converted")
    return walk.inventory


def _is_module(value: Any) -> bool:
    return isinstance(value, Inert) and isinstance(value.state, dict) and "_parameters" in value.state


class _Walk:
    def __init__(self, target: str) -> None:
        self.target, self.inventory, self.visited = target, Inventory(), 0

    def _visit(self, depth: int) -> None:
        self.visited += 1
        if self.visited > MOST_VALUES or depth > DEEPEST_NESTING:
            raise CheckpointError(f"it has over {MOST_VALUES:,} values, or over {DEEPEST_NESTING} levels")

    def keep(self, value: Any, key: str, depth: int) -> Any:
        """The value as it will be written, or `_ABSENT`."""
        self._visit(depth)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            self.inventory.changed.append((key, "a NumPy array became a tensor"))
            if value.dtype.name not in STORED_DTYPES:
                value = value.astype(np.int64 if value.dtype.kind == "u" else np.float64)
            storage = StoredBytes(io.BytesIO(value.tobytes()), 0, value.nbytes, value.dtype.name)
            value = StoredTensor(storage, storage.dtype, 0, value.shape, row_major_strides(value.shape))
        if _is_module(value):
            self.inventory.changed.append((key, f"a whole {value.origin} became its state_dict"))
            value = dict(self._state_of(value, "", depth))
        if isinstance(value, StoredTensor):
            title, layout = TARGETS[self.target].title, FORMATS[self.target]
            if not layout.holds(value.dtype):
                return self._leave_out(key, f"{title} has no {value.dtype} tensors")
            if layout.widens_bfloat16 and value.dtype == "bfloat16":
                self.inventory.changed.append((key, f"bfloat16 became float32, as {title}'s format lacks it"))
            self.inventory.tensors[key] = value
            return value
        if isinstance(value, dict) and all(isinstance(name, _PLAIN) for name in value):
            kept = {name: self.keep(item, _below(key, name), depth + 1) for name, item in value.items()}
            return {name: item for name, item in kept.items() if item is not _ABSENT}
        if type(value) in (list, tuple):
            items = (self.keep(item, _below(key, place), depth + 1) for place, item in enumerate(value))
            return type(value)(None if item is _ABSENT else item for item in items)
        if isinstance(value, _PLAIN):
            self.inventory.other_values += 1
            return value
        return self._leave_out(key, f"it is a {getattr(value, 'origin', type(value).__name__)}")

    def _leave_out(self, key: str, reason: str) -> Any:
        self.inventory.left_out.append((key, reason))
        return _ABSENT

    def _state_of(self, module: Inert, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        self._visit(depth)
        state = module.state
        for name, held in {**state["_parameters"], **state.get("_buffers", {})}.items():
            if held is not None and name not in state.get("_non_persistent_buffers_set", ()):
                yield prefix + name, held
        for name, child in state.get("_modules", {}).items():
            if _is_module(child):
                yield from self._state_of(child, f"{prefix}{name}.", depth + 1)
            elif child is not None:
                yield prefix + name, child


def _below(key: str, name: Any) -> str:
    return f"{key}/{name}" if key else str(name)
