"""Finding the leaves of a graph. Paddle's nodes do not name their tensors."""

from __future__ import annotations

import gc
import itertools
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from ...unsafe.errors import refuse
from ..common.recorded_graph import RecordedGraph
from ..framework import Tensor
from .graph_nodes import node_key, node_of

_FOUND_LEAVES: Any = weakref.WeakValueDictionary()  # by `id`; a training loop searches only once


def _tensors_of_the_process() -> Iterator[Tensor]:
    """The collector tracks neither plain tensors, nor containers of those alone, nor running frames."""
    pending: list[Any] = []
    frame = sys._getframe(1)
    while frame.f_back is not None:
        frame = frame.f_back
        pending += frame.f_locals.values()
    for holder in itertools.chain([()], gc.get_objects()):
        pending += gc.get_referents(holder) if holder is not pending else ()
        while pending:
            value = pending.pop()
            if issubclass(type(value), Tensor):
                yield value
            elif (type(value) is dict or type(value) is tuple) and not gc.is_tracked(value):
                pending += gc.get_referents(value)


def leaves_below(outputs: list[Tensor]) -> list[Tensor]:
    """The tensors whose `grad` a backward pass from `outputs` fills."""
    nodes = RecordedGraph(outputs).nodes.items()
    wanted = {key for key, node in nodes if node.name() == "GradNodeAccumulation"}
    leaves = []
    for held in itertools.chain(list(_FOUND_LEAVES.values()), _tensors_of_the_process()):
        if (node := node_of(held)) is not None and node_key(node) in wanted:
            wanted.remove(node_key(node))
            leaves.append(_FOUND_LEAVES.setdefault(id(held), held))
        if not wanted:
            return [leaf for leaf in leaves if not leaf.stop_gradient]
    refuse("a leaf of this graph is held by no variable; name the others, as in backward(inputs=[...])")
