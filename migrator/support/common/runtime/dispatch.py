"""How a support function is called: as a function, a method, an alias or an in-place form."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable, NoReturn, TypeVar

from ...linked import (
    FIRST_COPY,
    SUPPORT_ALIASES,
    SUPPORT_VERSION,
    TENSOR_TYPES,
    Tensor,
    assign,
    before_write,
    fill_out,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NUMPY_KEYWORDS = {
    "axis": "dim",
    "keepdims": "keepdim",
    "x": "input",
    "a": "input",
    "x1": "input",
    "x2": "other",
}


def refuse(reason: str) -> NoReturn:
    """Stop where the target cannot give PyTorch's result."""
    raise NotImplementedError(f"TODO(migrate): M102 {reason}")


def op_named(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add `out=` and the NumPy-style keywords, and hand a non-tensor its own method `name`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        code = function.__code__
        own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        renames = {old: new for old, new in _NUMPY_KEYWORDS.items() if old not in own}
        special = frozenset(renames) if "out" in own else frozenset({*renames, "out"})

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if args and not isinstance(args[0], TENSOR_TYPES):
                method = getattr(args[0], name, None)
                if method is not None:
                    return method(*args[1:], **kwargs)
            if not kwargs or special.isdisjoint(kwargs):
                return function(*args, **kwargs)
            out = kwargs.pop("out", None) if "out" in special else None
            result = function(*args, **{renames.get(key, key): value for key, value in kwargs.items()})
            return result if out is None else fill_out(out, result)

        return call

    return decorate


def op(function: Callable[..., Any]) -> Callable[..., Any]:
    """`op_named`, for a function that has the name of its method."""
    return op_named(function.__name__)(function)


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    named = op_named(name)(function)
    named.__name__ = named.__qualname__ = name  # so that it pickles
    return named


def alias(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The same operator under another of its names."""
    return _named(name, getattr(function, "__wrapped__", function))


def in_place(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The form of an operator that writes its result into its first argument."""

    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        old = before_write(input, *args, *kwargs.values())
        operands = [old if argument is input else argument for argument in args]
        return assign(input, function(old, *operands, **kwargs))

    return _named(name, write)


def attribute(name: str) -> Callable[[Callable[[Tensor], Any]], Callable[[Any], Any]]:
    """Make the reader of a tensor attribute safe on other objects."""

    def decorate(read: Callable[[Tensor], Any]) -> Callable[[Any], Any]:
        @functools.wraps(read)
        def get(value: Any) -> Any:
            return read(value) if isinstance(value, TENSOR_TYPES) else getattr(value, name)

        return get

    return decorate


def on_import(function: _Function) -> _Function:
    """Run a function when the module loads. Such a function is part of every support module."""
    if FIRST_COPY is sys.modules.get(__name__):
        function()
    return function


def _process_wide(name: str) -> dict[str, Any]:
    """A table that all support modules in the process see."""
    return vars(sys.modules.setdefault(name, types.ModuleType(name)))


def outermost(install: _Function) -> _Function:
    """Patches look at their caller, so they are installed again if another support module wraps them."""
    if FIRST_COPY is sys.modules.get(__name__):
        _process_wide("_migrate_patches").setdefault("installers", []).append(install)
    return install


def beneath_patches(wrap: Callable[[], None]) -> Callable[[], None]:
    """Make a function that wraps the target's operators run once for all support modules of a version."""

    def run() -> None:
        table, key = _process_wide("_migrate_patches"), f"{wrap.__name__} {SUPPORT_VERSION}"
        if key not in table:
            table[key] = True
            wrap()
            for install in table.get("installers", ()):
                install()

    return run


def called_from_migrated_code() -> bool:
    """Say whether the caller of a patched operator is a module that imports a support module."""
    names = sys._getframe(2).f_globals
    for name in SUPPORT_ALIASES:  # noqa: SIM110, as a generator would slow every patched operator
        if name in names and hasattr(names[name], "SUPPORT_VERSION"):
            return True
    return False


def shared(cls: Any) -> Any:
    """Return the first class of this name in the process, so separately migrated packages agree on it."""
    registry = f"_migrate_classes_{SUPPORT_VERSION}"
    return vars(sys.modules.setdefault(registry, types.ModuleType(registry))).setdefault(cls.__name__, cls)


def original(owner: Any, name: str) -> Any:
    """The target's own member of a class or module, even if a support module has replaced it."""
    return _process_wide("_migrate_originals").setdefault(f"{id(owner)}.{name}", getattr(owner, name, None))
