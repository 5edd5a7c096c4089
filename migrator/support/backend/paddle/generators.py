"""Paddle's random generators."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import paddle

from ...unsafe.errors import refuse
from ..framework import Tensor
from .places import ACCELERATOR_COUNT, accelerator_place
from .primitives import to_numpy


def accelerator_generator(index: int) -> Any:
    place, core = accelerator_place(index), paddle.base.core
    if place.is_custom_place():
        return core.default_custom_device_generator(place)
    return core.default_xpu_generator(index) if place.is_xpu_place() else core.default_cuda_generator(index)


def seed_default_generator(seed: int) -> None:
    """Seed the CPU and each accelerator. `paddle.seed` skips a plug-in that is not the default place."""
    paddle.seed(seed)
    for index in range(ACCELERATOR_COUNT):
        accelerator_generator(index).manual_seed(seed)


def generator_state(generator: Any) -> Tensor:
    fields = json.dumps(generator.get_state().__getstate__())
    return paddle.to_tensor(np.frombuffer(fields.encode(), "uint8"), place=paddle.CPUPlace())


def restore_generator(generator: Any, saved: Tensor) -> None:
    try:
        fields = tuple(json.loads(to_numpy(saved).tobytes()))
    except ValueError:
        refuse("a random state saved by PyTorch does not carry over; call manual_seed instead")
    kind: Any = type(generator.get_state())
    state = kind.__new__(kind)
    state.__setstate__(fields)
    generator.set_state(state)


def get_rng_state() -> Tensor:
    """The state is a tensor of bytes, which a checkpoint can hold."""
    return generator_state(paddle.base.core.default_cpu_generator())


def set_rng_state(new_state: Tensor) -> None:
    """The state is a tensor of bytes, which a checkpoint can hold."""
    restore_generator(paddle.base.core.default_cpu_generator(), new_state)
