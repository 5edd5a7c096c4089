"""PyTorch's version, switches and profiler. They tune or observe a run, and do not change its results."""

from __future__ import annotations

import contextlib
import math
import os
import re
import types
import warnings
from typing import Any, Union

from ..backend import TARGET_NAME, apply_switch, cuda_release, native
from .devices import cuda_is_available


def _release(version: Any) -> tuple[int, ...]:
    numbers = re.findall(r"\d+", version.partition("+")[0]) if isinstance(version, str) else version
    return (*map(int, numbers), 0, 0, 0)[:3]


def _version_order(name: str) -> Any:
    return lambda self, other: getattr(_release(self), name)(_release(other))


class TorchVersion(str):
    """The PyTorch release whose behaviour this module gives. It compares by release numbers."""

    __lt__, __le__ = _version_order("__lt__"), _version_order("__le__")
    __gt__, __ge__ = _version_order("__gt__"), _version_order("__ge__")


torch_version = TorchVersion("2.13.0")


version_cuda = cuda_release() if cuda_is_available() else None
nothing = None
PI = math.pi
EULER = math.e
INFINITY = math.inf
NOT_A_NUMBER = math.nan
AnyType = Any
NumberType = Union[int, float, bool]


class _Constant(str):
    """A memory format or a layout. Tensors have the same values in all of them."""

    __repr__ = str.__str__


contiguous_format = _Constant("torch.contiguous_format")
preserve_format = _Constant("torch.preserve_format")
channels_last = _Constant("torch.channels_last")
channels_last_3d = _Constant("torch.channels_last_3d")
strided = _Constant("torch.strided")


def never(*args: Any, **kwargs: Any) -> bool:
    """Migrated code runs eagerly, on the CPU or on CUDA, so this is never the case."""
    return False


def always(*args: Any, **kwargs: Any) -> bool:
    """Always the case on the target."""
    return True


def do_nothing(*args: Any, **kwargs: Any) -> None:
    """Tunes or annotates PyTorch's own machinery, which the target does not have."""


class no_effect(contextlib.ContextDecorator):
    """A context or decorator that tunes or annotates PyTorch's own machinery."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> no_effect:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass


class _Switches(types.SimpleNamespace):
    """Flags that can be assigned and read back. Those that the target has are passed on to it."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        apply_switch(name, value)


cudnn = _Switches(enabled=True, benchmark=False, deterministic=False, allow_tf32=True, benchmark_limit=10)
cuda_matmul = types.SimpleNamespace(
    allow_tf32=False, allow_fp16_reduced_precision_reduction=True, allow_bf16_reduced_precision_reduction=True
)
mkldnn = types.SimpleNamespace(enabled=True, deterministic=False)
_settings = types.SimpleNamespace(
    deterministic=False,
    warn_only=False,
    precision="highest",
    threads=int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1),
)


@contextlib.contextmanager
def cudnn_flags(enabled: bool = False, benchmark: bool = False, **flags: Any) -> Any:
    """Sets the flags of `cudnn` for a block."""
    before = dict(vars(cudnn))
    try:
        for name, value in {"enabled": enabled, "benchmark": benchmark, **flags}.items():
            setattr(cudnn, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(cudnn, name, value)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Asks the target for deterministic kernels where it has a switch for them."""
    _settings.deterministic, _settings.warn_only = bool(mode), warn_only
    apply_switch("deterministic", mode)


def are_deterministic_algorithms_enabled() -> bool:
    """Reads back `use_deterministic_algorithms`."""
    return _settings.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Reads back `use_deterministic_algorithms`."""
    return _settings.warn_only


def set_float32_matmul_precision(precision: str) -> None:
    """Is remembered; the target chooses its own kernels."""
    _settings.precision = precision


def get_float32_matmul_precision() -> str:
    """Reads back `set_float32_matmul_precision`."""
    return _settings.precision


def set_num_threads(num: int) -> None:
    """Sets the threads of the target's CPU kernels."""
    _settings.threads = num
    apply_switch("threads", num)


def get_num_threads() -> int:
    """Reads back `set_num_threads`."""
    return _settings.threads


class _ProfilerEvents(list):
    def table(self, *args: Any, **kwargs: Any) -> str:
        return f"(PyTorch's profiler records nothing on {TARGET_NAME}; use its own profiler)"


class profile(no_effect):
    """Records nothing, and its tables say so."""

    start = stop = step = export_chrome_trace = export_stacks = do_nothing

    def key_averages(self, *args: Any, **kwargs: Any) -> _ProfilerEvents:
        return _ProfilerEvents()

    events = key_averages
    table = _ProfilerEvents.table


ProfilerActivity = types.SimpleNamespace(CPU="cpu", CUDA="cuda")


def config_show() -> str:
    """Names the target, since there is no build of PyTorch to describe."""
    return f"PyTorch {torch_version} built with:\n  - {TARGET_NAME} {native.__version__}, through migrate\n"


def parallel_info() -> str:
    """Gives the number of threads."""
    return f"ATen/Parallel:\n\tat::get_num_threads() : {get_num_threads()}\n"


NOT_A_DEBUG_BUILD = False
UNKNOWN_REVISION = "Unknown"


class FlopCounterMode(no_effect):
    """Counts nothing, and warns when it is entered. Trainers enter one for a summary of the model."""

    def __enter__(self) -> Any:
        warnings.warn(f"TODO(migrate): M103 operations are not counted on {TARGET_NAME}", stacklevel=2)
        return self

    def get_total_flops(self) -> int:
        return 0

    def get_flop_counts(self) -> dict[str, Any]:
        return {}


EXTRA_STATE_SUFFIX = "_extra_state"
