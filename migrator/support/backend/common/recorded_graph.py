"""Which nodes of the recorded graph a pass to given inputs runs."""

from __future__ import annotations

import functools
import threading
from typing import Any

from ..framework import ON_PADDLE, Tensor

if ON_PADDLE:
    from ..paddle.graph_nodes import node_key
else:
    from ..oneflow.graph_nodes import node_key


class RecordedGraph:
    """The nodes below some outputs."""

    def __init__(self, outputs: list[Tensor]) -> None:
        self.nodes = {
            node_key(output.grad_fn): output.grad_fn for output in outputs if output.grad_fn is not None
        }
        self.users: dict[int, list[int]] = {own: [] for own in self.nodes}
        pending = list(self.nodes)
        while pending:
            user = pending.pop()
            for node in self.nodes[user].next_functions:
                if node is not None:
                    if (own := node_key(node)) not in self.nodes:
                        self.nodes[own], self.users[own] = node, []
                        pending.append(own)
                    self.users[own].append(user)

    def has(self, tensor: Tensor) -> bool:
        return tensor.grad_fn is not None and node_key(tensor.grad_fn) in self.nodes

    def above(self, inputs: list[Tensor]) -> set[int]:
        """The keys of the nodes that use these tensors, directly or not."""
        pending = [node_key(input.grad_fn) for input in inputs if self.has(input)]
        found: set[int] = set()
        while pending:
            fresh = set(self.users[pending.pop()]) - found
            found |= fresh
            pending += fresh
        return found


class BackwardPass:
    """A pass that is running. A hook or a `Function` may start another inside it."""

    _by_thread = threading.local()

    @classmethod
    def running(cls) -> list[BackwardPass]:
        return vars(cls._by_thread).setdefault("passes", [])

    def __init__(self, outputs: list[Tensor], inputs: list[Tensor] | None = None) -> None:
        self.outputs, self.inputs = outputs, inputs

    def __enter__(self) -> BackwardPass:
        self.running().append(self)
        return self

    def __exit__(self, *exception: Any) -> None:
        self.running().pop()

    @functools.cached_property
    def graph(self) -> RecordedGraph:
        return RecordedGraph(self.outputs)

    @functools.cached_property
    def visited(self) -> set[int]:
        """The keys of the nodes from the outputs down to the inputs that were asked for."""
        inputs = list(filter(self.graph.has, self.inputs or ()))
        return self.graph.above(inputs) | {node_key(input.grad_fn) for input in inputs}
