"""`torch.utils.checkpoint`: compute activations again in the backward pass, in place of keeping them."""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from typing import Any, Callable

from ..backend import Tensor, get_rng_state, on_accelerator, saved_tensors_hooks, set_rng_state
from ..backend.common.features import MAY_TAKE_SECOND_DERIVATIVES, SECOND_DERIVATIVES
from ..backend.common.grad_modes import enable_grad, is_grad_enabled, needs_grad, no_grad
from ..core.autocast import autocast, get_autocast_dtype, is_autocast_enabled
from ..core.cuda import cuda_get_rng_state_all, cuda_set_rng_state_all, fork_rng


def _with_same_kernels(run: Callable[[], Any], second_order: bool) -> Any:
    """Second derivatives may have been switched on or off since the forward pass."""
    now = SECOND_DERIVATIVES[:]
    if bool(now) == second_order:
        return run()
    SECOND_DERIVATIVES[:] = [True] * second_order
    try:
        return run()
    finally:
        SECOND_DERIVATIVES[:] = now


class _Segment:
    """Gives autograd a number for each tensor that it saves, and makes the tensors when it asks for them."""

    running = threading.local()

    def __init__(self, run: Callable[[], Any], same_draws: bool) -> None:
        self.run, self.count = run, 0
        self.states = (get_rng_state(), cuda_get_rng_state_all()) if same_draws else None
        self.precision = autocast("cuda", get_autocast_dtype("cuda"), is_autocast_enabled())
        self.recomputed: dict[int, Tensor] = {}
        if MAY_TAKE_SECOND_DERIVATIVES:
            self.run = functools.partial(_with_same_kernels, run, bool(SECOND_DERIVATIVES))

    def record(self, pack: Callable[[Tensor], Any], unpack: Callable[[Any], Tensor]) -> Any:
        self.running.active = True
        try:
            with enable_grad(), saved_tensors_hooks(pack, unpack):
                return self.run()
        finally:
            self.running.active = False

    def forget(self, saved: Tensor) -> int:
        self.count += 1
        return self.count - 1

    def recall(self, number: int) -> Tensor:
        if number not in self.recomputed:
            saved: list[Tensor] = []

            def keep(tensor: Tensor) -> int:
                saved.append(tensor)
                return len(saved) - 1

            with contextlib.nullcontext() if self.states is None else fork_rng(), self.precision:
                if self.states is not None:
                    set_rng_state(self.states[0])
                    cuda_set_rng_state_all(self.states[1])
                self.record(keep, saved.__getitem__)
            if len(saved) != self.count:
                raise RuntimeError("a checkpointed function ran other operators when it was computed again")
            self.recomputed = dict(enumerate(saved))
            saved.clear()
        return self.recomputed.pop(number)


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Any = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Runs the function again in the backward pass, with the same random draws."""
    run = functools.partial(function, *args, **kwargs)
    if not is_grad_enabled() or getattr(_Segment.running, "active", False):
        return run()
    if use_reentrant is not False and not needs_grad(*args):
        warnings.warn("None of the inputs have requires_grad=True. Gradients will be None", stacklevel=2)
        with no_grad():
            return run()
    segment = _Segment(run, preserve_rng_state)
    return segment.record(segment.forget, segment.recall)


def checkpoint_sequential(
    functions: Any, segments: int, input: Any, use_reentrant: bool | None = None, **options: Any
) -> Any:
    """Checkpoints each of several equal runs of layers but the last."""
    layers = list(functions)
    length = len(layers) // segments

    def run(part: list[Any], value: Any) -> Any:
        return functools.reduce(lambda value, layer: layer(value), part, value)

    for start in range(0, length * (segments - 1), length):
        part = functools.partial(run, layers[start : start + length])
        input = checkpoint(part, input, use_reentrant=use_reentrant, **options)
    return run(layers[length * (segments - 1) :], input)


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """The random states of all GPUs, if an argument is on one."""
    states = (
        cuda_get_rng_state_all()
        if any(isinstance(arg, Tensor) and on_accelerator(arg) for arg in args)
        else []
    )
    return list(range(len(states))), states


def set_device_states(devices: Any, states: Any, *, device_type: str | None = None) -> None:
    """Takes what `get_device_states` gave."""
    cuda_set_rng_state_all(states)


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """New leaves for the tensors among `inputs`."""
    return tuple(x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs)
