"""Paddle's side of the backward pass."""

from __future__ import annotations

import re
from typing import Any, Callable

import paddle

from ...unsafe.errors import refuse
from ..common.features import RETAINS_GRAPHS, uses
from ..common.recorded_graph import BackwardPass
from ..common.registry import optional
from ..common.tensor_notes import notes_on
from ..framework import Tensor
from .retained_layers import keeping_contexts


def _same_grad_mode() -> Any:
    """An error in Paddle's backward pass leaves gradients off."""
    return paddle.set_grad_enabled(paddle.is_grad_enabled())


def native_backward(
    outputs: list[Tensor], seeds: list[Tensor], retain_graph: bool, create_graph: bool
) -> None:
    if create_graph:
        refuse("pass `create_graph` to backward by its name")
    try:
        with _same_grad_mode(), BackwardPass(outputs) as current:
            if not retain_graph:
                return paddle.autograd.backward(outputs, seeds)
            with optional(keeping_contexts, RETAINS_GRAPHS)(current):
                paddle.autograd.backward(outputs, seeds, True)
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
    with paddle.enable_grad():  # A leaf among the outputs would get no gradient.
        outputs = [output.clone() if output.is_leaf else output for output in outputs]
    try:
        with _same_grad_mode(), BackwardPass(outputs, inputs) as current:
            found = paddle.grad(outputs, inputs, seeds, retain_graph, create_graph, allow_unused=True)
            return current.without_unreached(found)
    except RuntimeError as error:
        if missing := re.search(r"The Op (\w+) doesn't have any grad", str(error)):
            refuse(f"Paddle cannot differentiate {missing[1]}; write that step with simpler operators")
        raise


def after_accumulation(leaf: Tensor, callback: Callable[..., None]) -> None:
    leaf._register_backward_hook(callback)
    if uses("create_graph="):
        notes_on(leaf)["awaits its gradient"] = True


HOOKS_RUN_TWICE = False
saved_tensors_hooks = paddle.autograd.saved_tensors_hooks
