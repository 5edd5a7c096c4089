"""Paddle's side of the backward pass."""

from __future__ import annotations

from typing import Any, Callable

import paddle

from ..linked import Tensor, op, refuse


def native_backward(
    outputs: list[Tensor], seeds: list[Tensor], retain_graph: bool, create_graph: bool
) -> None:
    if create_graph:
        refuse("Paddle cannot keep a graph in `.grad`; call autograd.grad(..., create_graph=True)")
    try:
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
    return paddle.grad(outputs, inputs, seeds, retain_graph, create_graph, allow_unused=True)


def after_accumulation(leaf: Tensor, callback: Callable[..., None]) -> None:
    leaf._register_backward_hook(callback)


@op
def retain_grad(input: Tensor) -> None:
    """Paddle calls it `retain_grads`."""
    if input.stop_gradient:
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    input.retain_grads()


HOOKS_RUN_TWICE = False
saved_tensors_hooks = paddle.autograd.saved_tensors_hooks
