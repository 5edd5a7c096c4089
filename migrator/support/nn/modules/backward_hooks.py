"""Running the backward hooks of a module."""

from __future__ import annotations

from typing import Any, Callable

from ...autograd.function import Function
from ...backend import Tensor
from ...backend.common.grad_modes import needs_grad


class _GradientTap(Function):
    """Passes tensors through, and hands all their gradients at once to a function that may replace them."""

    @staticmethod
    def forward(ctx: Any, visit: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.visit = visit
        ctx.set_materialize_grads(False)
        return tuple(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Any, ...]:
        return (None, *ctx.visit(gradients))


def _tap_gradients(values: tuple[Any, ...], visit: Callable[[Any], Any]) -> tuple[Any, ...] | None:
    """Return `values` with `visit` on their gradients, or None where none of them will get one."""
    places = [place for place, value in enumerate(values) if isinstance(value, Tensor) and needs_grad(value)]
    if not places:
        return None
    count = len(values)

    def visit_in_place_order(gradients: Any) -> list[Any]:
        found = dict(zip(places, gradients))
        replaced = visit(tuple(found.get(place) for place in range(count)))
        return [replaced[place] for place in places]

    tapped = dict(zip(places, _GradientTap.apply(visit_in_place_order, *(values[place] for place in places))))
    return tuple(tapped.get(place, value) for place, value in enumerate(values))


def _replace_gradients(gradients: Any, replacement: Any) -> Any:
    if replacement is None:
        return gradients
    if len(replacement) != len(gradients):
        raise RuntimeError(f"A backward hook returned {len(replacement)} gradients, not {len(gradients)}")
    return tuple(replacement)


class BackwardHooksOfCall:
    """The backward hooks of one call of a module."""

    def __init__(self, module: Any, pre_hooks: list[Any], hooks: list[Any]) -> None:
        self.module, self.pre_hooks, self.hooks = module, pre_hooks, hooks
        self.grad_output: Any = None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        tapped = _tap_gradients(args, self._at_inputs) if self.hooks else None
        self.untapped_inputs = None if tapped else (None,) * len(args)
        return tapped or args

    def watch_output(self, output: Any) -> Any:
        tapped = _tap_gradients(output if isinstance(output, tuple) else (output,), self._at_outputs)
        if tapped is None:
            return output
        if not isinstance(output, tuple):
            return tapped[0]
        return type(output)(*tapped) if hasattr(output, "_fields") else tapped

    def _at_outputs(self, gradients: Any) -> Any:
        for hook in self.pre_hooks:
            gradients = _replace_gradients(gradients, hook(self.module, gradients))
        self.grad_output = gradients
        if self.untapped_inputs is not None:
            self._at_inputs(self.untapped_inputs)
        return gradients

    def _at_inputs(self, gradients: Any) -> Any:
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks if grad_output is not None else ():
            gradients = _replace_gradients(gradients, hook(self.module, gradients, grad_output))
        return gradients
