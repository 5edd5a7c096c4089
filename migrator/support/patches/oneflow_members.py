"""What OneFlow's tensors and devices lack as Python objects."""

from __future__ import annotations

from typing import Any

from ..backend import ON_ONEFLOW, Tensor, native, native_detach, set_data, settle
from ..backend.common.callers import called_from_migrated_code
from ..backend.common.registry import original, process_wide
from .added_members import replace_for_migrated_code

if ON_ONEFLOW:
    from ..backend.oneflow.tensor_attributes import Attributes


def _get_attribute(self: Tensor, name: str) -> Any:
    attributes = Attributes.find(self)
    if name not in attributes:
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
    return attributes[name]


_own_setattr = original(Tensor, "__setattr__")


def _set_attribute(self: Tensor, name: str, value: Any) -> None:
    if name == "data" and called_from_migrated_code():
        set_data(self, value)
    elif hasattr(type(self), name) or type(self).__dictoffset__:
        _own_setattr(self, name, value)
    else:
        Attributes.of(self)[name] = value


def _delete_attribute(self: Tensor, name: str) -> None:
    if Attributes.of(self).pop(name, Attributes) is Attributes:
        original(Tensor, "__delattr__")(self, name)


def _clone(self: Tensor) -> Tensor:
    result = original(Tensor, "clone")(self)
    settle(self)
    return result


def patch_tensor_objects() -> None:
    """Tensors take attributes, and a copy of an array's memory is made when it is asked for."""
    for name, member in {
        "__setattr__": _set_attribute,
        "__delattr__": _delete_attribute,
        "clone": _clone,
    }.items():
        original(Tensor, name)
        setattr(Tensor, name, member)
    Tensor.__getattr__ = _get_attribute


def patch_detach() -> None:
    """OneFlow's own forgets where a view starts. A port that follows views has replaced it already."""
    if not process_wide("_migrate_patches").get("follows views"):
        Tensor.detach = lambda self: native_detach(self)


def _device_text(device: Any) -> str:
    return device.type if device.type == "cpu" or device.index is None else f"{device.type}:{device.index}"


def _device_repr(device: Any) -> str:
    kind, _, index = _device_text(device).partition(":")
    return f"device(type='{kind}', index={index})" if index else f"device(type='{kind}')"


def patch_devices() -> None:
    """The CPU has no index, and devices can be copied and pickled."""
    own = original(native.device, "index")

    def index(device: Any) -> int | None:
        return None if device.type == "cpu" and called_from_migrated_code() else own.__get__(device)

    native.device.index = property(index)
    native.device.__reduce__ = lambda device: (type(device), (_device_text(device),))
    replace_for_migrated_code(native.device, "__str__", _device_text)
    replace_for_migrated_code(native.device, "__repr__", _device_repr)
