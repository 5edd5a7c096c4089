"""`torch.autograd.Function`."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from ..backend import ON_PADDLE, Tensor, attach_backward, cast, node_key, node_of, place_of
from ..backend.common.features import uses
from ..backend.common.grad_modes import is_grad_enabled, no_grad
from ..core.creation import zeros
from ..core.dtypes import dtype_kind
from ..core.writes import assign
from ..unsafe.errors import refuse
from .absent_gradients import forget_zeros
from .staged_gradients import StagedInputs, takes_gradients


class FunctionCtx:
    """The context object of a `Function`, with PyTorch's methods."""

    needs_input_grad: tuple[bool, ...] = ()
    to_save: tuple[Any, ...] = ()
    dirty_tensors: tuple[Tensor, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        self.to_save = tensors

    def save_for_forward(self, *tensors: Any) -> None:
        """Only forward-mode differentiation reads these."""

    def mark_dirty(self, *tensors: Tensor) -> None:
        self.dirty_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        self.materialize_grads = value

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self.to_save

    saved_variables = saved_tensors


def _position(value: Any, values: Any) -> int | None:
    return next((position for position, other in enumerate(values) if other is value), None)


def _fit_gradient(grad: Any, shape: list[int], dtype: Any, place: Any) -> Any:
    """Sum a gradient over the axes along which it was broadcast, as PyTorch's engine does."""
    if grad is None:
        return zeros(shape, dtype=dtype, device=place)
    extra = grad.ndim - len(shape)
    if extra < 0 or any(want not in (1, have) for want, have in zip(shape, list(grad.shape)[extra:])):
        raise RuntimeError(
            f"backward returned a gradient of shape {list(grad.shape)} for an input of shape {shape}"
        )
    axes = [axis for axis, size in enumerate(grad.shape) if axis < extra or size != shape[axis - extra]]
    return cast(grad.sum(axes).reshape(shape) if axes else grad, dtype)


class _Call:
    """One application of a `Function`. It holds no output that is in the graph, as that would be a cycle."""

    def __init__(self, function: Any, ctx: FunctionCtx, args: tuple[Any, ...], outputs: list[Any]) -> None:
        self.function, self.ctx = function, ctx
        inputs = [arg for arg, needed in zip(args, ctx.needs_input_grad) if needed]
        self.input_forms = [(list(input.shape), input.dtype, place_of(input)) for input in inputs]
        self.output_forms = [
            (list(out.shape), out.dtype, place_of(out)) if isinstance(out, Tensor) else None
            for out in outputs
        ]
        self.tracked = [
            position
            for position, output in enumerate(outputs)
            if isinstance(output, Tensor)
            and dtype_kind(output.dtype) >= 2
            and _position(output, ctx.non_differentiable) is None
        ]
        values = [outputs[position] for position in self.tracked]
        self.saved_outputs = [
            None if _position(saved, args) is not None else _position(saved, values) for saved in ctx.to_save
        ]
        # A second derivative needs the saved outputs as functions of the inputs.
        self.again = (inputs, values) if any(place is not None for place in self.saved_outputs) else None
        if values:
            for position, output in zip(self.tracked, attach_backward(inputs, values, self.backward)):
                outputs[position] = output
        if uses("Function"):
            self.nodes, self.leaves = list(map(node_of, inputs)), [one for one in inputs if one.is_leaf]
        if ON_PADDLE and uses("Function") and uses("grad") and takes_gradients(function.backward):
            self.inputs, self.number, StagedInputs.are_needed = inputs, next(StagedInputs.numbers), True

    def resume(self, grads: Any) -> Any:
        """Each input with its gradient, for a `backward` that was put off."""
        if any(node_key(node_of(one)) != node_key(node) for one, node in zip(self.inputs, self.nodes)):
            refuse("an input of this Function was written in place; start the pass with backward()")
        return zip(self.inputs, self.backward(*grads, is_resumed=True))

    def backward(self, *grads: Any, is_resumed: bool = False) -> list[Any]:
        if ON_PADDLE and uses("Function") and uses("grad"):
            if (staged := StagedInputs.running()) is not None and hasattr(self, "number"):
                staged.put_off(self, grads)
                return [_fit_gradient(None, *form) for form in self.input_forms]
            if staged is not None:
                staged.check_is_whole(self)
        ctx, saved = self.ctx, self.ctx.to_save
        given = dict(zip(self.tracked, grads))
        arguments = [given.get(position) for position in range(len(self.output_forms))]
        for position, form in enumerate(self.output_forms):
            if arguments[position] is None and form is not None and ctx.materialize_grads:
                arguments[position] = zeros(form[0], dtype=form[1], device=form[2])
        if self.again is not None and is_grad_enabled():
            outputs = attach_backward(*self.again, self.backward)
            ctx.to_save = tuple(
                old if place is None else outputs[place] for old, place in zip(saved, self.saved_outputs)
            )
        try:
            results = self.function.backward(ctx, *arguments)
        finally:
            ctx.to_save = saved
        results = results if isinstance(results, tuple) else (results,)
        count = len(ctx.needs_input_grad)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(
                f"{self.function.__name__}.backward returned {len(results)} gradients, not {count}"
            )
        needed = [grad for grad, wanted in zip(results, ctx.needs_input_grad) if wanted]
        if uses("Function") and not is_resumed and any(grad is None for grad in needed):
            forget_zeros([node for node, grad in zip(self.nodes, needed) if grad is None], self.leaves)
        return [_fit_gradient(grad, *form) for grad, form in zip(needed, self.input_forms)]


class Function(FunctionCtx):
    """Arguments and results need not be tensors, gradients may be `None`, and `ctx` is PyTorch's."""

    setup_context: Any = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Old code makes an instance and calls its `apply`."""

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("You must implement the forward function for custom autograd.Function.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("You must implement the backward function for custom autograd.Function.")

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError("You must implement the jvp function for custom autograd.Function.")

    def __call__(self, *args: Any) -> Any:
        """Before PyTorch 1.3 an instance was called, and was its own context."""
        return _apply(type(self), self, args, {})

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.setup_context is not None:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        return _apply(cls, FunctionCtx(), args, kwargs)


def _apply(function: Any, ctx: FunctionCtx, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    ctx.needs_input_grad = tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args)
    with no_grad():
        if function.setup_context is None:
            result = function.forward(ctx, *args, **kwargs)
        else:
            result = function.forward(*args, **kwargs)
            function.setup_context(ctx, args, result)
    if not (is_grad_enabled() and any(ctx.needs_input_grad)):
        return result
    plain = result if isinstance(result, tuple) else (result,)
    outputs = list(plain)
    for dirty in ctx.dirty_tensors:  # it is about to hold this call, which therefore must not hold it
        before, after = dirty.clone(), dirty.detach().clone()
        args = tuple(before if arg is dirty else arg for arg in args)
        outputs = [after if output is dirty else output for output in outputs]
        ctx.to_save = tuple(after if saved is dirty else saved for saved in ctx.to_save)
    _Call(function, ctx, args, outputs)
    for position, output in enumerate(plain):
        if _position(output, ctx.dirty_tensors) is not None:
            outputs[position] = assign(output, outputs[position])
    ctx.dirty_tensors = ctx.non_differentiable = ()
    return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a `backward` without recording it; differentiating its result is an error."""

    def fail(*grads: Any) -> list[Any]:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )

    @functools.wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            result = fn(ctx, *grads)
        sources = [grad for grad in grads if isinstance(grad, Tensor) and grad.requires_grad]
        if not (is_grad_enabled() and sources):
            return result
        results = result if isinstance(result, tuple) else (result,)
        return tuple(None if grad is None else attach_backward(sources, [grad], fail)[0] for grad in results)

    return backward
