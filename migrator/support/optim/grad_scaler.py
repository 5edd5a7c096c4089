"""Loss scaling."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any, Callable

from ..backend import Tensor, cast, fused_unscale, native, on_accelerator, place_index, place_of
from ..backend.common.grad_modes import no_grad
from ..core.devices import cuda_is_available
from ..core.writes import assign
from .optimizer import Optimizer


def _by_device_and_dtype(grads: list[Tensor]) -> Iterable[list[Tensor]]:
    groups: dict[Any, list[Tensor]] = {}
    for grad in grads:
        groups.setdefault((place_index(place_of(grad)), grad.dtype), []).append(grad)
    return groups.values()


def _unscale(grads: list[Tensor], scale: float) -> Tensor:
    """Divide gradients in place. The result says whether any was not finite."""
    fuses = on_accelerator(grads[0]) and grads[0].dtype == native.float32 and scale
    if fuses and all(grad.is_contiguous() for grad in grads):
        overflowed = fused_unscale(grads, scale)
        if overflowed is not None:
            return overflowed
    # Zero times anything but a finite number is NaN, so one number tells about all.
    probes = [cast((grad * 0).sum(), native.float32) for grad in grads]
    for grad in grads:
        assign(grad, grad * (1 / scale if scale else math.inf))
    return native.isnan(native.stack(probes).sum())


class GradScaler:
    """The target's scaler works only with its own optimisers, or only in a graph."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = bool(enabled) and (str(device) == "cpu" or cuda_is_available())
        if self._enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError("The growth factor must be above 1, and the backoff factor below 1")
        self._scale, self._growth_tracker = float(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        # For each optimiser that was unscaled since the last update: whether its gradients overflowed.
        self._overflowed: dict[int, Callable[[], bool]] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return (
                outputs if outputs.dtype == native.float64 else cast(outputs, native.float32)
            ) * self._scale
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    def unscale_(self, optimizer: Optimizer) -> None:
        if not self._enabled:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError(
                "unscale_() or step() has been called on this optimizer since the last update()."
            )
        grads = [p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        if any(grad.dtype == native.float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients.")
        with no_grad():
            flags = [_unscale(group, self._scale) for group in _by_device_and_dtype(grads)]
        # As in PyTorch, only `step` waits for the answer.
        self._overflowed[id(optimizer)] = functools.cache(lambda: any(flag.item() for flag in flags))

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("Closure use is not currently supported if GradScaler is enabled.")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step() has already been called since the last update().")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return None if self._overflowed[id(optimizer)]() else optimizer.step(*args, **kwargs)

    def update(self, new_scale: Any = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale.item() if isinstance(new_scale, Tensor) else new_scale)
        elif not self._overflowed:
            raise AssertionError("No inf checks were recorded prior to update.")
        elif any(overflowed() for overflowed in self._overflowed.values()):
            self._scale, self._growth_tracker = self._scale * self._backoff_factor, 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker == self._growth_interval:
                self._growth_tracker = 0
                if self._scale * self._growth_factor < 2.0**128:  # the largest float32
                    self._scale *= self._growth_factor
        self._overflowed, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        keys = ("scale", "growth_factor", "backoff_factor", "growth_interval", "_growth_tracker")
        return {key: getattr(self, "_" + key.lstrip("_")) for key in keys if self._enabled}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._enabled and not state_dict:
            raise RuntimeError("The state dict is empty, perhaps because a disabled GradScaler saved it.")
        for key in self.state_dict():
            setattr(self, "_" + key.lstrip("_"), state_dict[key])


class cuda_GradScaler(GradScaler):
    """Takes the scale first, and does nothing without a GPU."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)
