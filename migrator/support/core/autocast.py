"""Regions of mixed precision."""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from collections.abc import Mapping
from typing import Any, Callable

from ..backend import ACCELERATOR_COUNT, TARGET_NAME, Tensor, cast, native, native_autocast, on_accelerator
from .conversion import is_floating_point
from .devices import cuda_is_available


class _AutocastState:
    of_thread = threading.local()  # for each device type: whether autocast is on, and to which dtype

    @classmethod
    def read(cls, device_type: str) -> tuple[bool, Any]:
        default = native.bfloat16 if device_type == "cpu" else native.float16
        return getattr(cls.of_thread, "cpu" if device_type == "cpu" else "cuda", (False, default))


class autocast:
    """Uses the target's mixed precision on an accelerator of any kind. The CPU stays in float32."""

    def __init__(
        self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        kind = str(device_type).partition(":")[0]
        self.device = "cuda" if kind in ("xpu", "npu") else kind
        self.fast_dtype = get_autocast_dtype(self.device) if dtype is None else dtype
        usable = self.device == "cpu" or (self.device == "cuda" and cuda_is_available())
        self._enabled = bool(enabled) and usable and self.fast_dtype in (native.float16, native.bfloat16)
        self._open: list[contextlib.ExitStack] = []
        if self._enabled and self.device == "cpu":
            warnings.warn(
                f"TODO(migrate): M103 {TARGET_NAME} has no mixed precision on the CPU, so this region "
                "computes and returns float32",
                stacklevel=2,
            )

    def __enter__(self) -> autocast:
        undo = contextlib.ExitStack()
        undo.callback(setattr, _AutocastState.of_thread, self.device, _AutocastState.read(self.device))
        if self.device == "cuda" and cuda_is_available():
            undo.enter_context(native_autocast(self._enabled, self.fast_dtype))
        setattr(_AutocastState.of_thread, self.device, (self._enabled, self.fast_dtype))
        self._open.append(undo)
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open.pop().close()

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def inside(*args: Any, **kwargs: Any) -> Any:
            with self:
                return func(*args, **kwargs)

        return inside


class cuda_autocast(autocast):
    """Takes `enabled` first, and does nothing without a GPU."""

    def __init__(self, enabled: bool = True, dtype: Any = native.float16, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled)


class cpu_autocast(autocast):
    """The target has no mixed precision on the CPU: the region stays in float32, with a warning."""

    def __init__(
        self, enabled: bool = True, dtype: Any = native.bfloat16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cpu", dtype, enabled)


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Answers for a device type."""
    return _AutocastState.read(device_type)[0]


def get_autocast_dtype(device_type: str) -> Any:
    """Answers for a device type."""
    return _AutocastState.read(device_type)[1]


is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")
get_autocast_gpu_dtype = functools.partial(get_autocast_dtype, "cuda")
get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")


def is_autocast_available(device_type: str) -> bool:
    """Say whether a kind of device has mixed precision, which the target cannot be asked."""
    return device_type in ("cpu", "cuda", "xpu", "npu")


def clear_autocast_cache() -> None:
    """No cast of a weight outlives its region."""


def _cast_for_region(value: Any, device_type: str, dtype: Any) -> Any:
    if isinstance(value, Tensor):
        eligible = is_floating_point(value) and value.dtype != native.float64
        return cast(value, dtype) if eligible and on_accelerator(value) == (device_type != "cpu") else value
    if isinstance(value, Mapping):
        return {key: _cast_for_region(item, device_type, dtype) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_cast_for_region(item, device_type, dtype) for item in value)
    return value


def _cast_by_autocast(function: Callable[..., Any], dtype: Any) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        enabled, half = _AutocastState.read("cuda")
        if not enabled or kwargs.get("out") is not None:
            return function(*args, **kwargs)
        args, kwargs = _cast_for_region((args, kwargs), "cuda", dtype or half)
        with autocast("cuda", half, enabled=False):
            return function(*args, **kwargs)

    return call if ACCELERATOR_COUNT else function


def autocast_to_half(function: Callable[..., Any]) -> Callable[..., Any]:
    """The bundler puts this on each operator that PyTorch's autocast runs in 16 bits."""
    return _cast_by_autocast(function, None)


def autocast_to_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """The bundler puts this on each operator that PyTorch's autocast runs in float32."""
    return _cast_by_autocast(function, native.float32)


def custom_fwd(fwd: Any = None, *, device_type: str = "cuda", cast_inputs: Any = None) -> Any:
    """The target cannot tell a user's `Function` about mixed precision."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled, ctx._dtype = _AutocastState.read(device_type)
        ctx._fwd_used_autocast = enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        args, kwargs = _cast_for_region((args, kwargs), device_type, cast_inputs)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Any = None, *, device_type: str = "cuda") -> Any:
    """The target cannot tell a user's `Function` about mixed precision."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward
