"""Paddle drops the context of a `PyLayer` in the first backward pass, and a second one crashes."""

from __future__ import annotations

import functools
from typing import Any

import paddle

from ...unsafe.paddle_contexts import offset_of_context, refilling_slots
from ..common.grad_modes import enable_grad
from ..common.recorded_graph import BackwardPass
from .graph_nodes import node_key, node_of


@functools.cache
def _context_offset() -> int:
    """Where the C++ node holds its context, which Python cannot reach. It is found in a node of our own."""
    contexts = []

    class Probe(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx: Any, input: Any) -> Any:
            contexts.append(ctx)
            return input.clone()

    with enable_grad():
        node = node_of(Probe.apply(paddle.to_tensor(0.0, stop_gradient=False)))
    return offset_of_context(node_key(node), contexts[0])


def keeping_contexts(current: BackwardPass) -> Any:
    """Give each such node its context back after a pass with `retain_graph=True`."""
    nodes = current.graph.nodes.items()
    return refilling_slots(
        [key + _context_offset() for key, node in nodes if node.name().startswith("GradNodePyLayer_")]
    )
