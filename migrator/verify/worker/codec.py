"""Turn live arguments and results into values that the other side can rebuild or compare."""

from __future__ import annotations

import argparse
import dataclasses
import enum
import functools
import inspect
import itertools
import os
import sys
import types
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

from . import direct
from .frameworks import Framework
from .identities import ByIdentity
from .tree import Tree
from .values import TO_SPARSE, Built, Opaque, Record, Ref, TensorValue

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis))
_DISTRIBUTION_PARTS = ("loc", "scale", "scale_tril", "concentration", "rate", "low", "high", "base_dist")
_OWN = "verify"  # the module of references that each side resolves for itself
STAND_IN = Built(Ref(_OWN, "Block"))
FUNCTION = Ref(_OWN, "function")
DEVICE = Ref(_OWN, "device")


class CannotReplay(Exception):
    """An argument that the other side cannot rebuild."""


class Namespace(dict):
    """Options that may be read as attributes or as keys."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.__dict__ = self


def _function(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Stand in for a function argument: keep the shape, and do not be linear."""
    return tensor * tensor * 0.25 + tensor * 0.5


def _forward(self: Any, *args: Any, **kwargs: Any) -> Any:
    return _function(*args, **kwargs)


class Codec:
    def __init__(self, framework: Framework, tree: Tree, *, direct: bool = False) -> None:
        self.framework, self.tree, self.direct = framework, tree, direct
        self.recipes: ByIdentity[Built] = ByIdentity()
        self.translated: dict[Ref, Any] = {}  # PyTorch's names, as the engine migrates them

    def reference(self, thing: Any) -> Ref:
        path, name = self.tree.home(thing), getattr(thing, "__qualname__", "<")
        if self.framework.name == "torch" and not path:
            native, short = self.framework.native, getattr(thing, "__name__", "")
            for owner in (native.nn, native.nn.functional, native, native.nn.init):
                if getattr(owner, short, None) is thing:
                    return Ref(owner.__name__, short)
        module = getattr(thing, "__module__", None) or ""
        if "<" in name or module not in sys.modules or (module == "__main__" and not path):
            raise CannotReplay(f"{name} cannot be imported by name")
        return Ref("" if path else module, name, path)

    def encode(self, value: Any, depth: int = 0) -> Any:
        """Turn an argument into a recipe from which the other side can rebuild it."""

        def inner(item: Any) -> Any:
            return self.encode(item, depth + 1)

        if depth > 8:
            raise CannotReplay("an argument is nested too deeply")
        if type(value) in _PLAIN:
            return value
        if isinstance(value, self.framework.Tensor):
            if getattr(value, "is_nested", False) or value.numel() > 20_000_000:
                raise CannotReplay("a tensor is nested, or has more than 20 million values")
            return self.framework.value(value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            return np.array(value)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, os.PathLike):
            return Built(Ref("pathlib", "Path"), (str(value),))
        if isinstance(value, enum.Enum):
            return Built(self.reference(type(value)), (inner(value.value),))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return Built(self.reference(type(value)), tuple(map(inner, value)))
        if isinstance(value, (list, tuple, set)):
            return (list if isinstance(value, list) else tuple)(map(inner, value))
        if isinstance(value, self.framework.Module):
            return self._recipe(value)
        if isinstance(value, Mapping):
            fields = {inner(key): inner(item) for key, item in value.items()}
            return fields if type(value).__module__ in ("builtins", "collections") else Record(None, fields)
        return self._encode_object(value, inner)

    def _recipe(self, module: Any) -> Built:
        if type(module).__name__ == "StandIn":
            return STAND_IN
        if type(module).__name__ in ("Sequential", "ModuleList") and not self.tree.home(type(module)):
            layers = tuple(self._recipe(layer) for layer in module)  # they may have been appended since
            is_list = type(module).__name__ == "ModuleList"
            return Built(self.reference(type(module)), (list(layers),) if is_list else layers)
        recipe = self.recipes.get(module)
        if recipe is None:
            raise CannotReplay(f"the arguments that built a {type(module).__name__} cannot be replayed")
        return recipe

    def _encode_object(self, value: Any, inner: Callable[[Any], Any]) -> Any:
        if value is _function:
            return FUNCTION
        if self.framework.is_dtype(value):
            return Ref("torch", str(value).rpartition(".")[2])
        if isinstance(value, self.framework.native.device):
            return DEVICE
        if isinstance(value, slice):
            return slice(inner(value.start), inner(value.stop), inner(value.step))
        if isinstance(value, functools.partial):
            return Built(Ref("functools", "partial"), inner((value.func, *value.args)), inner(value.keywords))
        if inspect.isclass(value) or inspect.isfunction(value) or inspect.isbuiltin(value):
            return self.reference(value)
        if isinstance(value, (argparse.Namespace, types.SimpleNamespace)):
            return Record(None, dict(self._encodable(vars(value), inner)))
        if hasattr(value, "__dict__") and self.tree.home(type(value)):
            return Record(self.reference(type(value)), inner(vars(value)))
        raise CannotReplay(f"an argument is a {type(value).__name__}, which cannot be rebuilt")

    def _encodable(self, options: dict[str, Any], inner: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
        """Keep the attributes that can be replayed.

        Scripts hang loggers and writers on their options, and models do not read those.
        """
        for name, option in options.items():
            try:
                yield name, inner(option)
            except CannotReplay:
                continue

    def decode(self, value: Any, tensor: Callable[[TensorValue], Any] | None = None) -> Any:
        def inner(item: Any) -> Any:
            return self.decode(item, tensor)

        if isinstance(value, TensorValue):
            made = (tensor or self.framework.tensor)(value)
            return self.resolve(TO_SPARSE)(made) if value.sparse else made
        if isinstance(value, np.ndarray):
            return value.copy()
        if isinstance(value, (list, tuple)):
            return type(value)(map(inner, value))
        if isinstance(value, dict):
            return {key: inner(item) for key, item in value.items()}
        if isinstance(value, Ref):
            return self.resolve(value)
        if isinstance(value, Built):
            return self._build(value.maker, inner(value.args), inner(value.kwargs))
        if isinstance(value, Record):
            if value.kind is None:
                return Namespace(inner(value.fields))
            instance = object.__new__(self.resolve(value.kind))
            vars(instance).update(inner(value.fields))
            return instance
        return value

    def _build(self, maker: Ref, args: Any, kwargs: dict[str, Any]) -> Any:
        if self.direct and maker.module == "torch.nn":
            return direct.build_layer(self.framework, maker, args, kwargs)
        build = self.resolve(maker)
        return (direct.adapted(build, build) if self.direct and maker.path else build)(*args, **kwargs)

    def resolve(self, ref: Ref) -> Any:
        if ref in self.translated:
            return self.translated[ref]
        if ref == FUNCTION:
            return _function
        if ref == DEVICE:
            return self.framework.tensor(TensorValue(np.zeros(1, "float32"), "float32")).device
        if ref == STAND_IN.maker:
            base = self.framework.from_support("Module") or self.framework.Module
            return type("StandIn", (base,), {"forward": _forward})
        if self.direct and ref.path:
            return direct.find(self.tree, ref)
        if self.direct and ref.module.startswith("torch"):
            return direct.targets_own(self.framework, ref)
        return self.tree.resolve(ref)

    def flatten(self, name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
        """Yield the parts of a result by name. Tensors stay live, and each container gives a label."""
        parts: Any = None
        if isinstance(value, self.framework.Tensor) or type(value) in _PLAIN:
            yield name, value
        elif isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc":
            yield name, TensorValue(np.array(value), f"numpy.{value.dtype}")
        elif self._wraps_tensor(value):
            yield name, Opaque(type(value).__name__)
            parts = [(".data", value.data)]
        elif hasattr(value, "to_dense"):
            yield name, TensorValue(self.framework.array(value.to_dense()), self.framework.dtype(value), True)
        elif self.framework.is_dtype(value):
            yield name, Opaque(str(value).rpartition(".")[2].lower())
        elif depth > 6 or isinstance(value, self.framework.Module):
            yield name, Opaque("an object")
        elif isinstance(value, Mapping):
            yield name, Opaque("a mapping")
            parts = ((f"[{key!r}]", item) for key, item in value.items())
        elif isinstance(value, (list, tuple, types.GeneratorType)):
            items = list(itertools.islice(value, 1000))
            yield name, Opaque(f"a sequence of {len(items)}")
            parts = ((f"[{index}]", item) for index, item in enumerate(items))
        elif hasattr(value, "log_prob") and hasattr(value, "batch_shape"):
            yield name, Opaque(f"a {type(value).__name__} distribution")
            names = ("probs",) if hasattr(value, "probs") else _DISTRIBUTION_PARTS
            parts = ((f".{key}", getattr(value, key)) for key in names if hasattr(value, key))
        elif hasattr(value, "__dict__") and (dataclasses.is_dataclass(value) or self.tree.home(type(value))):
            yield name, Opaque(type(value).__name__)
            # Private attributes may come from a base class of the framework, and differ with it.
            is_all_own = all(self.tree.home(base) for base in type(value).__mro__[:-1])
            shown = (key for key in vars(value) if is_all_own or not key.startswith("_"))
            parts = ((f".{key}", vars(value)[key]) for key in shown)
        else:
            yield name, Opaque("an object")
        for suffix, item in parts or ():
            yield from self.flatten(name + suffix, item, depth + 1)

    def _wraps_tensor(self, value: Any) -> bool:
        """Say whether an object of the tree forwards its attributes to a tensor.

        Such an object seems to have every attribute that its framework's tensors have.
        """
        forwards = hasattr(type(value), "__getattr__") and not isinstance(value, self.framework.Module)
        is_own = forwards and self.tree.home(type(value))
        return bool(is_own) and isinstance(getattr(value, "data", None), self.framework.Tensor)

    def frozen(self, parts: Iterator[tuple[str, Any]] | list[tuple[str, Any]]) -> dict[str, Any]:
        tensor = self.framework.Tensor
        return {
            name: self.framework.value(item) if isinstance(item, tensor) else item for name, item in parts
        }
