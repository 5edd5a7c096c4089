"""The module of functions for a kind of device, which code picks at run time."""

from __future__ import annotations

from typing import Any

from ..backend import ACCELERATOR_COUNT
from ..backend.common.accelerator import cuda_current_device
from .cuda import (
    Event,
    Stream,
    cuda_current_stream,
    cuda_device,
    cuda_empty_cache,
    cuda_get_rng_state,
    cuda_is_bf16_supported,
    cuda_manual_seed,
    cuda_manual_seed_all,
    cuda_max_memory_allocated,
    cuda_memory_allocated,
    cuda_memory_reserved,
    cuda_reset_peak_memory_stats,
    cuda_set_device,
    cuda_set_rng_state,
    cuda_synchronize,
)
from .devices import cuda_device_count, cuda_is_available, device
from .stand_ins import Namespace
from .switches import always, do_nothing, never, no_effect


def default_accelerator() -> Any:
    """The accelerator's device, or the CPU if there is none."""
    return device("cuda" if ACCELERATOR_COUNT else "cpu")


def get_device_module(device: Any = None) -> Any:
    """Has the functions of `torch.cuda` or `torch.cpu` that serve any kind of device."""
    kind = str(default_accelerator() if device is None else device).partition(":")[0]
    if kind == "cpu":
        return Namespace(
            "torch.cpu",
            is_available=always,
            synchronize=do_nothing,
            set_device=do_nothing,
            device_count=lambda: 1,
            current_device=lambda: "cpu",
            stream=no_effect,
        )
    if kind not in ("cuda", "xpu", "npu"):
        return Namespace(f"torch.{kind}", is_available=never, device_count=lambda: 0)
    return Namespace(
        f"torch.{kind}",
        is_available=cuda_is_available,
        synchronize=cuda_synchronize,
        set_device=cuda_set_device,
        device_count=cuda_device_count,
        current_device=cuda_current_device,
        device=cuda_device,
        empty_cache=cuda_empty_cache,
        manual_seed=cuda_manual_seed,
        manual_seed_all=cuda_manual_seed_all,
        get_rng_state=cuda_get_rng_state,
        set_rng_state=cuda_set_rng_state,
        is_bf16_supported=cuda_is_bf16_supported,
        memory_allocated=cuda_memory_allocated,
        memory_reserved=cuda_memory_reserved,
        max_memory_allocated=cuda_max_memory_allocated,
        reset_peak_memory_stats=cuda_reset_peak_memory_stats,
        current_stream=cuda_current_stream,
        stream=no_effect,
        Stream=Stream,
        Event=Event,
    )
