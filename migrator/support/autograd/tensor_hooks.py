"""Watching and changing the gradients of single tensors."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable

from ..backend import (
    HOOKS_RUN_TWICE,
    ON_ONEFLOW,
    ON_PADDLE,
    Tensor,
    after_accumulation,
    node_key,
    node_of,
    set_grad,
)
from ..backend.common.features import uses
from ..backend.common.grad_modes import is_grad_enabled, no_grad
from ..backend.common.recorded_graph import BackwardPass
from ..backend.common.registry import original
from ..backend.common.tensor_notes import check_views_are_followed, noted, notes_on
from ..core.dispatch import op
from .staged_gradients import StagedInputs

if ON_ONEFLOW:
    from ..backend.oneflow.tensor_attributes import Attributes


class _HookHandle(contextlib.AbstractContextManager):
    def __init__(self, hook: Callable[..., Any]) -> None:
        self.hook: Callable[..., Any] | None = hook
        self.last: tuple[Any, Any] = (None, None)

    def remove(self) -> None:
        self.hook = None

    def __exit__(self, *exception: Any) -> None:
        self.remove()

    def call(self, value: Tensor) -> Any:
        if ON_PADDLE and uses("Function") and self.hook and (staged := StagedInputs.running()) is not None:
            BackwardPass.call_back(staged.check_is_whole, self)
        return None if self.hook is None else BackwardPass.call_back(self.hook, value)

    def run(self, gradient: Tensor) -> Any:
        return self.call(gradient if is_grad_enabled() else gradient.detach())

    def run_on_result(self, gradient: Tensor) -> Any:
        """`autograd.grad` treats its inputs as leaves."""
        may_be_input = HOOKS_RUN_TWICE and any(one.inputs for one in BackwardPass.running()[-1:])
        return self.run_on_leaf(gradient) if may_be_input else self.run(gradient)

    def run_on_leaf(self, gradient: Tensor) -> Any:
        """OneFlow asks twice for one gradient, and Paddle accumulates into the tensor that a hook saw."""
        (seen, result), self.last = self.last, (None, None)
        if seen is not gradient:
            result = self.run(gradient.clone())
            result = None if result is None else result.clone()
            self.last = (gradient, result) if HOOKS_RUN_TWICE else self.last
        return result


@op
def register_hook(input: Tensor, hook: Callable[..., Any]) -> _HookHandle:
    """Gives a handle that removes the hook."""
    if not input.requires_grad:
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    check_views_are_followed(input)
    handle = _HookHandle(hook)
    original(Tensor, "register_hook")(input, handle.run_on_leaf if input.is_leaf else handle.run_on_result)
    if input.is_leaf:
        notes_on(input).setdefault("hooks", []).append(handle.run_on_leaf)
    return handle


def after_leaf_hooks(input: Tensor, gradient: Tensor | None) -> Tensor | None:
    """`paddle.grad` does not run the hooks of a leaf."""
    for hook in notes_on(input).get("hooks", ()) if gradient is not None else ():
        changed = hook(gradient)
        gradient = gradient if changed is None else changed
    return gradient


@op
def register_post_accumulate_grad_hook(input: Tensor, hook: Callable[[Tensor], None]) -> _HookHandle:
    """The target has it under a private name."""
    handle = _HookHandle(hook)
    if ON_PADDLE:
        leaf = weakref.ref(input)
        after_accumulation(input, lambda: None if (held := leaf()) is None else handle.call(held))
    else:
        # OneFlow crashes if the hook resets the gradient, so the hook waits for the end of the pass.
        def wait(gradient: Tensor) -> None:
            BackwardPass.running()[-1].afterwards.append(lambda: no_grad()(handle.call)(input))

        after_accumulation(input, wait)
    return handle


class _RetainedGradient:
    """Sums the gradients of a result. After a write in place it watches the new value, as in PyTorch."""

    def __init__(self, tensor: Tensor) -> None:
        self.key: int | None = None
        self.watch(tensor)

    def watch(self, tensor: Tensor) -> None:
        node = node_of(tensor)
        if node is None or tensor.is_leaf or node_key(node) == self.key:
            return
        if ON_ONEFLOW:
            return original(Tensor, "retain_grad")(tensor)
        key, owner = node_key(node), weakref.ref(tensor)
        self.key = key

        def accumulate(gradient: Tensor) -> None:
            if self.key == key and (held := owner()) is not None:
                set_grad(held, (gradient.clone() if held.grad is None else held.grad + gradient).detach())

        original(Tensor, "register_hook")(tensor, accumulate)
        _RETAINED[id(tensor)] = tensor


_RETAINED: Any = weakref.WeakValueDictionary()


@op
def retain_grad(input: Tensor) -> None:
    """Keeps the sum over all passes, and follows writes in place."""
    if not input.requires_grad:
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    check_views_are_followed(input)
    if not input.is_leaf and "retained" not in notes_on(input):
        notes_on(input)["retained"] = _RetainedGradient(input)


def follow_retained_tensors() -> None:
    """Call this before a backward pass."""
    held = list(_RETAINED.values()) if ON_PADDLE else Attributes.owners()
    for tensor in held:
        if retained := noted(tensor).get("retained"):
            retained.watch(tensor)
