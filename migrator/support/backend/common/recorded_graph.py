"""Which nodes of the recorded graph a pass to given inputs runs."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable

from ..framework import ON_PADDLE, Tensor

if ON_PADDLE:
    from ..paddle.graph_nodes import node_key, node_of
else:
    from ..oneflow.graph_nodes import node_key, node_of


class RecordedGraph:
    """The nodes below some outputs."""

    def __init__(self, outputs: list[Tensor]) -> None:
        self.nodes = {node_key(node): node for node in map(node_of, outputs) if node is not None}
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
        return (node := node_of(tensor)) is not None and node_key(node) in self.nodes

    def above(self, inputs: list[Tensor]) -> set[int]:
        """The keys of the nodes that use these tensors, directly or not."""
        pending = [node_key(node_of(input)) for input in inputs if self.has(input)]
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
        self.error: BaseException | None = None
        self.unreached: set[int] = set()  # the nodes that got only zeros, in place of `None`
        self.afterwards: list[Callable[[], None]] = []

    @classmethod
    def call_back(cls, callback: Callable[..., Any], *args: Any) -> Any:
        """Run a hook or a `backward`. The engine replaces its error with one of its own, so it is kept."""
        try:
            return callback(*args)
        except BaseException as error:
            for current in cls.running()[-1:]:
                current.error = error
            raise

    def __enter__(self) -> BackwardPass:
        self.running().append(self)
        return self

    def __exit__(self, kind: Any, *exception: Any) -> None:
        self.running().pop()
        if kind is not None and self.error is not None:
            raise vars(self).pop("error") from None
        while kind is None and self.afterwards:
            self.afterwards.pop(0)()

    @functools.cached_property
    def graph(self) -> RecordedGraph:
        return RecordedGraph(self.outputs)

    @functools.cached_property
    def visited(self) -> set[int]:
        """The keys of the nodes from the outputs down to the inputs that were asked for."""
        inputs = list(filter(self.graph.has, self.inputs or ()))
        return self.graph.above(inputs) | {node_key(node_of(input)) for input in inputs}

    def without_unreached(self, gradients: list[Any]) -> list[Any]:
        if not self.unreached:
            return gradients
        absent = (
            self.graph.has(one) and node_key(node_of(one)) in self.unreached for one in self.inputs or ()
        )
        return [None if is_absent else gradient for gradient, is_absent in zip(gradients, absent)]
