"""Paddle's side of devices and switches."""

from __future__ import annotations

import types
from typing import Any

import paddle

from ..common.accelerator import cuda_current_device
from ..common.features import META
from ..common.meta import default_stack
from ..framework import Tensor
from .generators import accelerator_generator, generator_state, restore_generator
from .places import ACCELERATOR_COUNT, HOST, accelerator_kind, accelerator_place, place_index

NATIVE_DEVICE = paddle.device.Device
NATIVE_PLACE = paddle.base.core.Place


class NamedDevice(paddle.device.Device):
    """A device as the program names it. Paddle's functions read it as a string, which is Paddle's name."""

    def __new__(cls, kind: str, index: int | None = None) -> Any:
        there = kind in ("cuda", "xpu", "npu") and ACCELERATOR_COUNT
        self: Any = str.__new__(cls, f"{accelerator_kind()}:{index or 0}" if there else "cpu")
        self._dev_type, self._index = kind, index
        return self

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}'{'' if self.index is None else f', index={self.index}'})"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, paddle.device.Device) and str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> Any:
        return type(self), (self.type, self.index)

    def __enter__(self) -> Any:
        self._DEFAULT_DEVICE_STACK.append(paddle.device.get_device())
        if META:
            default_stack().append(self.type == "meta")
            if self.type == "meta":
                return self
        index = cuda_current_device() if self.index is None else self.index
        choose_default_place(accelerator_place(index) if self.type != "cpu" and ACCELERATOR_COUNT else HOST)
        return self

    def __exit__(self, *error: Any) -> None:
        paddle.device.set_device(self._DEFAULT_DEVICE_STACK.pop())
        if META:
            default_stack().pop()


def named_device(kind: str, index: int | None) -> Any:
    return NamedDevice(kind, None if kind == "cpu" else index)


def cuda_release() -> str | None:
    return paddle.version.cuda() if paddle.is_compiled_with_cuda() else None


def select_accelerator(index: int) -> None:
    """CUDA's kernels run on the device that the thread used last. The default place stays the CPU."""
    place = accelerator_place(index)
    paddle.empty([1], device=place)
    if paddle.device.get_device() != "cpu":
        paddle.device.set_device(place)


def wait_for_accelerator(index: int | None) -> None:
    if index is not None:
        paddle.device.synchronize(accelerator_place(index))


def accelerator_memory(counter: str, index: int) -> Any:
    return getattr(paddle.device, counter)(f"{accelerator_kind()}:{index}")


def accelerator_properties(index: int) -> Any:
    """Only devices of CUDA's kind describe themselves. Others get their name, and no compute capability."""
    try:
        return paddle.device.get_device_properties(f"{accelerator_kind()}:{index}")
    except RuntimeError:
        return types.SimpleNamespace(
            name=accelerator_kind(), major=0, minor=0, total_memory=0, multi_processor_count=0
        )


def has_bfloat16(index: int) -> bool:
    return paddle.device.is_bf16_supported() if accelerator_kind() != "gpu" else _is_ampere_or_later(index)


def _is_ampere_or_later(index: int) -> bool:
    return accelerator_properties(index).major >= 8


def get_accelerator_rng_state(index: int) -> Tensor:
    return generator_state(accelerator_generator(index))


def set_accelerator_rng_state(state: Tensor, index: int) -> None:
    restore_generator(accelerator_generator(index), state)


def seed_accelerator(seed: int, index: int) -> None:
    accelerator_generator(index).manual_seed(seed)


def pinned_copy(tensor: Tensor) -> Tensor:
    """Paddle has pinned memory for GPUs and XPUs. A plug-in stages its copies itself."""
    return tensor.pin_memory() if accelerator_kind() in ("gpu", "xpu") else _marked_as_pinned(tensor.clone())


def _marked_as_pinned(tensor: Tensor) -> Tensor:
    tensor._pinned = True
    return tensor


def in_pinned_memory(tensor: Tensor) -> bool:
    place = tensor.place
    return place.is_cuda_pinned_place() or place.is_xpu_pinned_place() or hasattr(tensor, "_pinned")


def apply_switch(name: str, value: Any) -> None:
    flags = {"benchmark": "FLAGS_cudnn_exhaustive_search", "deterministic": "FLAGS_cudnn_deterministic"}
    if name == "threads":
        paddle.base.core.set_num_threads(value)
    elif name in flags and paddle.is_compiled_with_cuda():
        paddle.set_flags({flags[name]: bool(value)})


def default_place() -> Any:
    return paddle.framework._current_expected_place_()


def choose_default_place(place: Any) -> None:
    index = place_index(place)
    paddle.device.set_device("cpu" if index < 0 else accelerator_place(index))
