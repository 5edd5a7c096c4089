"""What migrated files call first, and how each finds the copy of its own port."""

from __future__ import annotations

import importlib.util
import sys
import zlib
from pathlib import Path
from typing import Any

from ..backend import native


def copy_name(path: str | Path) -> str:
    """The name under which the copy in a file is known to the process, however it was imported."""
    return f"{native.__name__}_compat_{zlib.crc32(bytes(Path(path).resolve())):x}"


def _copy_serving(names: dict[str, Any]) -> Any:
    """The nearest copy above a module's file. Two ports on one path would both import the first."""
    for folder in Path(names.get("__file__") or __file__).resolve().parents:
        home = folder / f"{native.__name__}_compat"
        for path in filter(Path.is_file, (home / "__init__.py", home.with_suffix(".py"))):
            if (name := copy_name(path)) not in sys.modules:
                spec: Any = importlib.util.spec_from_file_location(name, path)
                spec.loader.exec_module(sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
            return sys.modules[name]
    return sys.modules[__name__]


def enable_patches() -> None:
    """Give the calling file PyTorch's operators and subscripts, from the copy of its own port."""
    names = sys._getframe(1).f_globals
    for alias in [name for name, value in names.items() if value is sys.modules[__name__]]:
        names[alias] = _copy_serving(names)


def find_in_own_copy(name: str) -> Any:
    """A port's module `__getattr__`: another port's file may ask this copy for what only its own has."""
    other = sys.modules[__name__] if name.startswith("__") else _copy_serving(sys._getframe(1).f_globals)
    # A pickle may name a private definition, which a copy of several files keeps in one of its parts.
    parts = [part for path, part in sys.modules.copy().items() if path.startswith(f"{other.__name__}.")]
    for module in (other, *([] if name.startswith("__") else parts)):
        if name in vars(module):
            return vars(module)[name]
    raise AttributeError(f"this port's support code has no {name!r}; run `migrate` again to add it")
