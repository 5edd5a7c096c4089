"""Objects that stand where PyTorch had a namespace, or an API that the target lacks, or a bound method."""

from __future__ import annotations

import functools
import sys
import types
import warnings
from typing import Any, Callable, NoReturn

from ..backend import TARGET_NAME, TENSOR_TYPES, Size, native
from ..backend.common.registry import original


def _no_equivalent(name: str) -> str:
    return f"TODO(migrate): M101 {name} has no equivalent on {TARGET_NAME}; write this part by hand"


def _replace_initialiser(name: str, replacement: Any) -> None:
    """Make layers and migrated code call another function, as loaders do to spare loaded weights."""
    copies = (module for module in list(sys.modules.values()) if type(module) is types.ModuleType)
    homes = [(module, f"init_{name}") for module in copies if "SUPPORT_VERSION" in vars(module)]
    for module, its_name in [*homes, (native.nn.init, name)]:
        if its_name in vars(module):
            own = original(module, its_name)
            setattr(module, its_name, replacement or own)


class Namespace:
    """A PyTorch module that the code uses as a value, as in `getattr(nn, name)`."""

    by_name: dict[str, Namespace] = {}  # of the copies in the process, the one with the most members

    def __init__(self, name: str, /, **members: Any) -> None:
        vars(self).update(members, __name__=name)
        if members and len(vars(self)) >= len(vars(self.by_name.get(name, self))):
            self.by_name[name] = self

    def __setattr__(self, name: str, value: Any) -> None:
        if vars(self)["__name__"] == "torch.nn.init" and name in vars(self):
            _replace_initialiser(name, None if value is original(self, name) else value)
        vars(self)[name] = value

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_no_equivalent(f"{vars(self).get('__name__')}.{name}"))


class UnsupportedType(type):
    """Can be named, subclassed and tested against, so that only a real use fails."""

    _api: str
    _deferred: bool

    def _fail(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(_no_equivalent(cls._api))

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        leaf = cls._api.rpartition(".")[2]
        if leaf in ("is_available", "is_built", "is_initialized"):
            return False
        if "_api" in vars(cls) and _is_importing():
            is_decorating = len(args) == 1 and isinstance(args[0], (types.FunctionType, type)) and not kwargs
            if "register" in leaf or leaf == "impl":
                return args[0] if is_decorating else _registration
            if is_decorating or leaf[:1].isupper():
                return _Declared(cls._api)
        if not vars(cls).get("_deferred"):
            cls._fail()
        if not _is_importing():  # A library's user has no part in its declarations.
            warnings.warn(_no_equivalent(cls._api), stacklevel=2)
        return unsupported(cls._api, deferred=not any(callable(value) for value in args[:1]))

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return unsupported(f"{cls._api}.{name}", deferred=cls._deferred)

    def __getitem__(cls, key: Any) -> Any:
        return cls

    def __or__(cls, other: Any) -> Any:
        return cls

    __ror__ = __or__
    __bool__ = __iter__ = __enter__ = __exit__ = __index__ = __float__ = __lt__ = __gt__ = _fail


def _is_importing() -> bool:
    """Say whether a module is being loaded. The script itself is being run."""
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") != "__main__"


def _registration(function: Any) -> Any:
    """Only the feature that is missing would look the function up, so it stays as it is."""
    return function


class _Declared:
    """What a missing class or decorator makes while a module loads. It fails when it is used."""

    def __init__(self, api: str) -> None:
        self._api = api

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(_no_equivalent(self._api))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return unsupported(f"{self._api}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_decorating = len(args) == 1 and isinstance(args[0], (types.FunctionType, type))
        return self if is_decorating and _is_importing() else self._fail()

    __iter__ = __enter__ = __exit__ = __getitem__ = _fail


@functools.cache
def unsupported(name: str, deferred: bool = False) -> Any:
    """An API that the target lacks. With `deferred`, a call only warns, so that the file can be imported."""
    return UnsupportedType(name.rpartition(".")[2], (), {"_api": name, "_deferred": deferred})


def unsupported_base(name: str) -> type:
    """A missing class beside other bases, whose metaclasses must not meet one of ours."""

    def fail(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(_no_equivalent(name))

    return type(name.rpartition(".")[2], (), {"__new__": fail})


# For class patterns, which take only dotted names.
Unsupported = unsupported("API")


def unsupported_member(value: Any, name: str) -> Any:
    """A method or attribute that the target's tensors lack. Other objects give their own."""
    if isinstance(value, TENSOR_TYPES):
        raise NotImplementedError(_no_equivalent(f"torch.Tensor.{name}"))
    return getattr(value, name)


def bound(method: Callable[..., Any], value: Any) -> Any:
    """A tensor's method as a value, as in `cut = x.split`. Other objects give their own attribute."""
    if isinstance(value, TENSOR_TYPES):
        return functools.partial(method, value)
    return getattr(value, method.__name__.removeprefix("tensor_"))


def as_size(shape: Any) -> Any:
    """A tensor's shape as a real tuple, where it is hashed, type-tested or formatted."""
    return Size(shape) if isinstance(shape, native.Size) else shape
