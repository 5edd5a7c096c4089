"""OneFlow's side of the backward pass."""

from __future__ import annotations

from typing import Any, Callable

import oneflow as flow

from ..linked import Tensor, enable_grad


def native_backward(
    outputs: list[Tensor], seeds: list[Tensor], retain_graph: bool, create_graph: bool
) -> None:
    flow.autograd.backward(outputs, seeds, retain_graph, create_graph)


def _used_inputs(outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor]:
    """OneFlow fails on an input that the outputs do not depend on, or gives it arbitrary values."""
    wanted = [input.grad_fn for input in inputs]
    missing = {id(node) for node in wanted if node is not None}
    seen: dict[int, Any] = {}
    pending = [output.grad_fn for output in outputs]
    while pending and missing:
        node = pending.pop()
        if node is not None and id(node) not in seen:
            seen[id(node)] = node
            missing.discard(id(node))
            pending += node.next_functions
    return [input for input, node in zip(inputs, wanted) if id(node) in seen]


def native_grad(
    outputs: list[Tensor], seeds: list[Tensor], inputs: list[Tensor], retain_graph: bool, create_graph: bool
) -> list[Any]:
    with enable_grad():
        outputs = [output.clone() if output.is_leaf else output for output in outputs]
    used = _used_inputs(outputs, inputs)
    found = flow.autograd.grad(outputs, used, seeds, retain_graph, create_graph) if used else ()
    by_input = dict(zip(map(id, used), found))
    return [by_input.get(id(input)) for input in inputs]


def after_accumulation(leaf: Tensor, callback: Callable[..., None]) -> None:
    leaf._register_post_grad_accumulation_hook(callback)


def set_grad(target: Tensor, value: Tensor | None) -> None:
    target.grad = value


HOOKS_RUN_TWICE = True
saved_tensors_hooks = flow.autograd.graph.saved_tensors_hooks
