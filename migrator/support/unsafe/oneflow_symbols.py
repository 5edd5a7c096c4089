"""Methods that OneFlow's C++ library exports, and its Python module does not offer."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from .builds import require_tested_build
from .errors import refuse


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
