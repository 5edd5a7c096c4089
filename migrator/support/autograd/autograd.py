"""Running the backward pass."""

from __future__ import annotations

import math
import re
from typing import Any, Callable

from ..backend import (
    ON_PADDLE,
    Tensor,
    cast,
    finish_backward,
    moved,
    native,
    native_backward,
    native_grad,
    overwrite,
    place_of,
    set_grad,
)
from ..backend.common.aliases import VIEWS
from ..backend.common.features import (
    CREATES_GRAPHS,
    FOLLOWS_VIEWS,
    SECOND_DERIVATIVES,
    UNNAMED_OPTIONS,
    reaches,
    uses,
)
from ..backend.common.grad_modes import enable_grad, no_grad, set_grad_enabled
from ..backend.common.recorded_graph import BackwardPass, RecordedGraph
from ..backend.common.registry import optional
from ..backend.common.swapped_data import swapped_memory
from ..backend.common.tensor_notes import check_views_are_followed, notes_on
from ..core.creation import ones_like, zeros_like
from ..core.dispatch import op
from ..core.from_data import tensor
from ..core.tensor_members import requires_grad_
from ..unsafe.errors import refuse
from .staged_gradients import StagedInputs, grad_in_stages
from .tensor_hooks import after_leaf_hooks, follow_retained_tensors

if ON_PADDLE:
    from ..backend.paddle.gradients import grad
    from ..backend.paddle.leaves import leaves_below


class _Engine:
    """Takes what is to run when the current backward pass ends."""

    @staticmethod
    def queue_callback(callback: Callable[[], None]) -> None:
        if not BackwardPass.running():
            raise RuntimeError("Final callbacks can only be installed during backward pass.")
        BackwardPass.running()[0].afterwards.append(callback)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, Tensor) else tuple(values)


def _starting_points(outputs: Any, gradients: Any) -> tuple[list[Tensor], list[Tensor]]:
    outputs = _as_tuple(outputs)
    gradients = (None,) * len(outputs) if gradients is None else _as_tuple(gradients)
    if len(gradients) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(gradients)} gradients")
    seeds: dict[int, Tensor] = {}
    for position, (output, gradient) in enumerate(zip(outputs, gradients)):
        if not output.requires_grad:
            raise RuntimeError(
                f"element {position} of tensors does not require grad and does not have a grad_fn"
            )
        if gradient is None and math.prod(output.shape) != 1:
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
        if gradient is not None and gradient.shape != output.shape:
            raise RuntimeError(
                f"a gradient of shape {list(gradient.shape)} was given for {list(output.shape)}"
            )
        seed = ones_like(output) if gradient is None else cast(gradient, output.dtype).clone()
        seeds[id(output)] = seeds[id(output)] + seed if id(output) in seeds else seed
    return list({id(output): output for output in outputs}.values()), list(seeds.values())


def _lent_values(memory: Tensor, values: Tensor) -> Tensor:
    with no_grad():
        old = memory.clone()
        overwrite(memory, moved(values, place_of(memory)).clone())
    return old


def _backward_into(
    inputs: Any, tensors: Any, seeds: Any, retain_graph: bool | None, create_graph: bool
) -> None:
    inputs = _as_tuple(inputs)
    for input, found in zip(
        inputs, autograd_grad(tensors, inputs, seeds, retain_graph, create_graph, True, True)
    ):
        if found is not None:
            earlier = grad(input) if ON_PADDLE else input.grad
            with set_grad_enabled(bool(create_graph)):
                set_grad(input, found.clone() if earlier is None else earlier + found)


def autograd_backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    """Takes `inputs` and `create_graph`, and raises where PyTorch does."""
    seeds = grad_variables if grad_tensors is None else grad_tensors
    if ON_PADDLE and CREATES_GRAPHS and create_graph and inputs is None:
        inputs = leaves_below(_starting_points(tensors, seeds)[0])  # Paddle's own `backward` records nothing.
        if any(notes_on(leaf).get("awaits its gradient") for leaf in inputs):
            refuse("backward(create_graph=True) cannot run accumulation hooks; call autograd.grad")
    if inputs is not None:
        into = optional(_backward_into, uses("passing inputs") or CREATES_GRAPHS or UNNAMED_OPTIONS)
        return into(inputs, tensors, seeds, retain_graph, create_graph)
    if reaches("retain_grad"):
        follow_retained_tensors()
    if uses("a data swap"):
        lent = [(memory, _lent_values(memory, values)) for memory, values in swapped_memory()]
    try:
        native_backward(
            *_starting_points(tensors, seeds),
            bool(create_graph if retain_graph is None else retain_graph),
            create_graph,
        )
    finally:
        if uses("a data swap"):
            for memory, values in lent:
                _lent_values(memory, values)
        finish_backward()
    if FOLLOWS_VIEWS:
        VIEWS.sweep(64)


@op
def backward(
    input: Tensor,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Takes `inputs` and `create_graph`, and raises where PyTorch does."""
    autograd_backward(input, gradient, retain_graph, create_graph, inputs=inputs)


def autograd_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Gives a tuple, with `None` for unused inputs, whose gradients can be differentiated again."""
    inputs = _as_tuple(inputs)
    if not all(input.requires_grad for input in inputs):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    for input in inputs:
        check_views_are_followed(input)
    if is_grads_batched:
        options = (True, create_graph, True, allow_unused, False, materialize_grads)
        rows = [autograd_grad(outputs, inputs, seeds, *options) for seeds in zip(*_as_tuple(grad_outputs))]
        return tuple(None if column[0] is None else native.stack(list(column)) for column in zip(*rows))
    distinct = {id(input): input for input in inputs}
    retain = bool(create_graph if retain_graph is None else retain_graph)
    try:
        starts, seeds = _starting_points(outputs, grad_outputs)
        if ON_PADDLE and uses("Function") and StagedInputs.are_needed:
            found = grad_in_stages(starts, seeds, list(distinct.values()), create_graph)
        else:
            found = native_grad(starts, seeds, list(distinct.values()), retain, create_graph)
    finally:
        finish_backward()
    by_input = dict(zip(distinct, found))
    if ON_PADDLE and reaches("register_hook"):
        by_input = {key: after_leaf_hooks(distinct[key], gradient) for key, gradient in by_input.items()}
    results = [by_input[id(input)] for input in inputs]
    if SECOND_DERIVATIVES and not allow_unused:
        results = list(map(_vanishing_as_zeros, inputs, results))
    if SECOND_DERIVATIVES and create_graph:
        results = _kept_in_graph(_as_tuple(outputs), inputs, results)
    if materialize_grads:
        return tuple(
            zeros_like(input) if result is None else result for input, result in zip(inputs, results)
        )
    if not allow_unused and any(result is None for result in results):
        raise RuntimeError(
            "One of the differentiated Tensors appears to not have been used in the graph. "
            "Set allow_unused=True if this is the desired behavior."
        )
    return tuple(results)


def _vanishing_as_zeros(input: Tensor, gradient: Tensor | None) -> Tensor | None:
    """The targets drop a slope that is constant, as a ReLU's is, where PyTorch differentiates it to zero."""
    return zeros_like(input) if gradient is None and notes_on(input).get("differentiated") else gradient


def _kept_in_graph(outputs: Any, inputs: Any, gradients: list[Any]) -> list[Any]:
    """PyTorch can differentiate a gradient again, even a constant one, unless all operators were linear."""
    for input in inputs:
        notes_on(input)["differentiated"] = True
    constant = [at for at, found in enumerate(gradients) if found is not None and not found.requires_grad]
    nodes = RecordedGraph(list(outputs)).nodes.values() if constant else ()
    if any(_PIECEWISE.search(node.name()) for node in nodes):
        with enable_grad():
            for at in constant:
                gradients[at] = gradients[at] + (inputs[at].reshape([-1])[:0]).sum()
    return gradients


_PIECEWISE = re.compile("(?i)pow|square|relu|abs|hardtanh|max_?pool|bridge")


class _VariableClass(type):
    _execution_engine = _Engine

    def __call__(cls, data: Any = None, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        result = tensor([]) if data is None else data.detach()
        if requires_grad:
            requires_grad_(result)
        return result

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_VariableClass):
    """A new leaf on the memory of a tensor. Every tensor is an instance."""
