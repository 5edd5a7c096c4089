"""OneFlow's side of devices and switches."""

from __future__ import annotations

from typing import Any

import oneflow as flow

from ...unsafe.errors import refuse
from ..framework import Tensor
from .primitives import finish_pending_work

NATIVE_DEVICE = flow.device


class _CurrentGpu(flow.device):
    """`cuda` without an index. OneFlow would make it `cuda:0`."""

    index: Any = None


def named_device(kind: str, index: int | None) -> Any:
    if kind == "cpu":
        return flow.device(kind)
    return _CurrentGpu(kind) if index is None else flow.device(kind, index)


def gpu_count() -> int:
    return flow.cuda.device_count() if flow.cuda.is_available() else 0


def cuda_release() -> str:
    number = flow._oneflow_internal.flags.cuda_version()
    return f"{number // 1000}.{number % 1000 // 10}"


def set_gpu(index: int) -> None:
    flow.cuda.set_device(index)


def wait_for_gpu(index: int | None) -> None:
    finish_pending_work()
    if index is not None:
        flow.cuda.synchronize(index)


def gpu_memory(counter: str, index: int) -> Any:
    if counter != "reset_peak_memory_stats":
        refuse(f"OneFlow does not count GPU memory; remove the call of {counter}")


def get_gpu_rng_states() -> list[Tensor]:
    finish_pending_work()
    return [
        flow._oneflow_internal.default_generator(f"cuda:{index}").get_state() for index in range(gpu_count())
    ]


def set_gpu_rng_states(states: list[Tensor]) -> None:
    finish_pending_work()
    for index, state in enumerate(states):
        flow._oneflow_internal.default_generator(f"cuda:{index}").set_state(state)


def apply_switch(name: str, value: Any) -> None:
    if name == "threads":
        flow.set_num_threads(value)


def choose_default_device(device: Any) -> None:
    if device.type != "cpu":
        refuse("OneFlow has no default device; pass device= where tensors are created")
