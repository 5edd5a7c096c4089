"""OneFlow's side of the backward pass."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, Callable

import oneflow as flow

from ...unsafe.errors import refuse
from ...unsafe.oneflow_symbols import gradients_set_aside, release_gradients
from ..common.features import reaches
from ..common.grad_modes import enable_grad
from ..common.recorded_graph import BackwardPass
from ..common.tensor_notes import noted, notes_on
from ..framework import Tensor


def _clear_pending(keys: Iterable[int]) -> None:
    """A node that was sent a gradient and did not get its turn keeps it, for the next pass to add."""
    for key in keys:
        release_gradients(key)


def _apart_from_outer_passes(inner: BackwardPass) -> Any:
    """Gradients wait in the nodes, and not in a pass, so an inner pass would take those of the outer ones.

    That is harmless if all of them only add to `grad`.
    """
    outer = BackwardPass.running()[:-1] if reaches("native_grad") else []
    if not outer or all(each.inputs is None for each in (inner, *outer)):
        return contextlib.nullcontext()
    return gradients_set_aside({key for each in outer for key in inner.graph.nodes.keys() & each.graph.nodes})


@contextlib.contextmanager
def _pass_that_may_fail(outputs: list[Tensor], inputs: list[Tensor] | None = None) -> Iterator[BackwardPass]:
    with BackwardPass(outputs, inputs) as current, _apart_from_outer_passes(current):
        try:
            yield current
        except Exception as error:
            _clear_pending(current.graph.nodes)
            if missing := re.search(r"gradient function for op (\w+)", str(error)):
                refuse(f"OneFlow cannot differentiate {missing[1]}; write that step with simpler operators")
            raise


def native_backward(
    outputs: list[Tensor], seeds: list[Tensor], retain_graph: bool, create_graph: bool
) -> None:
    with _pass_that_may_fail(outputs):
        flow.autograd.backward(outputs, seeds, retain_graph, create_graph)


def _has_forgotten_uses(current: BackwardPass) -> bool:
    absent = (one for one in current.inputs or () if not current.graph.has(one))
    nodes = (current.graph.nodes.get(noted(one).get("earlier node", 0)) for one in absent)
    return any(node is not None and not any(node.next_functions) for node in nodes)


def native_grad(
    outputs: list[Tensor], seeds: list[Tensor], inputs: list[Tensor], retain_graph: bool, create_graph: bool
) -> list[Any]:
    with enable_grad():
        outputs = [output.clone() if output.is_leaf else output for output in outputs]
    with _pass_that_may_fail(outputs, inputs) as current:
        # OneFlow fails on an input that the outputs do not depend on, or gives it arbitrary values.
        used = list(filter(current.graph.has, inputs))
        if reaches("forward_late_gradients") and _has_forgotten_uses(current):
            refuse("OneFlow forgets a tensor's uses when it is frozen or gets new data; call backward()")
        # It also runs, and so frees, the node that made an input.
        retain_graph = retain_graph or not all(input.is_leaf for input in used)
        found = flow.autograd.grad(outputs, used, seeds, retain_graph, create_graph) if used else ()
        ran, users = current.visited, current.graph.users
        _clear_pending(key for key in users.keys() - ran if len({user in ran for user in users[key]}) == 2)
    by_input = dict(zip(map(id, used), found))
    return current.without_unreached([by_input.get(id(input)) for input in inputs])


def after_accumulation(leaf: Tensor, callback: Callable[..., None]) -> None:
    leaf._register_post_grad_accumulation_hook(callback)
    if reaches("forward_late_gradients"):
        notes_on(leaf).setdefault("after_accumulation", []).append(callback)


def set_grad(target: Tensor, value: Tensor | None) -> None:
    target.grad = value


HOOKS_RUN_TWICE = True
saved_tensors_hooks = flow.autograd.graph.saved_tensors_hooks
