"""The names that only the target gives its layers, which are free in PyTorch."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ...backend import NativeLayer, native, native_layer_state
from ...backend.common.features import MODULE_API
from ...backend.common.registry import if_present


class _NativeMethod:
    """A method that only the target has. A member of that name hides it, except from the target."""

    names: set[str] = set()

    def __init__(self, name: str) -> None:
        self.name = name
        self.names.add(name)

    def __get__(self, module: Any, owner: Any) -> Any:
        name, method = self.name, getattr(NativeLayer, self.name)
        if module is None:
            return method
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] != native.__name__:
            state = vars(module)
            if name in state:
                return state[name]
            if any(name in state.get(registry, ()) for registry in ("_parameters", "_buffers", "_modules")):
                return NativeLayer.__getattr__(module, name)
            if hasattr(super(NativeLayer, module), name):  # from a mixin that is listed after Module
                return getattr(super(NativeLayer, module), name)
        return method.__get__(module, owner)

    def __set__(self, module: Any, value: Any) -> None:
        vars(module)[self.name] = value

    def __delete__(self, module: Any) -> None:
        del vars(module)[self.name]


def yields_native_methods(cls: Any) -> Any:
    if not MODULE_API:
        return cls
    own = {name for base in cls.__mro__[: cls.__mro__.index(NativeLayer)] for name in vars(base)}
    for name, member in vars(NativeLayer).items():
        if callable(member) and name not in own and not name.startswith("__"):
            setattr(cls, name, _NativeMethod(name))
    return cls


@functools.cache
def _native_state_names() -> frozenset[str]:
    return frozenset(native_layer_state("Module")) - {
        *MODULE_REGISTRIES,
        "_non_persistent_buffers_set",
        "training",
    }


def is_native_name(name: str) -> bool:
    """Say whether only the target gives modules an attribute of this name, so that it is free in PyTorch."""
    methods = if_present(_NativeMethod)
    return bool(methods and name in methods.names) or name in _native_state_names()


MODULE_REGISTRIES = (
    "_parameters",
    "_buffers",
    "_modules",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_backward_pre_hooks",
    "_backward_hooks",
    "_state_dict_pre_hooks",
    "_state_dict_post_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
