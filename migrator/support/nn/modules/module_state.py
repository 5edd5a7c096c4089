"""The part of `Module` that saves and loads state dicts."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

from ...backend import NativeLayer, Tensor, accepts_native_keywords, cast, moved, native, place_of
from ...backend.common.grad_modes import no_grad
from ...core.writes import assign
from .module_hooks import ModuleHooks, RemovableHandle, add_hook
from .parameter import Parameter, is_lazy


class _IncompatibleKeys(NamedTuple):
    """The result of `load_state_dict`, which is a plain pair on the target."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"
        return "<All keys matched successfully>"


def _persistent_tensors(module: Any) -> dict[str, Tensor]:
    """A module's own part of the state dict. The module may be a native layer."""
    skipped = module._non_persistent_buffers_set
    members = (*module._parameters.items(), *module._buffers.items())
    return {name: tensor for name, tensor in members if tensor is not None and name not in skipped}


def _defines(module: Any, method: str) -> bool:
    return getattr(type(module), method, None) is not getattr(NativeLayer, method, None)


def _load_tensor(module: Any, name: str, held: Tensor, given: Any, replace: bool) -> None:
    """Load one entry of a state dict, or raise ValueError with the reason."""
    if hasattr(type(held), "is_stand_in") and type(given) is type(held):  # a sparse buffer
        module._buffers[name] = cast(moved(given.clone(), place_of(held)), held.dtype)
        return
    if not isinstance(given, Tensor):
        raise ValueError(f"expected a tensor, but the checkpoint has a {type(given).__name__}")
    if is_lazy(held) and is_lazy(given):
        return
    if is_lazy(held):
        held.materialize(tuple(given.shape))
    if held.ndim == 0 and tuple(given.shape) == (1,):  # scalars had this shape before PyTorch 0.4
        given = given.reshape([])
    if tuple(given.shape) != tuple(held.shape):
        raise ValueError(
            f"copying a param with shape {list(given.shape)} from checkpoint, "
            f"the shape in current model is {list(held.shape)}"
        )
    if not replace:
        with no_grad():
            assign(held, given)
    elif not isinstance(held, native.nn.Parameter):
        setattr(module, name, given)
    elif isinstance(given, native.nn.Parameter):
        setattr(module, name, given.requires_grad_(held.requires_grad))
    else:
        setattr(module, name, Parameter(given, held.requires_grad))


def _load_tree(module: Any, state: Any, prefix: str, settings: Any, result: Any, errors: list[str]) -> None:
    is_own = isinstance(module, ModuleState)
    load: Any = (type(module) if is_own else ModuleState)._load_from_state_dict
    load(module, state, prefix, settings(prefix[:-1]), True, *result, errors)
    for name, child in module._modules.items():
        if child is not None:
            inner = f"{prefix}{name}."
            part = {key: value for key, value in state.items() if key.startswith(inner)}
            _load_tree(child, part, inner, settings, result, errors)
    for hook in module._load_state_dict_post_hooks.values() if is_own else ():
        hook(module, result)


class _WithoutModule:
    """A load hook of the older kind, which does not take the module."""

    def __init__(self, hook: Callable[..., Any]) -> None:
        self.hook = hook

    def __call__(self, module: Any, *args: Any) -> None:
        self.hook(*args)


class ModuleState(ModuleHooks):
    get_extra_state: Any
    set_extra_state: Any
    _version = 1

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _persistent_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if _defines(self, "get_extra_state"):
            destination[prefix + "_extra_state"] = self.get_extra_state()

    @accepts_native_keywords
    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False, *, recurse: bool = True
    ) -> Any:
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        metadata = {"version": getattr(self, "_version", 1)}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        is_own = isinstance(self, ModuleState)  # else a native child, which has no such hooks
        for hook in self._state_dict_pre_hooks.values() if is_own else ():
            hook(self, prefix, keep_vars)
        (type(self) if is_own else ModuleState)._save_to_state_dict(self, destination, prefix, keep_vars)
        for name, child in self._modules.items() if recurse else ():
            where = {"destination": destination, "prefix": f"{prefix}{name}.", "keep_vars": keep_vars}
            if isinstance(child, ModuleState):
                child.state_dict(**where)
            elif child is not None:
                ModuleState.state_dict(child, **where)
        for hook in self._state_dict_post_hooks.values() if is_own else ():
            replacement = hook(self, destination, prefix, metadata)
            destination = destination if replacement is None else replacement
        return destination

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        for hook in self._load_state_dict_pre_hooks.values() if isinstance(self, ModuleState) else ():
            hook(self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        replace = local_metadata.get("assign_to_params_buffers", False)
        held = _persistent_tensors(self)
        expected = [*held, "_extra_state"] if _defines(self, "set_extra_state") else list(held)
        for name in expected:
            key = prefix + name
            if key not in state_dict:
                missing_keys.extend([key] if strict else [])
            elif name not in held:
                self.set_extra_state(state_dict[key])
            else:
                try:
                    _load_tensor(self, name, held[name], state_dict[key], replace)
                except ValueError as error:
                    error_msgs.append(f"size mismatch for {key}: {error}.")
        for key in state_dict if strict else ():
            if key.startswith(prefix):
                name, dot, _ = key[len(prefix) :].partition(".")
                if name not in (self._modules if dot else expected):
                    unexpected_keys.append(key)

    def load_state_dict(
        self, state_dict: Any, strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
        metadata = getattr(state_dict, "_metadata", None) or {}
        mode = {"assign_to_params_buffers": True} if assign else {}
        result = _IncompatibleKeys([], [])
        errors: list[str] = []
        _load_tree(
            self, OrderedDict(state_dict), "", lambda path: {**metadata.get(path, {}), **mode}, result, errors
        )
        for kind, keys in (("Unexpected", result.unexpected_keys), ("Missing", result.missing_keys)):
            if strict and keys:
                errors.insert(
                    0, f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys) + ". "
                )
        if errors:
            raise RuntimeError(
                "\n\t".join([f"Error(s) in loading state_dict for {type(self).__name__}:", *errors])
            )
        return result

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._state_dict_post_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        return add_hook(self._load_state_dict_pre_hooks, hook if with_module else _WithoutModule(hook))

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._load_state_dict_post_hooks, hook)


def consume_prefix_in_state_dict_if_present(state_dict: Any, prefix: str) -> None:
    """Strip a prefix such as `module.` from the keys, in place."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key[len(prefix) :]] = state_dict.pop(key)
    metadata = getattr(state_dict, "_metadata", {})
    for path in [path for path in metadata if f"{path}.".startswith(prefix)]:
        metadata[path[len(prefix) :]] = metadata.pop(path)
