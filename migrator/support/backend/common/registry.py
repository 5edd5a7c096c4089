"""What the copies of the support code in one process have in common."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, TypeVar

from ...unsafe.errors import refuse

# The bundler fills these in for each copy.
SUPPORT_VERSION = "package"
SUPPORT_ALIASES = ("compat",)
SUPPORT_MODULE = __name__  # the module that offers all definitions of this copy

_Definition = TypeVar("_Definition")


def process_wide(name: str) -> dict[str, Any]:
    """A table that all support modules in the process see."""
    return vars(sys.modules.setdefault(name, types.ModuleType(name)))


def shared(cls: Any) -> Any:
    """Return the first class of this name in the process, so separately migrated packages agree on it.

    It gains the members that its own port had no use for.
    """
    first = process_wide(f"_migrate_classes_{SUPPORT_VERSION}").setdefault(cls.__name__, cls)
    for name in vars(cls).keys() - vars(first).keys():
        type.__setattr__(first, name, vars(cls)[name])
    return first


def original(owner: Any, name: str) -> Any:
    """The target's own member of a class or module, even if a support module has replaced it."""
    return process_wide("_migrate_originals").setdefault(f"{id(owner)}.{name}", getattr(owner, name, None))


def optional(definition: _Definition, is_wanted: bool = False) -> _Definition:
    """A definition that only some ports get. The others keep its name, for a copy that has it."""
    return _in_any_copy(definition) if isinstance(definition, str) else definition


@functools.cache
def _in_any_copy(name: str) -> Any:
    for path, module in sys.modules.copy().items():
        if (
            "_compat" in path
            and vars(module).get("SUPPORT_VERSION") == SUPPORT_VERSION
            and name in vars(module)
        ):
            return vars(module)[name]
    refuse(f"this port was made without `{name}`, for which its code had no use; run migrate again")


def if_present(cls: Any) -> Any:
    """A class to test for. The bundler leaves its name where the port makes no instance of it."""
    return process_wide(f"_migrate_classes_{SUPPORT_VERSION}").get(cls, ()) if isinstance(cls, str) else cls
