"""Paddle's side of the backward pass."""

from __future__ import annotations

import re
import weakref
from typing import Any, Callable

import paddle

from ..linked import BackwardPass, Tensor, keeping_contexts, op, original, refuse, set_grad


def node_key(node: Any) -> int:
    return node.node_ptr()


def _same_grad_mode() -> Any:
    """An error in Paddle's backward pass leaves gradients off."""
    return paddle.set_grad_enabled(paddle.is_grad_enabled())


def native_backward(
    outputs: list[Tensor], seeds: list[Tensor], retain_graph: bool, create_graph: bool
) -> None:
    if create_graph:
        refuse("Paddle cannot keep a graph in `.grad`; call autograd.grad(..., create_graph=True)")
    try:
        with _same_grad_mode(), BackwardPass(outputs) as current, keeping_contexts(current, retain_graph):
            paddle.autograd.backward(outputs, seeds, retain_graph)
    except SystemError as error:
        if "TensorWrappers" not in str(error):
            raise
        refuse(
            "Trying to backward through the graph a second time. PyTorch allows that for copies, views and "
            "sums, and Paddle does not; detach what is kept between steps, or pass retain_graph=True"
        )


def native_grad(
    outputs: list[Tensor], seeds: list[Tensor], inputs: list[Tensor], retain_graph: bool, create_graph: bool
) -> list[Any]:
    if any(outer.inputs is not None for outer in BackwardPass.running()):
        refuse("Paddle cannot run autograd.grad inside another; start the outer one with backward()")
    try:
        with _same_grad_mode(), BackwardPass(outputs, inputs):
            return paddle.grad(outputs, inputs, seeds, retain_graph, create_graph, allow_unused=True)
    except RuntimeError as error:
        if missing := re.search(r"The Op (\w+) doesn't have any grad", str(error)):
            refuse(f"Paddle cannot differentiate {missing[1]}; write that step with simpler operators")
        raise


def after_accumulation(leaf: Tensor, callback: Callable[..., None]) -> None:
    leaf._register_backward_hook(callback)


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


HOOKS_RUN_TWICE = False
saved_tensors_hooks = paddle.autograd.saved_tensors_hooks
