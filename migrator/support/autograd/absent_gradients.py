"""A gradient of `None` goes down the graph as zeros: OneFlow refuses it, and Paddle's operators crash."""

from __future__ import annotations

import collections
import functools
import itertools
import warnings
import weakref
from typing import Any

from ..backend import Tensor, node_key, node_of, set_grad
from ..backend.common.recorded_graph import BackwardPass

# By `id`. A node does not give its leaf, so the leaf is looked for among these.
LIVE_PARAMETERS: Any = weakref.WeakValueDictionary()


def _unreached_nodes(current: BackwardPass, nodes: list[Any]) -> set[int]:
    """Count one gradient less for each of these nodes, and give those that now get none at all."""
    graph, found = current.graph, set()
    absent = vars(current).setdefault("absent", collections.Counter())
    while nodes:
        key = node_key(nodes.pop())
        absent[key] += 1
        if absent[key] == len(graph.users.get(key, ())):
            found.add(key)
            nodes += filter(None, graph.nodes[key].next_functions)
    current.unreached |= found
    return found


def forget_zeros(nodes: list[Any], leaves: list[Tensor]) -> None:
    """A `backward` gave `None` to these nodes. A leaf that gets nothing else must stay without a gradient.

    Optimisers skip such a parameter, while zeros would decay it. `leaves` are the function's own inputs.
    """
    for current in BackwardPass.running()[-1:]:
        unreached = _unreached_nodes(current, nodes)
        ends = {key for key in unreached if not any(current.graph.nodes[key].next_functions)}
        if not ends or current.inputs is not None:
            return
        for leaf in itertools.chain(leaves, LIVE_PARAMETERS.values()):
            if (node := node_of(leaf)) is not None and (key := node_key(node)) in ends:
                ends.remove(key)
                if leaf.grad is None:
                    current.afterwards.insert(0, functools.partial(set_grad, leaf, None))
                if not ends:
                    return
        warnings.warn(
            "TODO(migrate): M103 a tensor behind a gradient of None gets zeros as its grad; "
            "make it a Parameter, or detach it before the Function",
            stacklevel=2,
        )
