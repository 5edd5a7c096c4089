"""Remember something about a module without calling its `__eq__` or `__hash__`, which may do anything."""

from __future__ import annotations

import weakref
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class ByIdentity(Generic[_Value]):
    """An entry goes when its key does."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Any], _Value]] = {}

    def get(self, key: Any) -> _Value | None:
        entry = self._entries.get(id(key))
        return None if entry is None else entry[1]

    def __setitem__(self, key: Any, value: _Value) -> None:
        address = id(key)
        self._entries[address] = weakref.ref(key, lambda dead: self._entries.pop(address, None)), value
