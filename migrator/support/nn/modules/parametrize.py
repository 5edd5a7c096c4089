"""Tensors of a module that are computed from other tensors each time they are read."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from ...backend import Tensor, native, replace_data
from ...backend.common.grad_modes import no_grad
from .containers import ModuleDict, ModuleList
from .parameter import Parameter


class ParametrizationList(ModuleList):
    """The functions and the free tensors behind one parametrised tensor."""

    cache: dict[Any, Tensor] | None = None

    def __init__(self, modules: Any, original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        self.unsafe = unsafe
        free: Any = original
        with no_grad():
            for module in reversed(list(self)):
                with contextlib.suppress(NotImplementedError):
                    free = module.right_inverse(free) if hasattr(module, "right_inverse") else free
        self.is_tensor = isinstance(free, Tensor)
        self.ntensors = 1 if self.is_tensor else len(free)
        is_parameter = isinstance(original, native.nn.Parameter)
        if not self.is_tensor:
            free = [Parameter(part, original.requires_grad) if is_parameter else part for part in free]
        elif free is not original:
            replace_data(original, free)
        for name, held in zip(self._free_names(), [original] if self.is_tensor else free):
            (self.register_parameter if is_parameter else self.register_buffer)(name, held)

    def _free_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{place}" for place in range(self.ntensors)]

    def right_inverse(self, value: Any) -> None:
        with no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(
                        f"parametrization {type(module).__name__} does not implement right_inverse."
                    )
                value = module.right_inverse(value)
        for name, part in zip(self._free_names(), [value] if self.is_tensor else value):
            replace_data(getattr(self, name), part)

    def forward(self) -> Tensor:
        values = [getattr(self, name) for name in self._free_names()]
        for module in self:
            values = [module(*values)]
        return values[0]


@contextlib.contextmanager
def parametrize_cached() -> Iterator[None]:
    """Compute each parametrised tensor once inside the block."""
    outer = ParametrizationList.cache
    ParametrizationList.cache = {} if outer is None else outer
    try:
        yield
    finally:
        ParametrizationList.cache = outer


def _parametrized_property(name: str) -> property:
    def read(module: Any) -> Tensor:
        compute, cache = module.parametrizations[name], ParametrizationList.cache
        if cache is None:
            return compute()
        if compute not in cache:
            cache[compute] = compute()
        return cache[compute]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _set_parametrized_class(module: Any, plain: type) -> None:
    """Give the module a class of its own, with a property for each parametrised tensor."""
    members = {name: _parametrized_property(name) for name in module.parametrizations}
    module.__class__ = type(f"Parametrized{plain.__name__}", (plain,), members) if members else plain
    if not members:
        del module.parametrizations


def is_parametrized(module: Any, tensor_name: str | None = None) -> bool:
    """The target has no parametrisations."""
    found = getattr(module, "parametrizations", None)
    return isinstance(found, ModuleDict) and (len(found) > 0 if tensor_name is None else tensor_name in found)


def type_before_parametrizations(module: Any) -> type:
    """The target has no parametrisations."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def _attach_parametrizations(module: Any, name: str, functions: ParametrizationList) -> None:
    plain = type_before_parametrizations(module)
    module._parameters.pop(name, None)
    module._buffers.pop(name, None)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[name] = functions
    _set_parametrized_class(module, plain)


def register_parametrization(
    module: Any, tensor_name: str, parametrization: Any, *, unsafe: bool = False
) -> Any:
    """The target has no parametrisations."""
    parametrization.train(module.training)
    stacked = is_parametrized(module, tensor_name)
    if not (stacked or tensor_name in module._parameters or tensor_name in module._buffers):
        raise ValueError(f"Module '{module}' has no parameter or buffer named '{tensor_name}'")
    before = getattr(module, tensor_name)
    form = (tuple(before.shape), before.dtype)
    functions = (
        module.parametrizations[tensor_name]
        if stacked
        else ParametrizationList([parametrization], before, unsafe)
    )
    if not unsafe:
        after = parametrization(before) if stacked else functions()
        if not isinstance(after, Tensor) or (tuple(after.shape), after.dtype) != form:
            raise ValueError(
                "A parametrization may not change the shape or dtype of a tensor, unless unsafe=True"
            )
    if stacked:
        functions.append(parametrization)
    else:
        _attach_parametrizations(module, tensor_name, functions)
    return module


def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """The target has no parametrisations."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    functions = module.parametrizations[tensor_name]
    if functions.is_tensor:
        kept = functions.original
        if leave_parametrized:
            replace_data(kept, getattr(module, tensor_name))
    elif leave_parametrized:
        kept = getattr(module, tensor_name)
        kept = Parameter(kept) if kept.requires_grad else kept
    else:
        raise ValueError("A tensor that is made from several tensors needs leave_parametrized=True")
    plain = type_before_parametrizations(module)
    del module.parametrizations[tensor_name]
    _set_parametrized_class(module, plain)
    (module.register_parameter if isinstance(kept, native.nn.Parameter) else module.register_buffer)(
        tensor_name, kept
    )
    return module


def transfer_parametrizations_and_params(
    from_module: Any, to_module: Any, tensor_name: str | None = None
) -> Any:
    """The target has no parametrisations."""
    for name, functions in from_module.parametrizations.items() if is_parametrized(from_module) else ():
        if tensor_name in (None, name):
            _attach_parametrizations(to_module, name, copy.copy(functions))
    return to_module
