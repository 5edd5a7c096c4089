"""The part of `Module` that calls `forward` between its hooks."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections import OrderedDict
from typing import Any, Callable

from ...backend.common.callers import is_support
from ...backend.common.features import BACKWARD_HOOKS, MODULE_API, uses
from ...backend.common.grad_modes import is_grad_enabled
from ...backend.common.registry import optional
from ...unsafe.errors import refuse
from .backward_hooks import BackwardHooksOfCall
from .module_tree import ModuleTree


class RemovableHandle:
    """The target's hooks have no handle, or one that is no context manager."""

    _ids = itertools.count()

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        self.id = next(self._ids)
        while self.id in hooks_dict:  # hooks that were unpickled have ids of another process
            self.id = next(self._ids)
        extra = [extra_dict] if isinstance(extra_dict, dict) else list(extra_dict or ())
        self._registries = [hooks_dict, *extra]

    def remove(self) -> None:
        for registry in self._registries:
            registry.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: Any) -> None:
        self.remove()


def add_hook(hooks: Any, hook: Any, prepend: bool = False, flags: Any = ()) -> RemovableHandle:
    """Register a hook. `flags` pairs each registry of an option with whether this hook has the option."""
    handle = RemovableHandle(hooks, extra_dict=[registry for registry, _ in flags])
    hooks[handle.id] = hook
    if prepend:
        hooks.move_to_end(handle.id, last=False)
    for registry, wanted in flags:
        if wanted:
            registry[handle.id] = True
    return handle


class _GlobalHooks:
    """Hooks for every module, in registries that are named as a module's own."""

    used = False
    _forward_pre_hooks: OrderedDict[int, Any] = OrderedDict()
    _forward_hooks: OrderedDict[int, Any] = OrderedDict()
    _backward_pre_hooks: OrderedDict[int, Any] = OrderedDict()
    _backward_hooks: OrderedDict[int, Any] = OrderedDict()
    _forward_pre_hooks_with_kwargs: dict[int, bool] = {}
    _forward_hooks_with_kwargs: dict[int, bool] = {}
    _forward_hooks_always_called: dict[int, bool] = {}


def _add_global_hook(registry: str, hook: Any, flags: Any = ()) -> RemovableHandle:
    _GlobalHooks.used = True
    return add_hook(getattr(_GlobalHooks, registry), hook, flags=flags)


def _forward_hook_flags(owner: Any, with_kwargs: bool, always_call: bool) -> Any:
    return (owner._forward_hooks_with_kwargs, with_kwargs), (owner._forward_hooks_always_called, always_call)


def register_module_forward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """The target has no hooks for all modules."""
    return _add_global_hook("_forward_pre_hooks", hook)


def register_module_forward_hook(
    hook: Callable[..., Any], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """The target has no hooks for all modules."""
    return _add_global_hook(
        "_forward_hooks", hook, _forward_hook_flags(_GlobalHooks, with_kwargs, always_call)
    )


def register_module_full_backward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """The target has no hooks for all modules."""
    return _add_global_hook("_backward_pre_hooks", hook)


def register_module_full_backward_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """The target has no hooks for all modules."""
    return _add_global_hook("_backward_hooks", hook)


class _LastOperatorGradients:
    """The `grad_input` of an old-style hook, which PyTorch takes from the last operator of `forward`."""

    def __init__(self, known: tuple[Any, ...] = ()) -> None:
        self.known = known

    def __getitem__(self, index: Any) -> Any:
        if index in range(len(self.known)):
            return self.known[index]
        refuse("this grad_input depends on PyTorch's own operators; use register_full_backward_hook")

    def __len__(self) -> int:
        return self[None]


class _OldBackwardHook:
    def __init__(self, hook: Callable[..., Any]) -> None:
        self.hook = hook

    def __call__(self, module: Any, grad_input: Any, grad_output: Any) -> Any:
        is_library_layer = is_support(type(module).forward.__globals__) and not module._modules
        if is_library_layer and not module._parameters and len(grad_input) == 1:
            return self.hook(module, grad_input, grad_output)
        is_convolution = is_library_layer and getattr(module, "padding_mode", None) == "zeros"
        partial = _LastOperatorGradients(grad_input if is_convolution else ())
        if self.hook(module, partial, grad_output) is not None:
            refuse(
                "an old-style backward hook cannot replace these gradients; use register_full_backward_hook"
            )
        return None


def _run_forward_hook(
    owner: Any, key: int, hook: Any, module: Any, args: Any, kwargs: Any, output: Any
) -> Any:
    given = (args, kwargs) if key in owner._forward_hooks_with_kwargs else (args,)
    replacement = hook(module, *given, output)
    return output if replacement is None else replacement


def _backward_hooks_of(module: Any) -> Any:
    pre_hooks = [*_GlobalHooks._backward_pre_hooks.values(), *module._backward_pre_hooks.values()]
    hooks = [*_GlobalHooks._backward_hooks.values(), *module._backward_hooks.values()]
    if not ((pre_hooks or hooks) and is_grad_enabled()):
        return None
    return optional(BackwardHooksOfCall, BACKWARD_HOOKS)(module, pre_hooks, hooks)


class ModuleHooks(ModuleTree):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        state = self.__dict__
        if (
            state["_forward_pre_hooks"]
            or state["_forward_hooks"]
            or state["_backward_hooks"]
            or state["_backward_pre_hooks"]
            or _GlobalHooks.used
        ):
            return self._call_with_hooks(args, kwargs)
        return self.forward(*args, **kwargs)

    _call_impl = __call__

    if MODULE_API or uses("register_forward_hook", "register_forward_pre_hook"):

        def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            owners: tuple[Any, ...] = (_GlobalHooks, self)
            called = set()
            output = None
            try:
                for owner in owners:
                    for key, hook in list(owner._forward_pre_hooks.items()):
                        if key in owner._forward_pre_hooks_with_kwargs:
                            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
                        elif (replacement := hook(self, args)) is not None:
                            args = replacement if isinstance(replacement, tuple) else (replacement,)
                backward = _backward_hooks_of(self)
                if backward:
                    args = backward.watch_inputs(args)
                output = self.forward(*args, **kwargs)
                for owner in owners:
                    for key, hook in list(owner._forward_hooks.items()):
                        called.add(key)
                        output = _run_forward_hook(owner, key, hook, self, args, kwargs, output)
                return backward.watch_output(output) if backward else output
            except Exception:
                for owner in owners:
                    for key in [key for key in owner._forward_hooks_always_called if key not in called]:
                        with _failure_as_warning():
                            _run_forward_hook(
                                owner, key, owner._forward_hooks[key], self, args, kwargs, output
                            )
                raise

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        flags = [(self._forward_pre_hooks_with_kwargs, with_kwargs)]
        return add_hook(self._forward_pre_hooks, hook, prepend, flags)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        return add_hook(
            self._forward_hooks, hook, prepend, _forward_hook_flags(self, with_kwargs, always_call)
        )

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        return add_hook(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._backward_hooks, _OldBackwardHook(hook))


@contextlib.contextmanager
def _failure_as_warning() -> Any:
    """A hook that fails while `forward`'s own error is on its way must not hide that error."""
    try:
        yield
    except Exception as error:
        warnings.warn(f"A forward hook with always_call=True raised {error!r}", stacklevel=2)
