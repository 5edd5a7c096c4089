"""What the copies of the support code in one process have in common."""

from __future__ import annotations

import sys
import types
from typing import Any

from ...unsafe.errors import refuse

# The bundler fills these in for each copy.
SUPPORT_VERSION = "package"
SUPPORT_ALIASES = ("compat",)
SUPPORT_MODULE = __name__  # the module that offers all definitions of this copy


def process_wide(name: str) -> dict[str, Any]:
    """A table that all support modules in the process see."""
    return vars(sys.modules.setdefault(name, types.ModuleType(name)))


def shared(cls: Any) -> Any:
    """Return the first class of this name in the process, so separately migrated packages agree on it."""
    return process_wide(f"_migrate_classes_{SUPPORT_VERSION}").setdefault(cls.__name__, cls)


def original(owner: Any, name: str) -> Any:
    """The target's own member of a class or module, even if a support module has replaced it."""
    return process_wide("_migrate_originals").setdefault(f"{id(owner)}.{name}", getattr(owner, name, None))


def from_another_copy(name: str, feature: str) -> Any:
    """A class that this port's own code never needs. A port that does has brought it into the process."""
    found = process_wide(f"_migrate_classes_{SUPPORT_VERSION}").get(name)
    return found or refuse(f"this port was made without {feature}; use them in the source and migrate again")
