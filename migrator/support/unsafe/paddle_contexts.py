"""Paddle's C++ nodes: their reference counts, and the slot that holds the context of a `PyLayer`."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterable, Iterator
from typing import Any

from .builds import is_tested_build, require_tested_build
from .errors import refuse

_WORD = ctypes.sizeof(ctypes.c_void_p)
_PURPOSE = "go backward twice through a Function"


def offset_of_context(node_address: int, context: Any) -> int:
    """Where a node holds its context, which Python cannot reach."""
    require_tested_build("paddle", _PURPOSE)
    for offset in range(0, 128 * _WORD, _WORD):
        if ctypes.c_void_p.from_address(node_address + offset).value == id(context):
            return offset
    refuse(f"this build of Paddle cannot {_PURPOSE}; use the one from PyPI")


@contextlib.contextmanager
def refilling_slots(addresses: Iterable[int]) -> Iterator[None]:
    """Put back each context that Paddle takes out of its slot during the block."""
    slots = map(ctypes.c_void_p.from_address, addresses)
    contexts = [(slot, ctypes.cast(slot, ctypes.py_object).value) for slot in slots if slot.value]
    try:
        yield
    finally:
        for slot, context in contexts:
            if not slot.value:
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))
                slot.value = id(context)


def without_extra_reference(node: Any) -> Any:
    """Each read of Paddle's `grad_fn` counts one reference too many, which keeps the whole graph forever."""
    if node is not None and is_tested_build("paddle"):
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(node))
    return node
