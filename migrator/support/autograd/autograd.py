"""Running the backward pass, and watching it."""

from __future__ import annotations

import contextlib
import math
import weakref
from typing import Any, Callable

from ..backend import (
    HOOKS_RUN_TWICE,
    Tensor,
    after_accumulation,
    cast,
    finish_backward,
    native,
    native_backward,
    native_grad,
    set_grad,
)
from ..backend.common.aliases import VIEWS
from ..backend.common.grad_modes import is_grad_enabled
from ..backend.common.registry import original
from ..core.creation import ones_like, zeros_like
from ..core.dispatch import op
from ..core.from_data import tensor
from ..core.tensor_members import requires_grad_


class _Engine:
    """Holds what is to run when the current backward pass ends."""

    callbacks: list[Callable[[], None]] = []

    @classmethod
    def queue_callback(cls, callback: Callable[[], None]) -> None:
        cls.callbacks.append(callback)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, Tensor) else tuple(values)


def _starting_points(outputs: Any, gradients: Any) -> tuple[list[Tensor], list[Tensor]]:
    outputs = _as_tuple(outputs)
    gradients = (None,) * len(outputs) if gradients is None else _as_tuple(gradients)
    if len(gradients) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(gradients)} gradients")
    seeds: dict[int, Tensor] = {}
    for position, (output, gradient) in enumerate(zip(outputs, gradients)):
        if not output.requires_grad:
            raise RuntimeError(
                f"element {position} of tensors does not require grad and does not have a grad_fn"
            )
        if gradient is None and math.prod(output.shape) != 1:
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
        if gradient is not None and gradient.shape != output.shape:
            raise RuntimeError(
                f"a gradient of shape {list(gradient.shape)} was given for {list(output.shape)}"
            )
        seed = ones_like(output) if gradient is None else cast(gradient, output.dtype).clone()
        seeds[id(output)] = seeds[id(output)] + seed if id(output) in seeds else seed
    return list({id(output): output for output in outputs}.values()), list(seeds.values())


def autograd_backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    """Takes `inputs` and `create_graph`, and raises where PyTorch does."""
    seeds = grad_variables if grad_tensors is None else grad_tensors
    if inputs is not None:
        inputs = _as_tuple(inputs)
        for input, found in zip(
            inputs, autograd_grad(tensors, inputs, seeds, retain_graph, create_graph, True, True)
        ):
            if found is not None:
                set_grad(input, found.clone() if input.grad is None else input.grad.detach() + found)
        return
    try:
        native_backward(
            *_starting_points(tensors, seeds),
            bool(create_graph if retain_graph is None else retain_graph),
            create_graph,
        )
    finally:
        finish_backward()
    VIEWS.sweep(64)
    while _Engine.callbacks:
        _Engine.callbacks.pop(0)()


@op
def backward(
    input: Tensor,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Takes `inputs` and `create_graph`, and raises where PyTorch does."""
    autograd_backward(input, gradient, retain_graph, create_graph, inputs=inputs)


def autograd_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Gives a tuple, with `None` for unused inputs, whose gradients can be differentiated again."""
    inputs = _as_tuple(inputs)
    if not all(input.requires_grad for input in inputs):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    if is_grads_batched:
        options = (True, create_graph, True, allow_unused, False, materialize_grads)
        rows = [autograd_grad(outputs, inputs, seeds, *options) for seeds in zip(*_as_tuple(grad_outputs))]
        return tuple(None if column[0] is None else native.stack(list(column)) for column in zip(*rows))
    distinct = {id(input): input for input in inputs}
    retain = bool(create_graph if retain_graph is None else retain_graph)
    try:
        found = native_grad(
            *_starting_points(outputs, grad_outputs), list(distinct.values()), retain, create_graph
        )
    finally:
        finish_backward()
    by_input = dict(zip(distinct, found))
    results = [by_input[id(input)] for input in inputs]
    if materialize_grads:
        return tuple(
            zeros_like(input) if result is None else result for input, result in zip(inputs, results)
        )
    if not allow_unused and any(result is None for result in results):
        raise RuntimeError(
            "One of the differentiated Tensors appears to not have been used in the graph. "
            "Set allow_unused=True if this is the desired behavior."
        )
    return tuple(results)


class _HookHandle(contextlib.AbstractContextManager):
    def __init__(self, hook: Callable[..., Any]) -> None:
        self.hook: Callable[..., Any] | None = hook
        self.last: tuple[Any, Any] = (None, None)

    def remove(self) -> None:
        self.hook = None

    def __exit__(self, *exception: Any) -> None:
        self.remove()

    def run(self, gradient: Tensor) -> Any:
        return None if self.hook is None else self.hook(gradient if is_grad_enabled() else gradient.detach())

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
    handle = _HookHandle(hook)
    original(Tensor, "register_hook")(input, handle.run_on_leaf if input.is_leaf else handle.run)
    return handle


@op
def register_post_accumulate_grad_hook(input: Tensor, hook: Callable[[Tensor], None]) -> _HookHandle:
    """The target has it under a private name."""
    handle = _HookHandle(hook)
    after_accumulation(input, lambda *gradient: None if handle.hook is None else handle.hook(input))
    return handle


class _VariableClass(type):
    _execution_engine = _Engine

    def __call__(cls, data: Any = None, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        result = tensor([]) if data is None else data.detach()
        if requires_grad:
            requires_grad_(result)
        return result

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_VariableClass):
    """A new leaf on the memory of a tensor. Every tensor is an instance."""


@op
def retain_grad(input: Tensor) -> None:
    """Paddle's `retain_grads` keeps only the last pass's gradient, not their sum."""
    if input.stop_gradient:
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    if input.is_leaf or vars(input).get("_retains_grad"):
        return
    input._retains_grad, owner = True, weakref.ref(input)

    def accumulate(gradient: Tensor) -> None:
        if (tensor := owner()) is not None:
            set_grad(tensor, (gradient.clone() if tensor.grad is None else tensor.grad + gradient).detach())

    original(Tensor, "register_hook")(input, accumulate)
