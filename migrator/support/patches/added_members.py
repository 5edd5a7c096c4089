"""Methods and attributes that the target's tensors lack."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..backend import TENSOR_TYPES, Tensor
from ..backend.common.callers import called_for_migrated_code, called_from_migrated_code
from ..backend.common.registry import original


def patch_method(name: str, method: Callable[..., Any]) -> None:
    """Add a method. If the target has one of that name, other code goes on getting that one."""
    for tensor_type in TENSOR_TYPES:
        own = getattr(tensor_type, name, None)
        setattr(tensor_type, name, method if own is None else _for_migrated_callers(method, own))


def patch_attribute(name: str, read: Callable[..., Any], write: Callable[..., Any] | None) -> None:
    """Add an attribute. If the target has one of that name, other code goes on getting that one."""
    for tensor_type in TENSOR_TYPES:
        own = getattr(tensor_type, name, None)
        if own is None:
            setattr(tensor_type, name, property(read, write))
            continue
        write_own = getattr(own, "__set__", None)
        setter = _for_migrated_writers(write, write_own) if write and write_own else write or write_own
        setattr(tensor_type, name, property(_for_migrated_callers(read, own.__get__), setter))


def _for_migrated_callers(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(ours)
    def choose(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        return (ours if called_from_migrated_code() else theirs)(tensor, *args, **kwargs)

    return choose


def _for_migrated_writers(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    """A class's own `__setattr__`, as on Paddle's parameters, stands between an assignment and its setter."""

    def choose(tensor: Tensor, value: Any) -> None:
        (ours if called_for_migrated_code("__setattr__", "_set_attribute") else theirs)(tensor, value)

    return choose


def replace_for_migrated_code(owner: Any, name: str, member: Callable[..., Any]) -> None:
    """Replace a special method. Other code goes on getting the target's, if it has one."""
    own = original(owner, name)

    def choose(*args: Any) -> Any:
        return (member if called_from_migrated_code() else own)(*args)

    setattr(owner, name, member if own is None else choose)
