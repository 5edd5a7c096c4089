"""Paddle drops the context of a `PyLayer` in the first backward pass, and a second one crashes."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import paddle

from ...unsafe.errors import refuse
from ..common.grad_modes import enable_grad
from ..common.recorded_graph import BackwardPass
from .graph_nodes import node_key

_WORD = ctypes.sizeof(ctypes.c_void_p)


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
        node = Probe.apply(paddle.to_tensor(0.0, stop_gradient=False)).grad_fn
    offset = 0
    while ctypes.c_void_p.from_address(node_key(node) + offset).value != id(contexts[0]):
        offset += _WORD
        if offset > 128 * _WORD:
            refuse("this build of Paddle cannot go backward twice through a Function; use Paddle 3.3.1")
    return offset


@contextlib.contextmanager
def keeping_contexts(current: BackwardPass, retain_graph: bool) -> Iterator[None]:
    """Give each such node its context back after a pass with `retain_graph=True`."""
    slots = [
        ctypes.c_void_p.from_address(key + _context_offset())
        for key, node in (current.graph.nodes.items() if retain_graph else ())
        if node.name().startswith("GradNodePyLayer_")
    ]
    contexts = [(slot, ctypes.cast(slot, ctypes.py_object).value) for slot in slots if slot.value]
    try:
        yield
    finally:
        for slot, context in contexts:
            if not slot.value:
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))
                slot.value = id(context)
