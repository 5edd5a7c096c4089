"""`xpu` and `npu`, which name the machine's accelerator as `cuda` does."""

from __future__ import annotations

from typing import Any

from ..backend import ACCELERATOR_COUNT, TENSOR_TYPES, NativeLayer, Tensor, accelerator_kind, on_accelerator
from ..backend.common.accelerator import Accelerator
from ..backend.common.attributes import attribute
from .conversion import to


def _may_be(kind: str) -> bool:
    """Code picks a vendor's own libraries by this answer, so hardware of another known kind says no."""
    return ACCELERATOR_COUNT > 0 and (
        accelerator_kind() == kind or accelerator_kind() not in ("gpu", "xpu", "npu")
    )


def xpu_is_available() -> bool:
    """True on an XPU, and on a plug-in device that has a name of its own."""
    return _may_be("xpu")


def npu_is_available() -> bool:
    """True on an NPU, and on a plug-in device that has a name of its own."""
    return _may_be("npu")


def _called(kind: str, where: Any) -> Any:
    return kind if where is None else f"{kind}:{where}" if isinstance(where, int) else where


def _moved_by_name(kind: str, input: Any, device: Any, non_blocking: bool) -> Any:
    """Another object gets its own method. A layer's own would ask for that very kind of hardware."""
    if not isinstance(input, (NativeLayer, *TENSOR_TYPES)) and hasattr(input, kind):
        options = {"non_blocking": True} if non_blocking else {}
        return getattr(input, kind)(*([] if device is None else [device]), **options)
    return to(input, _called(kind, device), non_blocking=non_blocking)


def xpu(input: Any, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Any:
    """Moves a tensor or a module to the accelerator, whatever its kind."""
    return _moved_by_name("xpu", input, device, non_blocking)


def npu(input: Any, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Any:
    """Moves a tensor or a module to the accelerator, whatever its kind."""
    return _moved_by_name("npu", input, device, non_blocking)


@attribute("is_xpu")
def is_xpu(input: Tensor) -> bool:
    """True on an accelerator that the program calls `xpu`."""
    return on_accelerator(input) and Accelerator.name == "xpu"


@attribute("is_npu")
def is_npu(input: Tensor) -> bool:
    """True on an accelerator that the program calls `npu`."""
    return on_accelerator(input) and Accelerator.name == "npu"
