"""PyTorch's answers to the few calls that the target's own layers answer differently."""

from __future__ import annotations

import sys
from typing import Any, Callable

from ..backend import ON_PADDLE, NativeLayer, Tensor, native
from ..backend.common.callers import called_from_migrated_code, is_migrated, is_support
from ..backend.common.features import uses
from ..backend.common.registry import original
from ..nn.modules.module import Module


def _is_of_port(layer: Any) -> bool:
    """Say whether a layer, or one inside it, comes from migrated code."""
    names = getattr(type(layer).forward, "__globals__", {})
    children = (child for child in layer._modules.values() if child is not None)
    return is_migrated(names) or is_support(names) or any(map(_is_of_port, children))


def _answer_for_ports(name: str, ours: Callable[..., Any]) -> None:
    """Other layers, and the target's own code, go on getting the target's method."""
    own = getattr(NativeLayer, name, ours)

    def choose(layer: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals
        is_target = caller.get("__name__", "").partition(".")[0] == native.__name__
        is_ours = is_migrated(caller) or (not is_target and _is_of_port(layer))
        return (ours if is_ours else own)(layer, *args, **kwargs)

    setattr(NativeLayer, name, choose)


def _through_parent(conversion: Callable[..., Any]) -> Callable[..., Any]:
    """A `Module` converts native children as PyTorch would: integer buffers stay, and gradients follow."""

    def convert(layer: Any, *args: Any, **kwargs: Any) -> Any:
        parent = Module()
        parent.layer = layer
        conversion(parent, *args, **kwargs)
        return layer

    return convert


def _keep_plain_attributes() -> None:
    """Paddle makes a buffer of any tensor that a layer is assigned, and runs a property's setter twice."""
    own = NativeLayer.__setattr__

    def assign_attribute(layer: Any, name: str, value: Any) -> None:
        state = vars(layer)
        is_member = isinstance(value, (NativeLayer, native.nn.Parameter)) or any(
            name in state.get(registry, ()) for registry in ("_parameters", "_buffers", "_sub_layers")
        )
        (object.__setattr__ if not is_member and called_from_migrated_code() else own)(layer, name, value)

    NativeLayer.__setattr__ = assign_attribute


def _index_by_tensors(container: Any) -> None:
    """Paddle's containers look a child up by the text of its index."""
    own = original(container, "__getitem__")
    container.__getitem__ = lambda self, key: own(self, key.item() if isinstance(key, Tensor) else key)


def patch_layers() -> None:
    """For a port whose classes derive from the target's own layer class."""
    _answer_for_ports("state_dict", Module.state_dict)
    _answer_for_ports("load_state_dict", Module.load_state_dict)
    _answer_for_ports("zero_grad", Module.zero_grad)
    _answer_for_ports("requires_grad_", Module.requires_grad_)
    casts = (Module.float, Module.double, Module.half, Module.bfloat16)
    for conversion in (Module.to, Module.cuda, Module.cpu, *casts):
        _answer_for_ports(conversion.__name__, _through_parent(conversion))
    if uses("a conversion by type"):
        _answer_for_ports("type", _through_parent(Module.type))
    if uses("xpu", "npu"):
        _answer_for_ports("xpu", _through_parent(Module.xpu))
        _answer_for_ports("npu", _through_parent(Module.npu))
    if ON_PADDLE:
        _answer_for_ports("parameters", Module.parameters)
        _keep_plain_attributes()
        if uses("ModuleList", "Sequential"):
            _index_by_tensors(native.nn.LayerList)
            _index_by_tensors(native.nn.Sequential)
