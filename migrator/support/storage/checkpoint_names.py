"""How a checkpoint names the classes and functions of the support code, wherever its copy lies."""

from __future__ import annotations

import sys
from typing import Any

from ..backend import native
from ..backend.common.callers import is_support
from ..backend.common.registry import SUPPORT_MODULE

SUPPORT_IN_FILES = "migrate_support"


def is_support_path(module: str) -> bool:
    """Earlier files name the module under which the port that wrote them had imported its copy."""
    return module == SUPPORT_IN_FILES or f"{native.__name__}_compat" in module.split(".")


def support_definition(name: str) -> Any:
    """A class or function of this copy, or else of another in the process. It may once have been private."""
    for module in (sys.modules[SUPPORT_MODULE], *sys.modules.copy().values()):
        names = module.__dict__ if type(module) is type(sys) else {}
        if is_support(names) and callable(found := names.get(name) or names.get(name.lstrip("_"))):
            return found
    return None


def name_in_files(definition: Any) -> str:
    """The dotted name of any class or function."""
    module, name = definition.__module__, definition.__qualname__
    is_ours = is_support(getattr(sys.modules.get(module), "__dict__", {}))
    return f"{SUPPORT_IN_FILES if is_ours and support_definition(name) is definition else module}.{name}"
