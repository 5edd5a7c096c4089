"""Answer for PyTorch when code asks by name whether a package is there, and in which version."""

from __future__ import annotations

import importlib.metadata
import re
import sys
import types
from typing import Any, Callable

from ..backend import Tensor, native
from ..unsafe.errors import refuse
from .stand_ins import Namespace
from .switches import torch_version


def _names_pytorch(name: Any) -> bool:
    """`torch`, one of its modules, or a requirement such as `torch>=2`."""
    return isinstance(name, str) and re.match(r"torch(\.\w|\s*[<>=!~\[;]|$)", name) is not None


class _TorchDistribution(importlib.metadata.Distribution):
    project_name = key = "torch"

    def read_text(self, filename: str) -> str | None:
        return (
            f"Metadata-Version: 2.1\nName: torch\nVersion: {torch_version}\n"
            if filename == "METADATA"
            else None
        )

    def locate_file(self, path: Any) -> Any:
        refuse("PyTorch's files are not installed; do without them")


class _TorchByName(types.ModuleType):
    """What a computed import of PyTorch gives: enough to ask for the version, or to test for a tensor."""

    __version__ = torch_version
    Tensor = Tensor

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse(f"{self.__name__}.{name} is reached through a computed import; use an import statement")


def _meets(requirement: str) -> bool:
    from packaging.requirements import Requirement  # The helpers that take a requirement depend on it.

    return str(torch_version) in Requirement(requirement).specifier


def _answer_for_pytorch(function: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: Any) -> Any:
    kind = function.__name__
    if kind in ("find_spec", "find_loader"):
        return function(native.__name__)
    if kind in ("import_module", "__import__"):
        return loaded_module(name)
    if kind in ("version", "metadata"):
        return getattr(_TorchDistribution(), kind)
    if kind in ("distribution", "get_distribution"):
        return _TorchDistribution()
    if kind == "compare_version":
        from packaging.version import Version

        given = dict(zip(("op", "version"), args), **kwargs)
        return given["op"](Version(torch_version), Version(given["version"]))
    return _meets(name)


def look_up(function: Callable[..., Any], name: Any, *args: Any, **kwargs: Any) -> Any:
    """Call a function that asks for a package by name. The target stands for PyTorch."""
    if _names_pytorch(name):
        return _answer_for_pytorch(function, name, args, kwargs)
    answer = function(name, *args, **kwargs)
    # A migrated package has a local version, which would not equal the release that it was made from.
    return answer.removesuffix(f"+{native.__name__}") if isinstance(answer, str) else answer


def provider_of(name: Any) -> Any:
    """The module that is loaded in place of a named one: for PyTorch, the target."""
    return native.__name__ if name == "torch" or name in Namespace.by_name else name


def loaded_module(name: Any) -> Any:
    """`sys.modules[name]`, where the name may be that of one of PyTorch's modules."""
    if _names_pytorch(name):
        return Namespace.by_name.get(name) or _TorchByName(name)
    return sys.modules[name]


def with_pytorch_listed(distributions: Any) -> dict[str, list[str]]:
    """The installed distributions by import name, with PyTorch among them."""
    return {**distributions, "torch": ["torch"]}
