"""Methods and fields that OneFlow's C++ library has, and its Python module does not offer."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .builds import require_tested_build
from .errors import refuse

_OUTPUTS_IN_NODE = 0x40  # the offset of the vector `FunctionNode::output_meta_data_`
_GRADIENT_IN_OUTPUT = 0x18  # that of `AutogradMeta::current_grad_`
_SHARED_POINTER_SIZE = 16


@functools.cache
def _exported(symbol: str, purpose: str) -> Any:
    require_tested_build("oneflow", purpose)
    function = getattr(ctypes.PyDLL(_library_path()), symbol)
    function.restype = None
    return function


def _library_path() -> str:
    return sys.modules["oneflow"]._oneflow_internal.__file__


def _object_behind(address: int) -> ctypes.c_void_p:
    """The pointer to a C++ object comes right after the header of its Python object."""
    return ctypes.c_void_p.from_address(address + object.__basicsize__)


def release_gradients(node_address: int) -> None:
    symbol = "_ZN7oneflow3one12FunctionNode20ReleaseOutTensorArgsEv"
    _exported(symbol, "keep part of this gradient out of the next one")(_object_behind(node_address))


def _waiting_gradients(node_address: int) -> Iterator[int]:
    """The address of a `TensorArg` for each output of a node. It starts with a shared pointer to the sum."""
    node = _object_behind(node_address).value or 0
    first, end = (ctypes.c_size_t * 2).from_address(node + _OUTPUTS_IN_NODE)
    for entry in range(first, end, _SHARED_POINTER_SIZE):
        output = ctypes.c_size_t.from_address(entry).value
        yield ctypes.c_size_t.from_address(output + _GRADIENT_IN_OUTPUT).value


@contextlib.contextmanager
def gradients_set_aside(node_addresses: Iterable[int]) -> Iterator[None]:
    """Move the gradients that wait in these nodes out, and back afterwards. The nodes must stay alive."""
    moved: dict[int, bytes] = {}
    for node in node_addresses:
        release = _exported("_ZN7oneflow3one9TensorArg7ReleaseEv", "take a gradient inside a backward pass")
        for slot in set(_waiting_gradients(node)) - moved.keys():
            moved[slot] = ctypes.string_at(slot, _SHARED_POINTER_SIZE)
            ctypes.memset(slot, 0, _SHARED_POINTER_SIZE)
    try:
        yield
    finally:
        for slot, pointer in moved.items():
            release(ctypes.c_void_p(slot))
            ctypes.memmove(slot, pointer, _SHARED_POINTER_SIZE)


def _class_behind(tensor: Any) -> int | None:
    """The address of the table of virtual methods."""
    return ctypes.c_void_p.from_address(_object_behind(id(tensor)).value or 0).value


def declare_leaf(tensor: Any) -> None:
    """Only for a `LocalTensor`: the method would corrupt an object of another class."""
    set_is_leaf = _exported("_ZN7oneflow3one11LocalTensor11set_is_leafEb", "detach a result in place")
    if _class_behind(tensor) != _class_behind(sys.modules["oneflow"].empty(0)):
        refuse("OneFlow cannot detach this kind of tensor in place; write `x = x.detach()`")
    set_is_leaf(_object_behind(id(tensor)), ctypes.c_bool(True))


def restart_thread_pool() -> None:
    """Build a pool of one thread in the place of the parent's. OneFlow offers no call for this."""
    require_tested_build("oneflow", "compute in a forked process")
    library = ctypes.CDLL(_library_path())
    pool = ctypes.c_void_p.in_dll(library, "_ZZN7oneflow9SingletonINS_10ThreadPoolEvE7GetPPtrEvE3ptr")
    if pool.value:
        library._ZN7oneflow10ThreadPoolC1Ei(pool, 1)
