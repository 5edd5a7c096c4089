"""The part of `Module` that registers and finds children, parameters and buffers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable

from ...backend import (
    NATIVE_REGISTRIES,
    TENSOR_TYPES,
    LayerBase,
    NativeLayer,
    Tensor,
    accepts_native_keywords,
    native,
)
from ...backend.common.features import MODULE_API
from ...backend.common.registry import if_present
from ...core.tensor_stand_in import TensorStandIn
from .native_names import is_native_name
from .parameter import Buffer


def _join_name(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _walk_modules(
    module: Any, seen: set[Any], prefix: str, remove_duplicate: bool
) -> Iterator[tuple[str, Any]]:
    if module in seen:
        return
    if remove_duplicate:
        seen.add(module)
    yield prefix, module
    for name, child in module._modules.items():
        if child is not None:
            yield from _walk_modules(child, seen, _join_name(prefix, name), remove_duplicate)


class ModuleTree(LayerBase):
    def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run the hooks that the target's own methods have registered."""
        return NativeLayer.__call__(self, *args, **kwargs)

    def _check_member(self, kind: str, name: str, registry: str, value: Any, expected: Any) -> None:
        if registry not in self.__dict__:
            raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
        if not isinstance(name, str):
            raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f'{kind} name can\'t be empty or contain ".", got: {name!r}')
        if value is not None and not isinstance(value, expected):
            raise TypeError(f"cannot assign a {type(value).__name__} as {kind} '{name}'")
        if name in self.__dict__[registry]:
            return
        if is_native_name(name):
            self.__dict__.pop(name, None)
        elif hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def register_parameter(self, name: str, param: Any) -> None:
        self._check_member("parameter", name, "_parameters", param, native.nn.Parameter)
        self._parameters[name] = param

    @accepts_native_keywords
    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        self._check_member("buffer", name, "_buffers", tensor, (TENSOR_TYPES, if_present(TensorStandIn)))
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Any) -> None:
        self._check_member("module", name, "_modules", module, NativeLayer)
        self._modules[name] = module

    def register_module(self, name: str, module: Any) -> None:
        self.add_module(name, module)

    def _release_name(self, name: str, keep: str) -> None:
        """Free a name for a member of the registry `keep`, where an existing one keeps its position."""
        state = self.__dict__
        if keep not in state:
            raise AttributeError(f"cannot assign '{name}' before Module.__init__() call")
        state.pop(name, None)
        state["_non_persistent_buffers_set"].discard(name)
        for registry in ("_parameters", "_buffers", "_modules"):
            if registry != keep:
                state[registry].pop(name, None)

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(value, native.nn.Parameter):
            self._release_name(name, "_parameters")
            self.register_parameter(name, value)
        elif name in state.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, NativeLayer):
            self._release_name(name, "_modules")
            state["_modules"][name] = value
        elif name in state.get("_modules", ()):
            ModuleTree.add_module(self, name, value)
        elif isinstance(value, if_present(Buffer)):
            self._release_name(name, "_buffers")
            self.register_buffer(name, value, value.persistent)
        elif name in state.get("_buffers", ()):
            if isinstance(value, TENSOR_TYPES) and not isinstance(value, Tensor):
                NativeLayer.__setattr__(self, name, value)  # under tracing, the write goes into the program
            else:
                self._check_member(
                    "buffer", name, "_buffers", value, (TENSOR_TYPES, if_present(TensorStandIn))
                )
                state["_buffers"][name] = value
        else:
            object.__setattr__(self, name, value)
            if name in NATIVE_REGISTRIES:
                state[NATIVE_REGISTRIES[name]] = value

    def __delattr__(self, name: str) -> None:
        for registry in (self._parameters, self._buffers, self._modules):
            if name in registry:
                del registry[name]
                self._non_persistent_buffers_set.discard(name)
                return
        object.__delattr__(self, name)

    if MODULE_API:

        def __dir__(self) -> list[str]:
            names = {*dir(type(self)), *self.__dict__, *self._parameters, *self._buffers, *self._modules}
            return sorted(name for name in names if not name[0].isdigit())

    def get_submodule(self, target: str) -> Any:
        module = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, NativeLayer):
                raise AttributeError(f"`{name}` is not a Module")
        return module

    def set_submodule(self, target: str, module: Any, strict: bool = False) -> None:
        if not target or not isinstance(module, NativeLayer):
            raise ValueError("set_submodule needs a name and a Module")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or (hasattr(parent, name) and not is_native_name(name)):
            self.get_submodule(target)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Any:
        path, _, name = target.rpartition(".")
        parameter = getattr(self.get_submodule(path), name)
        if not isinstance(parameter, native.nn.Parameter):
            raise AttributeError(f"`{name}` is not a Parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if name not in owner._buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return owner._buffers[name]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return _walk_modules(self, set() if memo is None else memo, prefix, remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Any]:
        named = self.named_modules() if remove_duplicate else self.named_modules(remove_duplicate=False)
        for _, module in named:
            yield module

    def named_children(self) -> Iterator[tuple[str, Any]]:
        seen = set()
        for name, child in self._modules.items():
            if child is not None and child not in seen:
                seen.add(child)
                yield name, child

    def children(self) -> Iterator[Any]:
        for _, child in self.named_children():
            yield child

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Any],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Tensor]]:
        seen: dict[int, Tensor] = {}  # holds each tensor, so that no id is used twice
        owners = _walk_modules(self, set(), prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen[id(member)] = member
                    yield _join_name(path, name), member

    @accepts_native_keywords
    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(lambda owner: owner._parameters.items(), prefix, recurse, remove_duplicate)

    @accepts_native_keywords
    def parameters(self, recurse: bool = True) -> Iterator[Tensor]:
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    @accepts_native_keywords
    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(lambda owner: owner._buffers.items(), prefix, recurse, remove_duplicate)

    @accepts_native_keywords
    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        for _, buffer in self.named_buffers(recurse=recurse):
            yield buffer

    def apply(self, fn: Callable[[Any], Any]) -> Any:
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self
