"""Where Paddle keeps a tensor, and moving it. An accelerator is a GPU, an XPU or a plug-in device."""

from __future__ import annotations

import functools
from typing import Any

import paddle

from ..common.features import META
from ..common.meta import Meta, OnMeta, moved_with_meta
from ..common.registry import process_wide
from ..framework import Tensor

HOST = paddle.CPUPlace()
ACCELERATOR_COUNT = paddle.device.device_count()


def default_to_host() -> None:
    """Make tensors on the CPU unless a device is named. Paddle's default is the accelerator."""
    if process_wide("_migrate_devices").setdefault("first", default_to_host) is default_to_host:
        paddle.device.set_device("cpu")


def place_of(tensor: Any) -> Any:
    """The target's own name for a tensor's device. A traced tensor has none."""
    if META and isinstance(tensor, OnMeta):
        return Meta.device
    if not isinstance(tensor, Tensor):
        return None
    return tensor.place if ACCELERATOR_COUNT and on_accelerator(tensor) else HOST


def on_accelerator(tensor: Any) -> bool:
    """Say whether a tensor is on an accelerator. Pinned memory is the CPU's."""
    if not (ACCELERATOR_COUNT and isinstance(tensor, Tensor)):
        return False
    place = tensor.place
    return place.is_gpu_place() or place.is_custom_place() or place.is_xpu_place()


def accelerator_kind() -> str:
    """`gpu`, `xpu`, or the name that a plug-in gives its devices."""
    built_in = "xpu" if paddle.is_compiled_with_xpu() else "gpu"
    return next(iter(paddle.device.get_all_custom_device_type() or ()), built_in)


@functools.cache
def accelerator_place(index: int) -> Any:
    if not 0 <= index < ACCELERATOR_COUNT:  # Paddle would end the process
        raise RuntimeError(f"invalid device ordinal {index}: the machine has {ACCELERATOR_COUNT} devices")
    return paddle.device.device_to_place(f"{accelerator_kind()}:{index}")


def place_index(place: Any) -> int:
    """The number of an accelerator, and -1 for the CPU."""
    if place.is_custom_place():
        return place.custom_device_id()
    if place.is_xpu_place():
        return place.xpu_device_id()
    return place.gpu_device_id() if place.is_gpu_place() else -1


def moved(tensor: Tensor, place: Any, non_blocking: bool = False) -> Tensor:
    """Move to a place, and keep the graph. A tensor that is there already is returned itself."""
    if META and place is not None and (place is Meta.device or isinstance(tensor, OnMeta)):
        return moved_with_meta(tensor, place)
    if not ACCELERATOR_COUNT or place is None or (source := place_of(tensor)) is None or source == place:
        return tensor
    copy = tensor._copy_to(place, not non_blocking)
    copy.stop_gradient = True
    if tensor.stop_gradient or not paddle.is_grad_enabled():
        return copy

    def move_back(gradient: Tensor) -> Tensor:
        result = moved(gradient, source)
        # A hook must return a tensor on the place of its argument, which nothing else reads.
        gradient.get_tensor()._share_data_with(result.get_tensor())
        return result

    # Paddle's copy is a new leaf, so a clone lends it its history. Unlike a `PyLayer`, that has derivatives
    # of any order and survives `retain_graph`. The second clone keeps the user's hooks ahead of ours.
    gate = tensor.clone()
    copy._share_underline_tensor_to(gate)
    gate._register_grad_hook(move_back)
    return gate.clone()
