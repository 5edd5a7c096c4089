"""Giving an operator derivatives of any order, where the target's own gradient kernel has no gradient.

The value always comes from the target's kernel. Only the backward pass is ours.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Callable

from ..framework import ON_PADDLE, Tensor, native
from .aliases import note_view
from .dtype_groups import FLOAT_DTYPES
from .features import SECOND_DERIVATIVES
from .grad_modes import enable_grad, needs_grad

if ON_PADDLE:
    from ..paddle.backward import native_backward
    from ..paddle.bridge import attach_backward, shares_memory
    from ..paddle.gradients import set_grad
else:
    from ..oneflow.backward import native_backward, set_grad
    from ..oneflow.primitives import attach_backward, shares_memory


_Map = Callable[..., Sequence[Tensor]]


def _is_real(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in FLOAT_DTYPES


def needs_any_order(*values: Any) -> bool:
    """A traced graph takes no backward pass of ours."""
    return SECOND_DERIVATIVES and any(
        needs_grad(value) and _is_real(value) and not getattr(value, "is_lazy", False) for value in values
    )


def _outside_graph(values: Sequence[Any]) -> list[Any]:
    return [value.detach() if isinstance(value, Tensor) else value for value in values]


def _unbroadcast(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """Undo broadcasting."""
    extra = gradient.ndim - len(shape)
    axes = [axis for axis, size in enumerate(gradient.shape) if axis < extra or size != shape[axis - extra]]
    return gradient.sum(axes).reshape(list(shape)) if axes else gradient


def by_formulas(*formulas: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A way to run an operator. `formula(grad, *operands)` gives the gradient of one operand."""

    def run(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        operands = args[: len(formulas)]
        dtypes = {operand.dtype for operand in operands if isinstance(operand, Tensor)}
        if len(operands) < len(formulas) or len(dtypes) > 1 or "out" in kwargs:
            return own(*args, **kwargs)
        kept = [arg.clone() if isinstance(arg, Tensor) else arg for arg in args]  # they may be written later
        tracked = [place for place, operand in enumerate(operands) if needs_grad(operand)]

        def backward(grad: Tensor | None) -> list[Any]:
            return [
                grad if grad is None else _unbroadcast(formulas[at](grad, *kept, **kwargs), kept[at].shape)
                for at in tracked
            ]

        result = own(*_outside_graph(args), **kwargs)
        return attach_backward([operands[place] for place in tracked], [result], backward)[0]

    return run


def _recorded_apart(
    function: Callable[..., Tensor], inputs: Sequence[Tensor]
) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
    """A result, and a function that gives the inputs' gradients by the target's own kernels."""
    probes = _outside_graph(inputs)
    for probe in probes:
        probe.requires_grad = True
    with enable_grad():
        result = function(*probes)

    def gradients(grad: Tensor) -> list[Tensor]:
        native_backward([result], [grad.detach().contiguous()], True, False)  # Paddle cannot nest `grad`
        found = [native.zeros_like(probe) if probe.grad is None else probe.grad.clone() for probe in probes]
        for probe in probes:
            set_grad(probe, None)
        return _outside_graph(found)

    return result.detach(), gradients


def _attached(inputs: Sequence[Tensor], results: Sequence[Tensor], backward: _Map) -> Sequence[Tensor]:
    """`attach_backward`, for inputs of which some are constants. No gradient that arrives is `None`."""
    tracked = [place for place, input in enumerate(inputs) if needs_grad(input)]

    def for_tracked(*grads: Tensor | None) -> list[Tensor]:
        seeds = (native.zeros_like(result) if grad is None else grad for grad, result in zip(grads, results))
        found = backward(*seeds)
        return [found[place] for place in tracked]

    return attach_backward([inputs[at] for at in tracked], list(results), for_tracked) if tracked else results


def _with_transpose(forward: _Map, transpose: _Map, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """A linear map and its transpose are each other's backward pass."""
    results = forward(*_outside_graph(inputs))
    return _attached(inputs, results, lambda *grads: _with_transpose(transpose, forward, grads))


def as_linear(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Run an operator that is linear in its floating operands, taken together."""
    if not SECOND_DERIVATIVES or not needs_any_order(*args):
        return own(*args, **kwargs)
    places = [place for place, arg in enumerate(args) if _is_real(arg)]
    fixed = _outside_graph(args)

    def forward(*inputs: Tensor) -> list[Tensor]:
        given = dict(zip(places, inputs))
        return [own(*(given.get(place, arg) for place, arg in enumerate(fixed)), **kwargs)]

    def transpose(grad: Tensor) -> list[Tensor]:
        zeros = [native.zeros_like(fixed[place]) for place in places]
        return _recorded_apart(lambda *inputs: forward(*inputs)[0], zeros)[1](grad)

    return _with_transpose(forward, transpose, [args[place] for place in places])[0]


def as_linear_view(own: Callable[..., Tensor], input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`as_linear`, for an operator whose result shares the memory of its input."""
    view = as_linear(own, input, *args, **kwargs)
    if shares_memory(view, input, False):
        note_view(view, input)
    return view


def as_bilinear(own: Callable[..., Tensor], left: Tensor, right: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Run an operator that is linear in each of its first two operands, such as a convolution."""
    if not SECOND_DERIVATIVES or not needs_any_order(left, right):
        return own(left, right, *args, **kwargs)

    def product(left: Tensor, right: Tensor) -> Tensor:
        return own(left, right, *args, **kwargs)

    def gradients(left: Tensor, right: Tensor, grad: Tensor, find: _Map) -> Sequence[Tensor]:
        def backward(of_left: Tensor, of_right: Tensor) -> list[Tensor]:
            crossed = gradients(of_left, of_right, grad, _recorded_apart(product, [of_left, of_right])[1])
            return [*crossed, as_bilinear(product, of_left, right) + as_bilinear(product, left, of_right)]

        return _attached([left, right, grad], find(grad), backward)

    result, find = _recorded_apart(product, [left, right])
    return _attached([left, right], [result], lambda grad: gradients(left, right, grad, find))[0]


def narrow_by_slice(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """`narrow` with a second derivative."""
    start += input.shape[dim] if start < 0 else 0
    return input[(slice(None),) * (dim % input.ndim) + (slice(start, start + length),)]


def instead(replacement: Callable[..., Any]) -> Callable[..., Any]:
    """A way to run an operator: by an equal function."""
    return lambda own, *args, **kwargs: replacement(*args, **kwargs)


def clamp_by_where(own: Callable[..., Tensor], input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """A way to run `clamp` with numbers as its bounds."""
    limited = own(input.detach(), *args, **kwargs)
    return native.where(limited == input, input, limited)


def when_recorded(run: Callable[..., Any], own: Callable[..., Any]) -> Callable[..., Any]:
    """`own`, which goes through `run(own, ...)` while it is being recorded."""

    @functools.wraps(own)
    def choose(*args: Any, **kwargs: Any) -> Any:
        if not SECOND_DERIVATIVES:
            return own(*args, **kwargs)
        operands = args[0] if args and isinstance(args[0], (list, tuple)) else args
        return run(own, *args, **kwargs) if needs_any_order(*operands) else own(*args, **kwargs)

    return choose


LOG10_WAY = by_formulas(lambda grad, x: grad / (x * math.log(10)))
ATAN2_WAY = by_formulas(
    lambda grad, y, x: grad * x / (x * x + y * y), lambda grad, y, x: -grad * y / (x * x + y * y)
)
