"""Methods that OneFlow's C++ library exports, and its Python module does not offer."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from .errors import refuse


@functools.cache
def _exported(symbol: str, purpose: str) -> Any:
    function = getattr(ctypes.PyDLL(sys.modules["oneflow"]._oneflow_internal.__file__), symbol, None)
    if function is None:
        refuse(f"this build of OneFlow cannot {purpose}; use OneFlow 0.9.0")
    else:
        function.restype = None
    return function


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
    if _class_behind(tensor) != _class_behind(sys.modules["oneflow"].empty(0)):
        refuse("OneFlow cannot detach this kind of tensor in place; write `x = x.detach()`")
    symbol = "_ZN7oneflow3one11LocalTensor11set_is_leafEb"
    _exported(symbol, "detach a result in place")(_object_behind(id(tensor)), ctypes.c_bool(True))
