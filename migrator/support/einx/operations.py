"""Each operation splits its tensors into single axes, aligns them by name, computes and merges again."""

from __future__ import annotations

import functools
import math
import numbers
import string
from typing import Any, Callable

import numpy as np

from ..backend import TENSOR_TYPES, Tensor, place_of
from ..core.from_data import as_tensor
from ..core.ranges import arange
from ..nn.functional.activations import log_softmax, softmax
from ..operators.arithmetic import add, floor_divide, logaddexp, maximum, minimum, mul, sub, true_divide
from ..operators.comparison import eq, ge, gt, le, logical_and, logical_or, lt, ne
from ..operators.einsum import einsum
from ..operators.gathering import flip, take, where
from ..operators.joining import select
from ..operators.reductions import all, amax, amin, any, count_nonzero, logsumexp, mean, prod, sum
from ..operators.shapes import expand, permute, reshape
from ..operators.sorting import argsort, sort
from ..operators.statistics import std, var
from .notation import EinxAxis, einx_refuse, einx_solve


def _einx_axes(dimensions: Any) -> list[EinxAxis]:
    return [axis for axes in dimensions for axis in axes]


def _einx_merged(axes: list[EinxAxis]) -> int:
    return math.prod(axis.size for axis in axes)


class _EinxCall:
    """The tensors of one call, with the axes that its description gives them."""

    def __init__(self, description: str, values: Any, parameters: dict[str, Any]) -> None:
        if [value for value in values if callable(value)]:
            einx_refuse(description, "is given a function in place of a tensor")
        self.description = description
        if parameters.pop("keepdims", None) and "->" not in description:
            description += " -> " + description.replace("[", "([").replace("]", "])")
        self.device = place_of(next(value for value in values if isinstance(value, TENSOR_TYPES)))
        self.values = [as_tensor(v, device=self.device) if isinstance(v, np.ndarray) else v for v in values]
        shapes = tuple(tuple(map(int, getattr(value, "shape", ()))) for value in self.values)
        given = {name: np.asarray(v).tolist() for name, v in parameters.items() if v is not None}
        frozen = tuple((name, tuple(v) if isinstance(v, list) else v) for name, v in given.items())
        self.inputs, self.outputs = einx_solve(description, shapes, frozen)
        self.axes = [_einx_axes(dimensions) for dimensions in self.inputs]

    def output(self, implicit: Any = None) -> Any:
        if len(self.outputs) > 1 or (not self.outputs and implicit is None):
            einx_refuse(self.description, "needs one output expression")
        return self.outputs[0] if self.outputs else implicit

    def aligned(self, value: Any, axes: list[EinxAxis], wanted: list[EinxAxis]) -> Any:
        """One dimension for each wanted axis, of length 1 where the value lacks that axis."""
        if isinstance(value, numbers.Number):  # as a tensor, it takes part in the choice of dtype
            value = as_tensor(value, device=self.device)
        names = [axis.name for axis in wanted]
        kept = [axis for axis in axes if axis.size != 1]
        own = [axis.name for axis in kept]
        if len(set(own)) < len(own) or not set(own) <= set(names):
            einx_refuse(self.description, "repeats an axis, or drops one")
        order = [own.index(name) for name in names if name in own]
        if order != sorted(order):
            value = permute(reshape(value, [axis.size for axis in kept]), order)
        return reshape(value, [axis.size if axis.name in own else 1 for axis in wanted])

    def finished(self, value: Tensor, axes: list[EinxAxis], output: Any) -> Tensor:
        wanted = _einx_axes(output)
        value, sizes = self.aligned(value, axes, wanted), [axis.size for axis in wanted]
        value = value if list(value.shape) == sizes else expand(value, sizes)
        return reshape(value, [_einx_merged(dimension) for dimension in output])

    def with_last(self, last: list[EinxAxis]) -> tuple[Tensor, list[EinxAxis]]:
        """The first tensor with these axes merged into its last dimension, and its other axes."""
        others = [axis for axis in self.axes[0] if axis not in last]
        value = self.aligned(self.values[0], self.axes[0], others + last)
        return reshape(value, [*(axis.size for axis in others), _einx_merged(last)]), others


def _einx_operation(name: str, compute: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
    def operation(description: str, *tensors: Any, backend: Any = None, **parameters: Any) -> Any:
        if not [value for value in tensors if isinstance(value, TENSOR_TYPES)]:
            import einx

            return getattr(einx, name)(description, *tensors, backend=backend, **parameters)
        if parameters.pop("graph", False):
            einx_refuse(description, "has no graph to show")
        return compute(_EinxCall(description, tensors, parameters), *fixed)

    operation.__name__ = operation.__qualname__ = f"einx_{name}"  # so that it pickles
    return operation


def _einx_identity(call: _EinxCall) -> Any:
    outputs = call.outputs or call.inputs
    if len(outputs) != len(call.inputs):
        einx_refuse(call.description, "needs one output for each input")
    results = tuple(map(call.finished, call.values, call.axes, outputs))
    return results if len(results) > 1 else results[0]


def _einx_elementwise(call: _EinxCall, function: Callable[..., Tensor]) -> Tensor:
    def names(axes: list[EinxAxis]) -> set[str]:
        return {axis.name for axis in axes if not axis.name.startswith("1#")}

    every = set().union(*map(names, call.axes))
    widest = next((each for each, axes in zip(call.inputs, call.axes) if names(axes) == every), None)
    output = call.output(widest)
    used = [axis for axis in _einx_axes(output) if axis.name in every]
    operands = [call.aligned(value, axes, used) for value, axes in zip(call.values, call.axes)]
    result = function(*operands) if function is where else functools.reduce(function, operands)
    return call.finished(result, used, output)


def _einx_reduction(call: _EinxCall, function: Callable[..., Tensor]) -> Tensor:
    marked = [axis for axis in call.axes[0] if axis.marked]
    output = [
        [axis for axis in axes if not axis.marked]
        for axes in call.output(call.inputs[0])
        if not axes or axes[0].grouped or not axes[0].marked
    ]
    staying = {axis.name for axis in _einx_axes(output)}
    value, others = call.with_last(marked or [axis for axis in call.axes[0] if axis.name not in staying])
    return call.finished(function(value, -1), others, output)


def _einx_along(call: _EinxCall, function: Callable[..., Tensor]) -> Tensor:
    marked = [axis for axis in call.axes[0] if axis.marked]
    if not marked:
        einx_refuse(call.description, "has no axis in brackets")
    value, others = call.with_last(marked)
    return call.finished(function(value, -1), others + marked, call.output(call.inputs[0]))


def _einx_dot(call: _EinxCall) -> Tensor:
    output = call.output()
    names = sorted({axis.name for axes in call.axes for axis in axes})
    used = [axis for axis in _einx_axes(output) if axis.name in names]
    *sources, target = (
        "".join(string.ascii_letters[names.index(axis.name)] for axis in axes) for axes in [*call.axes, used]
    )
    operands = [reshape(value, [axis.size for axis in axes]) for value, axes in zip(call.values, call.axes)]
    return call.finished(einsum(f"{','.join(sources)}->{target}", *operands), used, output)


def _einx_get_at(call: _EinxCall) -> Tensor:
    output = call.output()
    names = {axis.name for axes in call.axes for axis in axes if not axis.marked}
    used = [axis for axis in _einx_axes(output) if axis.name in names]
    coordinates = []
    for value, axes in zip(call.values[1:], call.axes[1:]):
        listing = [axis for axis in axes if axis.marked]
        value = call.aligned(value, axes, listing + used)
        coordinates += [select(value, 0, at) for at in range(listing[0].size)] if listing else [value]
    if len(coordinates) != len([axis for axis in call.axes[0] if axis.marked]):
        raise ValueError(f"{call.description!r} needs one coordinate for each axis in brackets.")
    place = as_tensor(0, device=call.device)
    for axis in call.axes[0]:
        steps = arange(axis.size, device=call.device)
        place = add(
            mul(place, axis.size), coordinates.pop(0) if axis.marked else call.aligned(steps, [axis], used)
        )
    return call.finished(take(call.values[0], place), used, output)


einx_id = _einx_operation("id", _einx_identity)
einx_dot = _einx_operation("dot", _einx_dot)
einx_get_at = _einx_operation("get_at", _einx_get_at)

einx_add = _einx_operation("add", _einx_elementwise, add)
einx_subtract = _einx_operation("subtract", _einx_elementwise, sub)
einx_multiply = _einx_operation("multiply", _einx_elementwise, mul)
einx_true_divide = _einx_operation("true_divide", _einx_elementwise, true_divide)
einx_floor_divide = _einx_operation("floor_divide", _einx_elementwise, floor_divide)
einx_logical_and = _einx_operation("logical_and", _einx_elementwise, logical_and)
einx_logical_or = _einx_operation("logical_or", _einx_elementwise, logical_or)
einx_logaddexp = _einx_operation("logaddexp", _einx_elementwise, logaddexp)
einx_maximum = _einx_operation("maximum", _einx_elementwise, maximum)
einx_minimum = _einx_operation("minimum", _einx_elementwise, minimum)
einx_less = _einx_operation("less", _einx_elementwise, lt)
einx_less_equal = _einx_operation("less_equal", _einx_elementwise, le)
einx_greater = _einx_operation("greater", _einx_elementwise, gt)
einx_greater_equal = _einx_operation("greater_equal", _einx_elementwise, ge)
einx_equal = _einx_operation("equal", _einx_elementwise, eq)
einx_not_equal = _einx_operation("not_equal", _einx_elementwise, ne)
einx_where = _einx_operation("where", _einx_elementwise, where)

einx_sum = _einx_operation("sum", _einx_reduction, sum)
einx_mean = _einx_operation("mean", _einx_reduction, mean)
einx_var = _einx_operation("var", _einx_reduction, var)
einx_std = _einx_operation("std", _einx_reduction, std)
einx_prod = _einx_operation("prod", _einx_reduction, prod)
einx_count_nonzero = _einx_operation("count_nonzero", _einx_reduction, count_nonzero)
einx_any = _einx_operation("any", _einx_reduction, any)
einx_all = _einx_operation("all", _einx_reduction, all)
einx_max = _einx_operation("max", _einx_reduction, amax)
einx_min = _einx_operation("min", _einx_reduction, amin)
einx_logsumexp = _einx_operation("logsumexp", _einx_reduction, logsumexp)

einx_softmax = _einx_operation("softmax", _einx_along, softmax)
einx_log_softmax = _einx_operation("log_softmax", _einx_along, log_softmax)
einx_sort = _einx_operation("sort", _einx_along, lambda value, dim: sort(value, dim)[0])
einx_argsort = _einx_operation("argsort", _einx_along, argsort)
einx_flip = _einx_operation("flip", _einx_along, lambda value, dim: flip(value, [dim]))
