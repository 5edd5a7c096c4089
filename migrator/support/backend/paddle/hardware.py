"""Paddle's side of devices and switches."""

from __future__ import annotations

from typing import Any

import paddle

from ..framework import Tensor
from .generators import generator_state, restore_generator

NATIVE_DEVICE = paddle.device.Device


class _CurrentGpu(paddle.device.Device):
    """`cuda` without an index. Paddle would make it `cuda:0`."""

    index: Any = None

    def __new__(cls, *args: Any) -> Any:
        self: Any = str.__new__(cls, "cuda")
        self.__dict__.update(vars(paddle.device.Device("cuda")))
        return self

    def __str__(self) -> str:
        return "cuda"


def named_device(kind: str, index: int | None) -> Any:
    if kind == "cpu":
        return paddle.device.Device(kind)
    return _CurrentGpu() if index is None else paddle.device.Device(kind, index)


def gpu_count() -> int:
    return paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0


def cuda_release() -> str:
    return paddle.version.cuda()


def set_gpu(index: int) -> None:
    paddle.device.set_device(f"gpu:{index}")


def wait_for_gpu(index: int | None) -> None:
    if index is not None:
        paddle.device.synchronize(f"gpu:{index}")


def gpu_memory(counter: str, index: int) -> Any:
    return getattr(paddle.cuda, counter)(index)


def get_gpu_rng_states() -> list[Tensor]:
    return [generator_state(paddle.base.core.default_cuda_generator(index)) for index in range(gpu_count())]


def set_gpu_rng_states(states: list[Tensor]) -> None:
    for index, state in enumerate(states):
        restore_generator(paddle.base.core.default_cuda_generator(index), state)


def apply_switch(name: str, value: Any) -> None:
    flags = {"benchmark": "FLAGS_cudnn_exhaustive_search", "deterministic": "FLAGS_cudnn_deterministic"}
    if name == "threads":
        paddle.base.core.set_num_threads(value)
    elif name in flags and paddle.is_compiled_with_cuda():
        paddle.set_flags({flags[name]: bool(value)})


def choose_default_device(device: Any) -> None:
    paddle.device.set_device(str(device).replace("cuda", "gpu"))
