"""`torch.cuda` and its kin, for any accelerator. Without one, the calls that only manage it do nothing."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

from ..backend import (
    ACCELERATOR_COUNT,
    Tensor,
    accelerator_memory,
    accelerator_properties,
    default_place,
    get_accelerator_rng_state,
    has_bfloat16,
    in_pinned_memory,
    native,
    on_accelerator,
    pinned_copy,
    seed_accelerator,
    select_accelerator,
    set_accelerator_rng_state,
    wait_for_accelerator,
)
from ..backend.common.accelerator import Accelerator, cuda_current_device
from ..backend.common.features import META
from ..backend.common.meta import is_meta_default
from .conversion import get_device
from .devices import cuda_device_count, cuda_is_available, device, device_at, device_index, meta_device
from .dispatch import op
from .sampling import default_generator


def cuda_set_device(device: Any) -> None:
    """Chooses what `cuda` means, and leaves the CPU as the default. Does nothing without an accelerator."""
    if cuda_is_available() and device_index(device) >= 0:
        select_accelerator(index := device_index(device))
        Accelerator.of_thread.index = index


@contextlib.contextmanager
def cuda_device(device: Any) -> Iterator[None]:
    """Does nothing without a GPU, or for a negative index."""
    previous = cuda_current_device()
    cuda_set_device(device)
    try:
        yield
    finally:
        cuda_set_device(previous)


def cuda_device_of(obj: Tensor) -> Any:
    """Selects the GPU of a tensor, if it is on one."""
    return cuda_device(get_device(obj))


def cuda_synchronize(device: Any = None) -> None:
    """Waits for all pending work, also without a GPU."""
    wait_for_accelerator(device_index(device) if cuda_is_available() else None)


def cuda_empty_cache() -> None:
    """Does nothing without a GPU."""
    if cuda_is_available():
        native.cuda.empty_cache()


def cuda_manual_seed(seed: int) -> None:
    """Seeds the current accelerator, and leaves the CPU's generator alone."""
    if cuda_is_available():
        seed_accelerator(int(seed) % 2**63, cuda_current_device())


def cuda_manual_seed_all(seed: int) -> None:
    """Leaves the CPU's generator alone."""
    for index in range(ACCELERATOR_COUNT):
        seed_accelerator(int(seed) % 2**63, index)


def cuda_get_rng_state(device: Any = "cuda") -> Tensor:
    """Without an accelerator, draws come from the CPU's generator, so this is its state."""
    if cuda_is_available():
        return get_accelerator_rng_state(device_index(device))
    return default_generator.get_state()


def cuda_set_rng_state(new_state: Tensor, device: Any = "cuda") -> None:
    """Without an accelerator, draws come from the CPU's generator, so this sets its state."""
    if cuda_is_available():
        set_accelerator_rng_state(new_state, device_index(device))
    else:
        default_generator.set_state(new_state)


def cuda_get_rng_state_all() -> list[Tensor]:
    """One tensor of bytes for each accelerator."""
    return [get_accelerator_rng_state(index) for index in range(ACCELERATOR_COUNT)]


def cuda_set_rng_state_all(new_states: Any) -> None:
    """Takes what `cuda_get_rng_state_all` gave."""
    for index, state in zip(range(ACCELERATOR_COUNT), new_states):
        set_accelerator_rng_state(state, index)


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, *names: str, **options: Any) -> Iterator[None]:
    """Restores the random state of the CPU and of all GPUs afterwards."""
    host, gpus = default_generator.get_state(), cuda_get_rng_state_all()
    try:
        yield
    finally:
        if enabled:
            default_generator.set_state(host)
            cuda_set_rng_state_all(gpus)


def _memory_counter(name: str) -> Any:
    def count(device: Any = None) -> int:
        """Gives 0 without a GPU."""
        return accelerator_memory(name, device_index(device)) if cuda_is_available() else 0

    return count


cuda_memory_allocated = _memory_counter("memory_allocated")
cuda_max_memory_allocated = _memory_counter("max_memory_allocated")
cuda_memory_reserved = _memory_counter("memory_reserved")
cuda_max_memory_reserved = _memory_counter("max_memory_reserved")


def cuda_reset_peak_memory_stats(device: Any = None) -> None:
    """Does nothing without a GPU."""
    _memory_counter("reset_peak_memory_stats")(device)


def cuda_get_device_properties(device: Any = None) -> Any:
    """Takes a device in any of PyTorch's forms."""
    if not cuda_is_available():
        raise RuntimeError("No CUDA GPUs are available")
    return accelerator_properties(device_index(device))


def cuda_get_device_name(device: Any = None) -> str:
    """Names an accelerator of any kind."""
    return cuda_get_device_properties(device).name


def cuda_get_device_capability(device: Any = None) -> tuple[int, int]:
    """Gives `(0, 0)` on an accelerator that has no compute capability."""
    properties = cuda_get_device_properties(device)
    return properties.major, properties.minor


def cuda_is_bf16_supported(including_emulation: bool = True) -> bool:
    """False without an accelerator."""
    return cuda_is_available() and has_bfloat16(cuda_current_device())


def current_accelerator(check_available: bool = False) -> Any:
    """The accelerator, or `None` without one."""
    return device(Accelerator.name) if cuda_is_available() else None


class Event:
    """A point in the one queue of work. A timed event waits for the queue when it is recorded."""

    def __init__(self, enable_timing: bool = False, *flags: bool, **options: Any) -> None:
        self.enable_timing = enable_timing
        self.time: float | None = None

    def record(self, stream: Any = None) -> None:
        if self.enable_timing:
            cuda_synchronize()
            self.time = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        if self.time is None or end_event.time is None:
            raise RuntimeError("Both events must be created with enable_timing=True, and recorded")
        return 1000 * (end_event.time - self.time)

    def synchronize(self) -> None:
        cuda_synchronize()

    def query(self) -> bool:
        self.synchronize()
        return True

    def wait(self, stream: Any = None) -> None:
        """Work that is queued later runs later anyway."""


class Stream(contextlib.nullcontext):
    """All streams are the target's one queue, so work is ordered as waits ask for, and does not overlap."""

    def __init__(self, device: Any = None, priority: int = 0, **options: Any) -> None:
        super().__init__(self)
        self.device, self.priority = device, priority

    def wait_stream(self, stream: Any) -> None:
        """Work that is queued later runs later anyway."""

    wait_event = wait_stream

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def synchronize(self) -> None:
        cuda_synchronize(self.device)

    def query(self) -> bool:
        self.synchronize()
        return True


@functools.cache
def cuda_current_stream(device: Any = None) -> Stream:
    """The target's one queue."""
    return Stream(device)


@op
def record_stream(input: Tensor, stream: Stream) -> None:
    """With one queue, memory is never reused too early."""


@op
def pin_memory(input: Tensor, device: Any = None) -> Tensor:
    """Gives a copy in pinned memory. Without an accelerator there is nothing to pin for."""
    if on_accelerator(input):
        raise RuntimeError("cannot pin a tensor that is on an accelerator: only CPU tensors can be pinned")
    return pinned_copy(input) if cuda_is_available() and not in_pinned_memory(input) else input


def get_default_device() -> Any:
    """Where a tensor is made if no device is named."""
    return meta_device() if META and is_meta_default() else device_at(default_place())


def call_now(callable: Any, **options: Any) -> None:
    """The target needs no lazy start."""
    callable()


class _GpuGenerator:
    def __init__(self, index: int) -> None:
        self.get_state = functools.partial(cuda_get_rng_state, index)
        self.set_state = functools.partial(cuda_set_rng_state, device=index)
        self.manual_seed = lambda seed: seed_accelerator(int(seed) % 2**63, index)


cuda_default_generators = tuple(map(_GpuGenerator, range(cuda_device_count())))
cuda__initialized = cuda_is_available()
OutOfMemoryError = MemoryError
