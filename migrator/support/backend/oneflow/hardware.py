"""OneFlow's side of devices and switches."""

from __future__ import annotations

from typing import Any

import oneflow as flow

from ...unsafe.errors import refuse
from ..common.features import uses
from ..framework import Tensor
from .places import HOST, accelerator_place
from .primitives import finish_pending_work

NATIVE_DEVICE = flow.device
NATIVE_PLACE = flow.device


class _CurrentGpu(flow.device):
    """`cuda` without an index. OneFlow would make it `cuda:0`."""

    index: Any = None


class _OtherDevice(flow.device):
    """A kind of device that OneFlow lacks, such as `meta`."""

    type: Any = None
    index: Any = None

    def __init__(self, kind: str, index: int | None) -> None:
        super().__init__("cpu")
        self.type, self.index = kind, index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OtherDevice) and str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}')"

    def __reduce__(self) -> Any:
        return _OtherDevice, (self.type, self.index)


def named_device(kind: str, index: int | None) -> Any:
    """OneFlow knows one kind of accelerator, so `xpu` and `npu` are its `cuda` too."""
    if uses("meta=", "mps=", "xla=", "hpu=") and kind not in ("cpu", "cuda", "xpu", "npu"):
        return _OtherDevice(kind, index)
    if kind not in ("cpu", "cuda", "xpu", "npu"):
        refuse(f"OneFlow has no '{kind}' device; use 'cpu' or 'cuda'")
    if kind == "cpu":
        return flow.device(kind)
    return _CurrentGpu("cuda") if index is None else flow.device("cuda", index)


def cuda_release() -> str | None:
    number = flow._oneflow_internal.flags.cuda_version()
    return f"{number // 1000}.{number % 1000 // 10}"


def select_accelerator(index: int) -> None:
    """Kernels run where their inputs are. OneFlow's own `set_device` takes only the local rank."""
    accelerator_place(index)


def wait_for_accelerator(index: int | None) -> None:
    finish_pending_work()
    if index is not None:
        flow.cuda.synchronize(index)


def accelerator_memory(counter: str, index: int) -> Any:
    if counter != "reset_peak_memory_stats":
        refuse(f"OneFlow does not count GPU memory; remove the call of {counter}")


def accelerator_properties(index: int) -> Any:
    return flow.cuda.get_device_properties(index)


def has_bfloat16(index: int) -> bool:
    return accelerator_properties(index).major >= 8


def _accelerator_generator(index: int) -> Any:
    finish_pending_work()
    return flow._oneflow_internal.default_generator(f"cuda:{index}")


def get_accelerator_rng_state(index: int) -> Tensor:
    return _accelerator_generator(index).get_state()


def set_accelerator_rng_state(state: Tensor, index: int) -> None:
    _accelerator_generator(index).set_state(state)


def seed_accelerator(seed: int, index: int) -> None:
    _accelerator_generator(index).manual_seed(seed)


def pinned_copy(tensor: Tensor) -> Tensor:
    return tensor.pin_memory()


def in_pinned_memory(tensor: Tensor) -> bool:
    return tensor.is_pinned()


def apply_switch(name: str, value: Any) -> None:
    if name == "threads":
        flow.set_num_threads(value)


def default_place() -> Any:
    return HOST


def choose_default_place(place: Any) -> None:
    if place.type != "cpu":
        refuse("OneFlow has no default device; pass device= where tensors are created")
