"""The base class of all layers."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Callable

from ...backend import (
    NATIVE_REGISTRIES,
    NativeLayer,
    Tensor,
    native,
    native_layer_state,
    place_of,
    replace_data,
)
from ...backend.common.features import META, MODULE_API, uses
from ...backend.common.grad_modes import no_grad
from ...backend.common.meta import OnMeta
from ...core.conversion import is_complex, is_floating_point, to
from ...core.creation import empty_like
from ...core.dtypes import as_dtype
from ...core.other_accelerators import npu, xpu
from ...core.typed_tensors import tensor_type
from ...unsafe.errors import refuse
from .module_state import ModuleState
from .native_names import MODULE_REGISTRIES, yields_native_methods
from .parameter import Parameter, is_lazy


def _restore_module_state(module: Any, saved: dict[str, Any]) -> None:
    cls, state = type(module), vars(module)
    taken = {*state, *saved.get("_parameters", ()), *saved.get("_buffers", ()), *saved.get("_modules", ())}
    for name, value in native_layer_state(cls.__name__).items():
        if name not in taken and not hasattr(cls, name):
            state[name] = value
    state.update({name: OrderedDict() for name in MODULE_REGISTRIES}, _non_persistent_buffers_set=set())
    state.update(saved)
    state.update({theirs: state[ours] for ours, theirs in NATIVE_REGISTRIES.items()})


def _convert_tensors(module: Any, convert: Callable[[Tensor], Tensor]) -> None:
    """Convert a module's own tensors. Parameters keep their identity, which optimisers and ties rely on."""
    with no_grad():
        for name, parameter in module._parameters.items():
            if parameter is not None and (converted := convert(parameter)) is not parameter:
                if META and isinstance(parameter, OnMeta) != isinstance(converted, OnMeta):
                    module._parameters[name] = Parameter(converted, parameter.requires_grad)
                    continue
                if META and isinstance(parameter, OnMeta):
                    parameter.data = converted
                    continue
                gradient = parameter.grad
                gradient = None if gradient is None else convert(gradient.clone())
                parameter.grad = None
                replace_data(parameter, converted)
                if gradient is not None:
                    parameter.grad = gradient
    for name, buffer in module._buffers.items():
        if is_lazy(buffer):
            replace_data(buffer, convert(buffer.detach()))
        elif buffer is not None:
            module._buffers[name] = convert(buffer)


def describe_module(name: str, extra: str, children: Sequence[tuple[Any, str]]) -> str:
    lines = extra.split("\n") if extra else []
    if len(lines) < 2 and not children:
        return f"{name}({extra})"
    lines += [f"({key}): " + text.replace("\n", "\n  ") for key, text in children]
    return "\n  ".join([f"{name}(", *lines]) + "\n)"


@yields_native_methods
class Module(ModuleState):
    """A native layer with PyTorch's module API: iterators, hooks, buffers, state dicts and conversions."""

    dump_patches = False
    call_super_init = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        _restore_module_state(self, {"training": True})
        if self.call_super_init:
            super(NativeLayer, self).__init__(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        _restore_module_state(self, state)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function'
        )

    def train(self, mode: bool = True) -> Any:
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Any:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Any:
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if parameter.grad is not None:
                parameter.grad = None if set_to_none else native.zeros_like(parameter.grad)

    def _apply(self, fn: Callable[[Tensor], Tensor], *recurse_or_native: Any, recurse: bool = True) -> Any:
        if len(recurse_or_native) > 1:  # a native parent is being converted
            return NativeLayer._apply(self, fn, *recurse_or_native)
        for child in self.children() if recurse and all(recurse_or_native) else ():
            if isinstance(child, Module):
                child._apply(fn)
            else:
                Module._apply(child, fn)
        _convert_tensors(self, fn)
        return self

    def to(self, *args: Any, device: Any = None, dtype: Any = None, tensor: Any = None, **hints: Any) -> Any:
        """`non_blocking` and `memory_format` change no value, so they are passed over."""
        for argument in (*args, tensor):
            if isinstance(argument, Tensor):
                device, dtype = place_of(argument), argument.dtype
            elif isinstance(argument, native.dtype) or argument is float or argument is complex:
                dtype = argument
            elif argument is not None and not isinstance(argument, bool):
                device = argument
        if dtype is not None:
            dtype = as_dtype(dtype)
            if "float" not in str(dtype).lower() and "complex" not in str(dtype).lower():
                raise TypeError(f"Module.to only accepts floating point or complex dtypes, but got {dtype}")

        def convert(held: Tensor) -> Tensor:
            return to(
                held, device=device, dtype=dtype if is_floating_point(held) or is_complex(held) else None
            )

        return self._apply(convert)

    def _cast_floats(self, dtype: Any) -> Any:
        return self._apply(lambda held: to(held, dtype=dtype) if is_floating_point(held) else held)

    def float(self) -> Any:
        return self._cast_floats(native.float32)

    def double(self) -> Any:
        return self._cast_floats(native.float64)

    def half(self) -> Any:
        return self._cast_floats(native.float16)

    def bfloat16(self) -> Any:
        return self._cast_floats(native.bfloat16)

    if MODULE_API or uses("a conversion by type"):

        def type(self, dst_type: Any) -> Any:
            return self._apply(lambda held: tensor_type(held, dst_type))

    def cuda(self, device: Any = None) -> Any:
        return self._apply(lambda held: to(held, device="cuda" if device is None else device))

    if uses("xpu", "npu"):

        def xpu(self, device: Any = None) -> Any:
            return xpu(self, device)

        def npu(self, device: Any = None) -> Any:
            return npu(self, device)

    def cpu(self) -> Any:
        return self._apply(lambda held: to(held, device="cpu"))

    def to_empty(self, *, device: Any, recurse: bool = True) -> Any:
        return self._apply(lambda held: empty_like(held, device=device), recurse=recurse)

    def share_memory(self) -> Any:
        refuse("modules cannot be shared between processes; send their state_dict through a queue")

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compiling changes no value, so the module stays eager."""

    def _get_name(self) -> str:
        return self.__class__.__name__

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        children = [(name, repr(child)) for name, child in self._modules.items()]
        return describe_module(self._get_name(), self.extra_repr(), children)
