"""Putting a backward pass of ours into Paddle's graph."""

from __future__ import annotations

from typing import Any, Callable

import paddle

from ..common.recorded_graph import BackwardPass
from ..framework import Tensor
from .graph_nodes import node_key, node_of


class _Bridge(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, outputs: Callable[[], Any], backward: Callable[..., Any], *inputs: Tensor) -> Any:
        ctx.run_backward = backward
        nodes = [None if input.stop_gradient else node_of(input) for input in inputs if len(inputs) > 1]
        ctx.input_keys = [node and node_key(node) for node in nodes]
        ctx.set_materialize_grads(False)
        return outputs()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if not paddle.is_grad_enabled():
            grads = tuple(None if grad is None else grad.detach() for grad in grads)
        found = tuple(BackwardPass.call_back(ctx.run_backward, *grads))
        current = next(reversed(BackwardPass.running()), None)
        if len(found) == 1 or current is None or current.inputs is None:
            return found
        if current.visited.isdisjoint(ctx.input_keys):  # It runs all that is below a join, needed or not.
            return found
        # `paddle.grad` refuses a gradient that leads to none of its inputs.
        return tuple(
            gradient if key in current.visited else None for gradient, key in zip(found, ctx.input_keys)
        )


def attach_backward(inputs: list[Tensor], outputs: list[Tensor], backward: Callable[..., Any]) -> Any:
    """Put finished outputs into the graph. `backward` maps their gradients to those of the inputs."""

    def fresh() -> tuple[Tensor, ...]:
        # Paddle takes an output that is also an input for an in-place edit.
        return tuple(
            output.clone() if any(map(output._is_shared_underline_tensor_with, inputs)) else output.detach()
            for output in outputs
        )

    results = _Bridge.apply(fresh, backward, *inputs)
    return results if isinstance(results, (tuple, list)) else (results,)


def shares_memory(view: Tensor, source: Tensor, may_copy: bool) -> bool:
    """Say whether an operator that can make a view of `source` has made one."""
    return isinstance(view, Tensor) and view._is_shared_buffer_with(source) and view.dtype is source.dtype
